package recovery

import (
	"context"
	"database/sql"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"powercut/guest"
	"powercut/images"
	"powercut/lab/internal/replication"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// serverOf gives a server on the host as replication needs it.
func serverOf(config Config, process *images.Process, db *sql.DB) *replication.Server {
	s := &replication.Server{
		Build: config.Root.Server, DB: db,
		Dial: func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", process.Socket())
		},
		Ended: func(context.Context) string {
			select {
			case <-process.Done():
				// A shortage of the host's is no fault of the server's.
				if exit := exitOf(process); exit != nil && shortageOf(exit)+shortageIn(exit.Log) == "" {
					return fmt.Sprintf("the server ended with status %d", exit.Status)
				}
			case <-time.After(exitLimit):
			}
			return ""
		},
	}
	if process.Upstream != nil {
		s.Link = replication.NewLink(func() (io.ReadWriteCloser, error) { return process.Upstream.Accept() })
	}
	return s
}

// saveRunning does a step on a server that did not crash, and saves its evidence.
func saveRunning(
	ctx context.Context, config Config, s *replication.Server, disks, dir string, first replication.Step,
) (*replication.Server, error) {
	err := clearEvidence(dir)
	if err == nil && first != nil {
		err = first(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.limit)
	defer cancel()
	if err := workload.Collect(ctx, s.DB, s.Build, config.Workload, dir, config.Checks...); err != nil {
		return nil, fmt.Errorf("read a server that did not lose power: %w", err)
	}
	if err := saveBinlogs(onHost(disks, config.Layout.BinlogDir()), filepath.Join(dir, verify.BinlogDir)); err != nil {
		return nil, err
	}
	return s, saveKeyring(disks, dir)
}

// Replica is a replica on the host, for a trial in which it never loses power.
type Replica struct {
	*consumer
	*replication.Server
}

// StartReplica starts one on a copy of the backup, which is the data that the source first
// started from, in a scratch folder in parent. It has the config's options and no others that matter.
func StartReplica(ctx context.Context, parent string, config Config, backup *images.Data) (*Replica, error) {
	options := slices.Concat(config.Options, []guest.Option{{Name: "innodb_use_native_aio", Value: "OFF"}})
	c, err := startConsumer(ctx, parent, config, backup, options)
	if err != nil {
		return nil, fmt.Errorf("start the replica: %w", err)
	}
	return &Replica{c, serverOf(config, c.server, c.db)}, nil
}

// Save is the replica's replication.Start.
func (r *Replica) Save(ctx context.Context, dir string, first replication.Step) (*replication.Server, error) {
	return saveRunning(ctx, r.config, r.Server, filepath.Join(r.disks.Path, "disks"), dir, first)
}

// Close ends the replica and removes its files.
func (r *Replica) Close() { r.close() }

// StartFed gives a replica that did not lose power, as it was at an instant of a recording: it
// starts from the source's files of before the load, and applies what the link had delivered.
func (w *Worker) StartFed(
	ctx context.Context, base Volumes, delivered []replication.Delivery, dir string, first replication.Step,
) (*replication.Server, error) {
	w.Stop()
	a := &applier{Worker: w}
	limited, cancel := context.WithTimeout(ctx, w.config.limit)
	defer cancel()
	transactions := make([]transaction, len(delivered))
	for i, d := range delivered {
		transactions[i] = transaction{d.LoggedEvents, maphash.Bytes(idSeed, d.Events)}
	}
	err := a.start(limited, base)
	if err == nil {
		err = a.apply(limited, transactions)
	}
	if err != nil {
		return nil, fmt.Errorf("give a replica what the link had delivered: %w", err)
	}
	w.process, w.running = a.server, serverOf(w.config, a.server, a.db)
	w.running.Applied = true
	return saveRunning(ctx, w.config, w.running, w.tree.dir, dir, first)
}

// Standing gives a source that did not lose power. It runs on from one call to the next with the
// same name, since its replicas change nothing in it.
func (w *Worker) Standing(ctx context.Context, name int, files Volumes, dir string) (*replication.Server, error) {
	if w.running != nil && w.standing == name {
		return saveRunning(ctx, w.config, w.running, w.tree.dir, dir, nil)
	}
	s, err := w.Start(ctx, files, dir, nil)
	if err == nil && s == nil {
		err = fmt.Errorf("the source, which did not lose power, does not start on the host: %s",
			verify.Read(os.DirFS(dir), w.config.Workload).Down)
	}
	w.standing = name
	return s, err
}

// OwnReference makes a server that did not crash the reference for its own tables.
func OwnReference(dir string, config Config, cut int) error {
	if !config.Workload.UserTables {
		return nil
	}
	have, err := verify.ReadUserTables(os.DirFS(dir), ".")
	if err != nil {
		return err
	}
	read := verify.Read(os.DirFS(dir), config.Workload)
	unmarked, _ := read.Unmarked(cut)
	ref := newReference(config, cut, read.Survivors(cut), have.Tables)
	ref.States = []verify.ReferenceState{{Unmarked: unmarked, Tables: have.Tables}}
	return writeReference(dir, ref)
}
