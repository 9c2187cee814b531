package lab

import (
	"context"
	"errors"

	"powercut/lab/internal/node"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/store"
)

// chain is a trial's live cuts. After a cut that held, the recovered guest
// carries on, and all that it showed is owed; after any other, the next cut
// starts from the base.
type chain struct {
	spec     *node.Spec
	needs    needs
	dir      string
	watcher  Watcher
	replayer *replayer
	run      *store.Run // made once a server runs, so that bad settings leave no folder
	unlock   func()

	node    *node.Node
	replica *node.Replica
	follows int
}

// prepare readies a node for the next load, and makes the run's folder before the first.
func (c *chain) prepare(ctx context.Context) (ready node.ReadyServer, err error) {
	if err := checkRoom(c.dir, *c.spec.Trial); err != nil {
		return ready, err
	}
	if c.node == nil {
		if c.node, c.replica, err = c.spec.StartWithReplica(ctx); err != nil {
			return ready, err
		}
	}
	setUp := func(ctx context.Context) (err error) {
		ready, err = c.spec.PrepareLoad(ctx, c.node, c.replica)
		return err
	}
	err = c.node.Step(ctx, node.WaitSetUp, "the server could not be set up for the load", setUp)
	if err == nil && c.run == nil {
		err = c.begin(ready.Settings)
	}
	return ready, err
}

// canCarryOn is false where the recovered guest is no longer what a load must
// start from: its rig has had its one trace, its settings have changed, it has
// been written to for the replica's sake, or it is in the middle of a round of steps.
func (c *chain) canCarryOn() bool {
	return c.spec.Trial.Fault != plan.Kill && !c.spec.Trial.Recut && c.spec.Trial.Persist == "" && !c.spec.Trial.Replica &&
		!c.spec.Blocks.HasSteps()
}

func (c *chain) begin(settings map[string]string) (err error) {
	c.spec.RecordVersions()
	if c.run, err = store.Create(c.dir, c.spec.Header); err != nil {
		return err
	}
	if c.unlock, err = c.run.Lock(); err != nil {
		return err
	}
	if err := c.run.SaveSettings(settings); err != nil {
		return err
	}
	started, err := outcome.Of(c.run)
	if err == nil {
		tell(c.watcher.Started, started)
	}
	return err
}

func (c *chain) powerOff() error {
	err := errors.Join(c.node.PowerOff(), c.replica.Close())
	c.node, c.replica, c.follows = nil, nil, 0
	return err
}

func (c *chain) end() {
	c.replayer.end()
	_ = c.powerOff()             // only an earlier error leaves a guest running
	_ = c.spec.Storage.Release() // nothing that is stored depends on it
	if c.unlock != nil {
		c.unlock()
	}
}
