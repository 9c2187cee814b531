package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"powercut/images"
	"powercut/lab/disk"
	"powercut/lab/internal/node"
	"powercut/lab/internal/workload"
)

// keptLogBytes is how much binary log may pile up between loads.
const keptLogBytes = 256 << 20

// sharedServer is the server of a group of variants, kept for as long as they follow each other.
type sharedServer struct {
	spec        *node.Spec
	node        *node.Node
	replica     *node.Replica
	instruments []string
	// loads numbers the loads, as cuts are, so that their rows do not clash.
	loads     int
	poolBytes int64
	logBytes  int64
	// mostBytes is the memory that its files may take, if it runs on the host.
	mostBytes int64
}

// startServer gives the benchmark a fresh server for a variant's group.
func (b *benchmark) startServer(ctx context.Context, v *variant) (err error) {
	if err := b.stopServer(); err != nil {
		return err
	}
	shared := &sharedServer{spec: v.first}
	b.server = shared
	if !shared.spec.Native {
		if err := shared.spec.PrepareBoot(ctx); err != nil {
			return err
		}
	}
	if shared.node, shared.replica, err = shared.spec.StartWithReplica(ctx); err != nil {
		return err
	}
	ctx, cancel := shared.node.Watch(ctx)
	defer cancel()
	err = node.WaitSetUp.Do(ctx, func(ctx context.Context) (err error) {
		shared.instruments, err = workload.Instruments(ctx, shared.node.Admin)
		return err
	})
	if err == nil && v.Script != nil {
		whole := *v.Script
		whole.Rows = b.options.Rows
		err = node.WaitBulk.Do(ctx, func(ctx context.Context) error {
			return whole.Prepare(ctx, shared.node.Admin,
				func(rows int) { b.host.Say("making rows: %d of %d", rows, b.options.Rows) })
		})
	}
	if err != nil {
		return shared.node.Fail(ctx, "the server could not be set up for the benchmark", err)
	}
	shared.mostBytes = shared.memoryBytes() + v.scriptBytes() + node.NativeGrowthBytes
	return nil
}

func (b *benchmark) stopServer() error {
	shared := b.server
	if b.server = nil; shared == nil {
		return nil
	}
	return errors.Join(shared.node.PowerOff(), shared.replica.Close(), shared.spec.Storage.Release())
}

func (g *sharedServer) memoryBytes() int64 {
	if g.replica == nil {
		return g.node.MemoryBytes()
	}
	return g.node.MemoryBytes() + g.replica.Node.MemoryBytes()
}

// wroteTooMuch reports whether the server should be replaced by a fresh one. The host keeps
// all that a guest writes, and a workload's table only grows.
func (g *sharedServer) wroteTooMuch() bool {
	if g.spec.Native {
		return g.memoryBytes() > g.mostBytes
	}
	diskBytes := max(images.DiskBytes, int64(g.spec.Layout.DiskGiB)<<30)
	return disk.SumCounters(g.node.Rig.Counters()).BytesWritten > 2*diskBytes
}

// ready gives the server a variant's settings and data, with nothing left to
// write, and reads the settings back.
func (g *sharedServer) ready(ctx context.Context, v *variant) (a node.ReadyServer, err error) {
	if err := g.apply(ctx, v); err != nil {
		return a, err
	}
	if g.logBytes > keptLogBytes {
		g.logBytes = 0
		if err := workload.DropLogs(ctx, g.node.Admin); err != nil {
			return a, err
		}
	}
	if v.Script != nil {
		if err := v.Script.Reset(ctx, g.node.Admin); err != nil {
			return a, err
		}
	}
	if a, err = v.spec.PrepareLoad(ctx, g.node, g.replica); err != nil {
		return a, err
	}
	if flaws := lo.Compact(append(a.Conditions.Mismatches, a.Conditions.Unproven)); len(flaws) > 0 {
		err = errors.New(strings.Join(flaws, "; "))
	}
	return a, err
}

func (g *sharedServer) apply(ctx context.Context, v *variant) error {
	var assignments []string
	for _, name := range slices.Sorted(maps.Keys(v.live)) {
		assignments = append(assignments, "GLOBAL "+name+" = "+v.live[name])
	}
	resize := v.poolBytes != g.poolBytes
	if g.poolBytes = v.poolBytes; resize {
		assignments = append(assignments, fmt.Sprint("GLOBAL ", poolSize, " = ", v.poolBytes))
	}
	if len(assignments) == 0 {
		return nil
	}
	if _, err := g.node.Admin.ExecContext(ctx, "SET "+strings.Join(assignments, ", ")); err != nil || !resize {
		return err
	}
	return node.Until(ctx, func() (bool, error) {
		resizing, err := workload.Resizing(ctx, g.node.Admin)
		return !resizing, err
	})
}
