package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"powercut/lab/disk"
	"powercut/lab/internal/replay/recovery"
	"powercut/lab/internal/replication"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// replicaDisks starts the names of a replica's disks in a trace.
const replicaDisks = "replica-"

// AsReplica gives the spec of the trial's replica, which has the source's server, layout and data.
func (s *Spec) AsReplica() *Spec {
	r, header := *s.OnVirtualDisks(), *s.Header
	header.Config, header.Options = header.Replica.Config, header.Replica.Options
	r.Header, r.isReplica, r.ExtraArguments = &header, true, nil
	return &r
}

// DiskNames are those of the node's disks in a trace.
func (s *Spec) DiskNames() (names []string) {
	for _, name := range s.Layout.Disks() {
		if s.isReplica {
			name = replicaDisks + name
		}
		names = append(names, name)
	}
	return names
}

// Split divides the disks of a trace between the nodes. One that did not lose power has none there.
func (s *Spec) Split(images []*disk.Image) (source, replica []*disk.Image) {
	if s.Trial.Target == verify.TargetReplica {
		return nil, images
	}
	n := len(s.Layout.Disks())
	return images[:n], images[n:]
}

// Server gives the node's server as replication needs it. It is good until the agent is dialled anew.
func (n *Node) Server() *replication.Server {
	if n.server == nil {
		n.server = &replication.Server{
			Build: n.spec.Root.Server, DB: n.Admin, Dial: n.Agent.DialServer,
			Ended: func(ctx context.Context) string {
				status := n.exitStatus(ctx)
				if !status.Exited || status.OutOfMemory {
					return ""
				}
				return "the server ended with " + status.How
			},
		}
		if n.spec.Trial.Replica {
			n.server.Link = replication.NewLink(n.Agent.AcceptUpstream)
		}
	}
	return n.server
}

// Replica is a trial's replica: in a guest if it can lose power, and otherwise on the host.
// A nil one is that of a trial without one, and does nothing.
type Replica struct {
	*replication.Server
	// Node or OnHost is set. The replica of a native source is a native node.
	Node   *Node
	OnHost *recovery.Replica
	// source is the one that the link points to.
	source *Node
	// receivesOnly is set once a replica that runs natively has stopped applying.
	receivesOnly bool
}

// StartWithReplica is Start, and gives the trial's fresh replica too. After an error, a source
// that did start is still the caller's to power off.
func (s *Spec) StartWithReplica(ctx context.Context) (*Node, *Replica, error) {
	for cold := false; ; cold = true {
		source, err := s.Start(ctx)
		if err != nil {
			return nil, nil, err
		}
		replica, err := s.startReplica(ctx, source, cold)
		if !errors.Is(err, errNoWarmStart) {
			return source, replica, err
		}
		s.Say("%v", err)
		if err := source.PowerOff(); err != nil {
			return nil, nil, err
		}
	}
}

// startReplica joins the replica's disks to the source's rig if both lose power.
func (s *Spec) startReplica(ctx context.Context, source *Node, cold bool) (r *Replica, err error) {
	if s.Header.Replica == nil {
		return nil, nil
	}
	s.Say("starting the replica")
	data, err := s.Data(ctx)
	if err != nil {
		return nil, err
	}
	spec, r := s.AsReplica(), new(Replica)
	if s.Trial.CutsReplica() || s.Native {
		if s.Trial.Target == verify.TargetBoth {
			spec.shared, spec.cold = source.Rig, cold
		}
		if r.Node, err = spec.Start(ctx); err != nil {
			return nil, fmt.Errorf("the replica: %w", err)
		}
		r.Server = r.Node.Server()
	} else {
		if r.OnHost, err = recovery.StartReplica(ctx, s.Host.Scratch.Path, spec.HostConfig(), data); err != nil {
			return nil, err
		}
		r.Server = r.OnHost.Server
	}
	err = WaitSetUp.Do(ctx, func(ctx context.Context) error {
		return r.Attach(ctx, s.Header.Replica.ByGTID, verify.LogPosition{})
	})
	if err != nil {
		_ = r.Close() // the first error says more
		return nil, fmt.Errorf("the replica would not start replicating with its settings: %w", err)
	}
	return r, nil
}

// Close ends the replica.
func (r *Replica) Close() error {
	if r == nil {
		return nil
	}
	if r.OnHost != nil {
		r.OnHost.Close()
	}
	return r.Node.PowerOff()
}

// follow has the replica catch up with a source that is ready for a load, switches semi-synchronous
// replication on if the settings have it, and adds to the conditions what is not as asked.
func (r *Replica) follow(ctx context.Context, s *Spec, source *Node, c *verify.Conditions) error {
	semiSync := s.Header.Config.SemiSync != nil
	if err := source.Server().SetSemiSync(ctx, semiSync); err != nil {
		return err
	}
	if r.source != source {
		r.source = source
		r.Link.Point(source.Server().Dial)
	}
	followed, err := r.catchUp(ctx, source)
	if err != nil {
		return err
	}
	if !followed.Running() {
		c.Unproven = "the replica never followed its source: " + cmp.Or(followed.Message, followed.Unsure)
	} else if semiSync {
		counts, err := source.Server().SemiSyncCounts(ctx)
		if err != nil {
			return err
		} else if counts.Replicas == 0 {
			c.Unproven = "semi-synchronous replication never engaged: the replica did not take part in it"
		}
	}
	if c.Unproven != "" {
		// The writers would wait for nobody.
		if err := source.Server().SetSemiSync(ctx, false); err != nil {
			return err
		}
	}
	return r.readBack(ctx, s, c)
}

func (r *Replica) readBack(ctx context.Context, s *Spec, c *verify.Conditions) error {
	if r.Node != nil {
		if err := r.Node.MakeDurable(ctx); err != nil {
			return err
		}
	}
	all, err := workload.Settings(ctx, r.DB)
	if err != nil {
		return err
	}
	stored := s.Header.Replica
	stored.Settings = stored.Config.Shown(all)
	for _, mismatch := range stored.Config.Mismatches(all) {
		c.Mismatches = append(c.Mismatches, "on the replica, "+mismatch)
	}
	c.Replication = s.Trial.OfCut()
	logsUpdates := all["log_bin"] == "ON" && cmp.Or(all["log_replica_updates"], all["log_slave_updates"]) == "ON"
	c.Unlogged = c.Failover && !logsUpdates
	return nil
}
