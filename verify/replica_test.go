package verify

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// follower is what the server in ReplicaDir shows: its rows on its own, and once it has caught up.
type follower struct {
	own, caughtUp func(*scene)
	then          Reconnect
}

func asIs(*scene) {}

func replicated(plan Replication, f follower, more ...func(fstest.MapFS)) *scene {
	s := sound(Insert)
	s.Conditions.Replication = plan
	rowsAfter := func(change func(*scene)) *fstest.MapFile {
		other := sound(Insert)
		change(other)
		return rowFile(RowsFile, other.rows)
	}
	f.then.Format = ReconnectFormat
	s.tamper = func(files fstest.MapFS) {
		for dir, change := range map[string]func(*scene){ReplicaDir: f.own, ReplicaDir + "/" + CaughtUpDir: f.caughtUp} {
			if change != nil {
				files[dir+"/"+ServerFile], files[dir+"/"+RowsFile] = files[ServerFile], rowsAfter(change)
				files[ReplicaDir+"/"+ReconnectFile] = jsonFile(f.then)
			}
		}
		if plan.Failover {
			files[PromotionFile] = jsonFile(Reconnect{Format: ReconnectFormat})
		}
		for _, tamper := range more {
			tamper(files)
		}
	}
	return s
}

func TestReplicasAreJudged(t *testing.T) {
	cut, failover, rejoin := Replication{Target: TargetReplica}, Replication{Failover: true}, Replication{Failover: true, Rejoin: true}
	behind, ahead := func(s *scene) { s.unstore(at(2, 5)) }, func(s *scene) { s.store(at(1, 6)) }
	stopped := Reconnect{Stopped: true, Errno: 1062}
	put := func(name string, file *fstest.MapFile) func(fstest.MapFS) {
		return func(f fstest.MapFS) { f[name] = file }
	}
	for name, c := range map[string]struct {
		scene    *scene
		verdict  Verdict
		findings found
	}{
		"catches up":     {replicated(cut, follower{own: behind, caughtUp: asIs}), Held, nil},
		"stops":          {replicated(cut, follower{own: behind, then: stopped}), Violated, found{ReplicaStuck: 1}},
		"skips a row":    {replicated(cut, follower{own: behind, caughtUp: behind}), Violated, found{ReplicaDiffers: 1}},
		"gains a row":    {replicated(cut, follower{own: asIs, caughtUp: ahead}), Violated, found{ReplicaDiffers: 1}},
		"is slow":        {replicated(cut, follower{own: behind, then: Reconnect{Unsure: "slow"}}), Inconclusive, nil},
		"was not read":   {replicated(cut, follower{own: asIs}), Inconclusive, nil},
		"has no folder":  {replicated(cut, follower{}), Inconclusive, nil},
		"does not start": {replicated(cut, follower{}, put(ReplicaDir+"/"+NoRecoveryFile, textFile(""))), Violated, found{NoRecovery: 1}},

		"is promoted": {replicated(failover, follower{}), Held, nil},
		"was not promoted": {
			replicated(failover, follower{}, func(f fstest.MapFS) { delete(f, PromotionFile) }), Inconclusive, nil,
		},
		"takes no writes": {
			replicated(failover, follower{}, put(PromotionFile, jsonFile(Reconnect{Format: 1, Stopped: true}))),
			Violated, found{ReplicaStuck: 1},
		},
		"old source is behind": {replicated(rejoin, follower{own: behind, caughtUp: asIs}), Held, nil},
		"old source is ahead": {
			replicated(rejoin, follower{own: ahead, then: stopped}), Violated, found{ErrantTransaction: 1, ReplicaStuck: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.scene.judge(t)
			assert.Equal(t, c.verdict, got.Verdict, got.Reasons)
			assert.Len(t, got.Findings, len(c.findings))
			for finding, count := range c.findings {
				assert.Equal(t, count, counts(got)[finding], finding)
			}
		})
	}
}

