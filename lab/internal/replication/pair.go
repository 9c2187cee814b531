package replication

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"powercut/internal/hostfs"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// writesAfterRecovery is how many commits the recovered or promoted server makes for its replica to follow.
const writesAfterRecovery = 5

// drainLimit is for a replica that does not even answer.
const drainLimit = 30 * time.Minute

// Step is done on a server before its tables are read.
type Step func(context.Context, *Server) error

// Start gives a server as the cut left it, recovered if it lost power. It does the step, unless
// that is nil, and then saves the server's evidence in dir. It gives nil, and evidence of
// that, for a server that did not come back.
type Start func(ctx context.Context, dir string, first Step) (*Server, error)

// Pair is a source and its replica after a cut. The live cuts, the replayed ones and their
// checks in guests all go through it, and differ only in how the servers start.
type Pair struct {
	verify.Replication
	Workload verify.Workload
	Cut      int
	ByGTID   bool
	// Dir is the folder of raw evidence.
	Dir string

	// Leader is the server that clients use now, and follower the one that is to be its replica. After
	// a failover they have changed places. Either is nil if it is down or takes no part.
	Leader, follower *Server
	drained          verify.Reconnect
	// Stop is the message with which a replica stopped in Resume, if one did.
	Stop string
}

// Recover brings up the servers that take part, and saves what each holds on its own. The
// replica first applies its relay log to the end, and with a failover it is then promoted.
func (p *Pair) Recover(ctx context.Context, source, replica Start) error {
	drain := func(ctx context.Context, s *Server) (err error) {
		ctx, cancel := context.WithTimeoutCause(ctx, drainLimit,
			fmt.Errorf("gave up after %s of waiting for the replica to apply its relay log", drainLimit))
		defer cancel()
		if p.Failover {
			s.Link.Refuse()
		}
		// An applier that does not move would not stop either.
		if p.drained, err = s.Drain(ctx); err != nil || !p.Failover || p.drained.Unsure != "" {
			return err
		}
		return s.promote(ctx)
	}
	group, both := errgroup.WithContext(ctx)
	start := func(to **Server, start Start, dir string, first Step) {
		group.Go(func() (err error) {
			*to, err = start(both, dir, first)
			return err
		})
	}
	if !p.Failover {
		start(&p.Leader, source, p.Dir, nil)
		start(&p.follower, replica, p.followerDir(), drain)
	} else if start(&p.Leader, replica, p.Dir, drain); p.Rejoin {
		start(&p.follower, source, p.followerDir(), nil)
	}
	return group.Wait()
}

func (p *Pair) followerDir() string { return filepath.Join(p.Dir, verify.ReplicaDir) }

// Resume has the leader take writes, if asked to, and the follower replicate from it. A server that
// lost power may die of that, or prove corrupt, which is evidence and no error.
func (p *Pair) Resume(ctx context.Context, write bool) error {
	if p.Leader == nil || p.follower == nil && !p.Failover {
		return nil
	}
	err := p.resume(ctx, write)
	if err == nil || ctx.Err() != nil {
		return err
	}
	died := verify.Reconnect{Format: verify.ReconnectFormat, Stopped: true}
	if p.follower != nil && p.MustFollow() {
		if died.Message = p.follower.Ended(ctx); died.Message != "" {
			return p.conclude(ctx, died, false)
		}
	}
	if p.Target != verify.TargetBoth {
		return err
	}
	if died.Message = p.Leader.Ended(ctx); died.Message == "" {
		return err
	}
	if p.Failover {
		if err := p.save(filepath.Join(p.Dir, verify.PromotionFile), died); err != nil || p.follower == nil {
			return err
		}
	}
	return p.conclude(ctx, p.drained, true)
}

func (p *Pair) resume(ctx context.Context, write bool) error {
	// Nothing is owed of these writes, and a replica that has stopped must not hold them up.
	if err := p.Leader.SetSemiSync(ctx, false); err != nil {
		return err
	}
	if p.Failover {
		return p.failOver(ctx)
	}
	result, err := p.drained, error(nil)
	if result.Running() {
		result, err = p.follow(ctx)
	}
	var refusal error
	if write = write && result.Running(); err == nil && write {
		if refusal = p.write(ctx); refusal != nil && !p.MustFollow() {
			return refusal
		}
		result, err = p.follower.CatchUp(ctx, p.Leader)
	}
	if err == nil {
		err = p.conclude(ctx, result, write)
	}
	if err != nil || refusal == nil || p.isCorrupt(p.Dir) ||
		p.isCorrupt(filepath.Join(p.followerDir(), verify.FollowedDir)) {
		return err
	}
	return refusal
}

