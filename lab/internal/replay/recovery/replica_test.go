package recovery

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/guest"
	"powercut/lab/internal/replication"
	"powercut/verify"
)

func (s *source) server(t *testing.T) *replication.Server {
	db, err := connect(s.Process)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return serverOf(s.config, s.Process, db)
}

func (s *source) byGTID() bool {
	return s.config.Root.Server.Flavor == guest.MariaDB || slices.Contains(s.config.Options, gtidsOn[0])
}

func (s *source) startReplica(t *testing.T) *Replica {
	config := s.config
	config.Replicates, config.Options = true, append(slices.Clone(config.Options), guest.Option{Name: "server_id", Value: "2"})
	r, err := StartReplica(t.Context(), memoryDir(t), config, s.backup)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	require.NoError(t, r.Attach(t.Context(), s.byGTID(), verify.LogPosition{}))
	r.Link.Point(s.server(t).Dial)
	s.catchUp(t, r)
	return r
}

func (s *source) catchUp(t *testing.T, r *Replica) {
	t.Helper()
	got, err := r.CatchUp(t.Context(), s.server(t))
	require.NoError(t, err)
	require.True(t, got.Running(), got)
}

// settle takes a dead source and its replica through all that follows a cut, and gives the evidence.
func (s *source) settle(t *testing.T, r *Replica, plan verify.Replication, write bool) string {
	t.Helper()
	pair := s.recoverPair(t, r, plan)
	require.NoError(t, pair.Resume(t.Context(), write))
	return pair.Dir
}

func (s *source) recoverPair(t *testing.T, r *Replica, plan verify.Replication) *replication.Pair {
	t.Helper()
	r.Link.Point(nil)
	pair := &replication.Pair{
		Replication: plan, Workload: s.config.Workload, Cut: s.cuts, ByGTID: s.byGTID(), Dir: t.TempDir(),
	}
	s.start(t)
	recovered := s.server(t)
	require.NoError(t, pair.Recover(t.Context(),
		func(ctx context.Context, dir string, first replication.Step) (*replication.Server, error) {
			return saveRunning(ctx, s.config.withDefaults(), recovered, s.jail.Disks, dir, first)
		}, r.Save))
	return pair
}

// cut runs one live cut with both consumers. The source loses the given bytes
// of its log, which the replica has by then.
func (s *source) cut(t *testing.T, r *Replica, lostBytes int64) verify.Recovered {
	t.Helper()
	if lostBytes == 0 {
		s.crash(t, 100)
	} else {
		s.write(t, 100, func() {})
		s.catchUp(t, r)
		s.Kill()
		s.loseLogTail(t, lostBytes)
	}
	return s.restore(t, s.settle(t, r, verify.Replication{}, lostBytes > 0))
}

func TestAReplicaThatLacksARowSaysThatItHasCaughtUp(t *testing.T) {
	eachServer(t, func(t *testing.T, name string) {
		s := newSource(t, name, verify.Insert, guest.Layout{})
		r := s.startReplica(t)
		s.write(t, 20, func() {})
		s.catchUp(t, r)
		_, err := r.DB.Exec("DELETE FROM powercut.marks WHERE writer = 2 AND seq = 1")
		require.NoError(t, err)
		s.Kill()
		got := s.read(s.settle(t, r, verify.Replication{Target: verify.TargetBoth}, true)).Replica
		require.True(t, got.Reconnect.Running(), got.Reconnect)
		assert.Equal(t, got.CaughtUp.Source.Whole.Count()-1, got.CaughtUp.Replica.Whole.Count())
	})
}

func TestASourceThatFailsAfterItsRecoveryIsEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		statement string
		corrupt   bool
	}{
		"it ends":           {"SHUTDOWN", true},
		"its table is gone": {"DROP TABLE powercut.marks", true},
		"it only refuses":   {"ALTER TABLE powercut.marks ADD CHECK (payload <> 'after recovery')", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSource(t, "mariadb", verify.Insert, guest.Layout{})
			r := s.startReplica(t)
			s.crash(t, 20)
			pair := s.recoverPair(t, r, verify.Replication{Target: verify.TargetBoth})
			_, err := pair.Leader.DB.Exec("SET STATEMENT sql_log_bin = 0 FOR " + c.statement)
			require.NoError(t, err)
			if c.statement == "SHUTDOWN" {
				<-s.Done()
			}
			err = pair.Resume(t.Context(), true)
			if !c.corrupt {
				require.ErrorContains(t, err, "write after the recovery")
				return
			}
			require.NoError(t, err)
			got := s.read(pair.Dir)
			s.requireAcked(t, got.Table.Record)
			_, corrupt := got.Replica.CaughtUp.Source.Corruption()
			assert.True(t, corrupt, got.Replica.CaughtUp.Source)
		})
	}
}

func TestAnOldSourceThatEndsBeforeItRejoinsIsStuck(t *testing.T) {
	t.Parallel()
	s := newSource(t, "mariadb", verify.Insert, guest.Layout{})
	r := s.startReplica(t)
	s.crash(t, 20)
	pair := s.recoverPair(t, r, verify.Replication{Failover: true, Rejoin: true})
	_, err := s.server(t).DB.Exec("SHUTDOWN")
	require.NoError(t, err)
	<-s.Done()
	require.NoError(t, pair.Resume(t.Context(), true))
	got := s.read(pair.Dir).Replica.Reconnect
	assert.True(t, got.Stopped)
	assert.Contains(t, got.Message, "the server ended")
}

func TestAReplicaStopsAtADuplicateKey(t *testing.T) {
	eachServer(t, func(t *testing.T, name string) {
		s := newSource(t, name, verify.Insert, guest.Layout{})
		r := s.startReplica(t)
		for _, server := range []*replication.Server{r.Server, s.server(t)} {
			_, err := server.DB.Exec("INSERT INTO powercut.marks VALUES (1, 1, 1, 0, '')")
			require.NoError(t, err)
		}
		got, err := r.CatchUp(t.Context(), s.server(t))
		require.NoError(t, err)
		assert.True(t, got.Stopped)
		assert.Equal(t, 1062, got.Errno, got.Message)
	})
}

func TestAFailoverAfterAStall(t *testing.T) {
	eachServer(t, func(t *testing.T, name string) {
		s := newSource(t, name, verify.Insert, guest.Layout{}, gtidsOn...)
		r := s.startReplica(t)
		s.write(t, 20, func() {})
		s.catchUp(t, r)
		delivered := s.acked
		r.Link.Stall()
		s.write(t, 20, func() {
			// The source answers its clients before it sends to the replica.
			require.Eventually(t, r.Link.HeldBack, time.Minute, time.Millisecond)
			s.Kill()
		})

		dir := s.settle(t, r, verify.Replication{Failover: true, Rejoin: true}, true)
		got := s.read(dir)
		assert.True(t, got.Promotion.Running(), got.Promotion)
		s.requireAcked(t, got.Replica.Table.Record)
		s.acked = delivered
		s.requireAcked(t, got.Table.Record)
		assert.Zero(t, got.Survivors(s.cuts).Count(), "nothing of the second load passed the link")
		// MariaDB refuses a replica that has transactions of its own. MySQL's meets their rows again.
		want := map[guest.Flavor]int{guest.MariaDB: 1236, guest.MySQL: 1062}[s.config.Root.Server.Flavor]
		assert.Equal(t, want, got.Replica.Reconnect.Errno, got.Replica.Reconnect)
	})
}