func TestWhatAPromotionLoses(t *testing.T) {
	kept := replicated(Replication{}, follower{own: func(s *scene) { s.unstore(at(2, 5)) }}).judge(t)
	assert.Equal(t, Held, kept.Verdict, "without a failover it is only reported")
	require.NotNil(t, kept.Promotion)
	assert.Equal(t, 1, kept.Promotion.Count)

	s := replicated(Replication{Target: TargetReplica}, follower{own: func(s *scene) { s.unstore(at(2, 5)) }, caughtUp: asIs})
	require.True(t, s.Live)
	ok := s.entries[slices.IndexFunc(s.entries, func(e Entry) bool { return e.Event == Acked && e.Attempt == at(2, 5) })]
	s.Instant.Order = ok.Order + 1
	assert.Equal(t, 1, s.judge(t).Promotion.Count)
	s.Instant.Order = ok.Order
	assert.Zero(t, s.judge(t).Promotion.Count, "the source acknowledged it after the replica had lost power")

	s = replicated(Replication{Failover: true, Unlogged: true}, follower{})
	s.unlog(at(1, 5))
	assert.Equal(t, Held, s.judge(t).Verdict, "its binary log is not meant to have the load")
	s.unstore(at(2, 5))
	assert.Equal(t, found{AckedLost: 1}, counts(s.judge(t)))
	assert.Nil(t, sound(Insert).judge(t).Promotion)
}

func TestACorruptTableOnAReplicaIsNoFurtherDoubt(t *testing.T) {
	corrupt := func(f fstest.MapFS) {
		for _, dir := range []string{ReplicaDir, ReplicaDir + "/" + CaughtUpDir} {
			f[dir+"/"+ServerFile] = jsonFile(ServerState{Format: ServerFormat, Failures: []string{"error 1932"}})
		}
	}
	s := replicated(Replication{Target: TargetBoth}, follower{own: asIs, caughtUp: asIs}, corrupt)
	got := s.judge(t)
	assert.Equal(t, found{TableCorrupt: 1}, counts(got))
	assert.NotEmpty(t, got.Reasons)
	assert.Subset(t, got.Implied, got.Reasons)

	s = replicated(Replication{Target: TargetBoth}, follower{own: asIs, caughtUp: asIs}, corrupt,
		func(f fstest.MapFS) { delete(f, RowsFile) })
	got = s.judge(t)
	assert.NotSubset(t, got.Implied, got.Reasons, "the source's table was not read")
}

func TestASourceThatProvesCorruptWhenItIsWrittenTo(t *testing.T) {
	got := replicated(Replication{Target: TargetBoth}, follower{own: asIs, caughtUp: asIs}, func(f fstest.MapFS) {
		f[ReplicaDir+"/"+FollowedDir+"/"+ServerFile] = jsonFile(ServerState{Format: ServerFormat, Failures: []string{"error 1877"}})
	}).judge(t)
	assert.Equal(t, found{TableCorrupt: 1}, counts(got))
	assert.Subset(t, got.Implied, got.Reasons)
}

func TestTheDigestStandsForAReplicasLogThatWasLeftOut(t *testing.T) {
	w := Workload{Name: Insert, UserTables: true}
	for name, file := range map[string]*fstest.MapFile{
		NoRecoveryFile: textFile("the server ended"),
		ReconnectFile:  jsonFile(Reconnect{Format: ReconnectFormat, Stopped: true}),
	} {
		log := ReplicaDir + "/" + ServerLogFile
		files := fstest.MapFS{ReplicaDir + "/" + name: file, log: textFile("[ERROR] the relay log is damaged\n")}
		whole := Read(files, w)
		require.Contains(t, string(jsonFile(whole.Replica).Data), "the relay log is damaged")
		files[DigestFile] = jsonFile(whole)
		delete(files, log)
		assert.Equal(t, whole.Replica, Read(files, w).Replica, name)
	}
}