func (p *Pair) isCorrupt(evidenceDir string) bool {
	return verify.HasCorruptTable(os.DirFS(evidenceDir), p.Workload)
}

func (p *Pair) failOver(ctx context.Context) error {
	// Without GTIDs, a former source is attached where its successor began to take writes.
	from, err := workload.LogPosition(ctx, p.Leader.DB, p.Leader.Build)
	if err != nil && p.Rejoin {
		return err
	}
	promotion := p.drained
	if promotion.Unsure != "" {
		return p.save(filepath.Join(p.Dir, verify.PromotionFile), promotion)
	}
	err = p.write(ctx)
	if refusal := new(mysql.MySQLError); errors.As(err, &refusal) && promotion.Running() {
		promotion.Stopped, promotion.Errno, promotion.Message = true, int(refusal.Number), refusal.Message
	} else if err != nil && promotion.Running() {
		return err
	}
	if err := p.save(filepath.Join(p.Dir, verify.PromotionFile), promotion); err != nil || p.follower == nil {
		return err
	}
	if err := p.follower.SetSemiSync(ctx, false); err != nil {
		return err
	}
	if adopt := p.follower.Build.Replication().AdoptGTIDs; p.ByGTID && adopt != "" {
		if err := p.follower.exec(ctx, adopt); err != nil {
			return err
		}
	}
	if err := p.follower.Attach(ctx, p.ByGTID, from); err != nil {
		return fmt.Errorf("attach the old source to the new one: %w", err)
	}
	result, err := p.follow(ctx)
	if err != nil {
		return err
	}
	return p.conclude(ctx, result, true)
}

func (p *Pair) follow(ctx context.Context) (verify.Reconnect, error) {
	p.follower.Link.Point(p.Leader.Dial)
	return p.follower.CatchUp(ctx, p.Leader)
}

// write has the leader hand out its next row numbers, as an application would. Those that it
// lacks are used a second time.
func (p *Pair) write(ctx context.Context) error {
	const marks = verify.Database + "." + verify.MarksTable
	var last int64
	err := p.Leader.DB.QueryRowContext(ctx,
		"SELECT COALESCE(MAX(seq), 0) FROM "+marks+" WHERE cut = ? AND writer = 1", p.Cut).Scan(&last)
	if p.Workload.Traits().Prepares {
		last++ // a transaction that is still prepared may hold the next row
	}
	for seq := last + 1; err == nil && seq <= last+writesAfterRecovery; seq++ {
		_, err = p.Leader.DB.ExecContext(ctx,
			"INSERT INTO "+marks+" (cut, writer, seq, part, payload) VALUES (?, 1, ?, 0, 'after recovery')", p.Cut, seq)
	}
	if err != nil {
		return fmt.Errorf("write after the recovery: %w", err)
	}
	return nil
}

// conclude saves what the follower did, and what both hold if it must now equal the leader.
func (p *Pair) conclude(ctx context.Context, result verify.Reconnect, wrote bool) error {
	collect := func(s *Server, name string) error {
		err := workload.Collect(ctx, s.DB, s.Build, p.Workload, filepath.Join(p.followerDir(), name))
		if lost := new(workload.LostError); errors.As(err, &lost) && s.Ended(ctx) != "" {
			return lost.Blame()
		}
		return err
	}
	if p.MustFollow() && result.Running() {
		err := collect(p.follower, verify.CaughtUpDir)
		if err == nil && wrote {
			err = collect(p.Leader, verify.FollowedDir)
		}
		if err != nil {
			return err
		}
	}
	return p.save(filepath.Join(p.followerDir(), verify.ReconnectFile), result)
}

func (p *Pair) save(path string, r verify.Reconnect) error {
	if r.Stopped {
		p.Stop = r.Message
	}
	r.Message, r.Unsure = p.Workload.WithoutValues(r.Message), p.Workload.WithoutValues(r.Unsure)
	return hostfs.WriteJSON(path, r)
}
