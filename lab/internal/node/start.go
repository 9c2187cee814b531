package node

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"fmt"

	"powercut/guest"
	"powercut/images"
	"powercut/lab/disk"
	"powercut/lab/internal/replay/recovery"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// Account is the writers' account. Any user of the host can reach the
// forwarded port, so its password is new for each load.
const Account = "powercut"

// Start gives a guest whose server runs on fresh data: a saved one if there
// is one, and otherwise one that is booted now and saved for next time.
func (s *Spec) Start(ctx context.Context) (*Node, error) {
	data, err := s.Data(ctx)
	if err != nil {
		return nil, err
	}
	if s.Native {
		return s.startNative(ctx, data)
	}
	cpus, memoryMiB := s.GuestSize()
	if !s.cold && !s.Host.options.Cold && s.Daemon.CanRestore() && cpus == 1 && memoryMiB == MemoryMiB {
		n, err := s.warmStart(ctx, data)
		// A guest that fails to restore turns off a rig that it shares, so its source must start again first.
		if !errors.Is(err, errNoWarmStart) || s.shared != nil {
			return n, err
		}
		s.Say("%v", err)
	}
	return s.coldStart(ctx, data)
}

// Data gives the files that the server starts from, and fits the guest to them.
func (s *Spec) Data(ctx context.Context) (*images.Data, error) {
	if s.data == nil {
		data, err := s.Host.cache.Data(ctx, s.Root, s.Layout, s.Header.Options, s.schemas...)
		if exit := new(images.ExitError); errors.As(err, &exit) {
			return nil, fmt.Errorf("the server refused to make its data directory with these settings%s",
				tail("the end of its log", []byte(exit.Log)))
		} else if err != nil {
			return nil, err
		}
		if err := s.tryOut(ctx, data); err != nil {
			return nil, err
		}
		s.data = data
	}
	s.fitGuest()
	return s.data, nil
}

func (s *Spec) coldStart(ctx context.Context, data *images.Data) (*Node, error) {
	s.Say("booting %s %s", s.Root.Server.Flavor, s.Root.Server.Version)
	var disks []*disk.Image
	for _, name := range s.Layout.Disks() {
		image, err := disk.OpenRaw(data.Disks[name])
		if err != nil {
			return nil, err
		}
		disks = append(disks, image)
	}
	if err := s.Storage.WriteImages(ctx, disks); err != nil {
		return nil, err
	}
	n, err := s.bootServer(ctx, disks)
	if err != nil {
		return nil, err
	}
	if err := n.Step(ctx, WaitSetUp, "the server could not be set up with these settings", n.setUpServer); err != nil {
		return nil, err
	}
	return n, nil
}

// Reboot shuts server and guest down in good order, and gives a new guest on the same disks.
func (n *Node) Reboot(ctx context.Context) (*Node, error) {
	if n.native != nil {
		return n, n.Step(ctx, waitShutdown, "the server did not restart", n.restartNative)
	}
	n.spec.Say("rebooting")
	err := n.Step(ctx, waitShutdown, "the server did not shut down", func(ctx context.Context) error {
		if _, err := n.Admin.ExecContext(ctx, "SHUTDOWN"); err != nil {
			return err
		}
		if _, err := n.awaitExit(ctx); err != nil {
			return err
		}
		return n.Agent.Sync(ctx)
	})
	if err == nil {
		err = n.PowerOff()
	}
	if err != nil {
		return nil, err
	}
	return n.spec.bootServer(ctx, n.Rig.Snapshot())
}

// bootServer boots a guest and starts its server, on disks that no cut has touched.
func (s *Spec) bootServer(ctx context.Context, disks []*disk.Image) (*Node, error) {
	n, err := s.Boot(ctx, disks)
	if err != nil {
		return nil, err
	}
	watched, cancel := n.Watch(ctx)
	defer cancel()
	if err := n.Mount(watched); err != nil {
		return nil, n.Fail(ctx, "the fresh disks did not mount; check --fs and --mount-options", err)
	}
	var remove []string
	if s.isReplica {
		remove = []string{guest.UUIDFile}
	}
	if err := n.StartServer(watched, remove...); err != nil {
		return nil, n.Fail(ctx, "the server did not start with these settings", err)
	}
	return n, nil
}

// ExitedError is a server that ended, or gave up, by itself.
type ExitedError struct{ how string }

func (e ExitedError) Error() string { return e.how }

var errOutOfMemory = errors.New("the guest ran out of memory and killed the server")

// StartServer removes some files, starts the server, and returns once that takes connections.
func (n *Node) StartServer(ctx context.Context, remove ...string) error {
	return waitServer.Do(ctx, func(ctx context.Context) error {
		if err := n.Agent.Start(ctx, n.spec.command(), remove...); err != nil {
			return err
		}
		status, err := n.Agent.Await(ctx)
		switch {
		case err != nil:
			return err
		case status.OutOfMemory:
			return errOutOfMemory
		case status.Stalled:
			return ExitedError{guest.StallReason}
		case status.Exited:
			return ExitedError{"the server ended with " + status.How}
		}
		return nil
	})
}

// setUpServer gives a fresh server what every workload needs, so that they can all
// start from one saved guest: the account and the table of marks. A replica gets its tables from its source.
func (n *Node) setUpServer(ctx context.Context) error {
	if n.spec.isReplica {
		return nil
	}
	// It has no replica to wait for yet.
	if err := n.Server().SetSemiSync(ctx, false); err != nil {
		return err
	}
	if err := workload.Prepare(ctx, n.Admin, verify.Workload{Name: verify.Insert}); err != nil {
		return err
	}
	return n.execUnlogged(ctx,
		"CREATE USER "+Account+" IDENTIFIED BY '"+rand.Text()+"'",
		"GRANT ALL ON *.* TO "+Account)
}

// ReadyServer is what is known of a server that is ready for a load.
type ReadyServer struct {
	Password   string
	Settings   map[string]string
	Conditions verify.Conditions
}

// PrepareLoad readies a server for a load: all that it holds is made durable, and its
// settings and its engine are read back. Its replica, if it has one, has caught up.
func (s *Spec) PrepareLoad(ctx context.Context, n *Node, replica *Replica) (a ReadyServer, err error) {
	if err := workload.Prepare(ctx, n.Admin, s.Header.Workload()); err != nil {
		return a, err
	}
	a.Password = rand.Text()
	if err := n.execUnlogged(ctx, "ALTER USER "+Account+" IDENTIFIED BY '"+a.Password+"'"); err != nil {
		return a, err
	}
	if err := n.MakeDurable(ctx); err != nil {
		return a, err
	}
	if replica != nil {
		if err := replica.follow(ctx, s, n, &a.Conditions); err != nil {
			return a, err
		}
	}
	if a.Settings, err = workload.Settings(ctx, n.Admin); err != nil {
		return a, err
	}
	c := &a.Conditions
	if c.SettingsRead = true; c.Unproven == "" {
		c.Mismatches = append(s.Header.Config.Mismatches(a.Settings), c.Mismatches...)
	}
	c.Engine, err = workload.Engine(ctx, n.Admin)
	return a, err
}

// MakeDurable puts all that the server has committed on its disks. Under the torn cache it
// also has the server keep writing pages from then on.
func (n *Node) MakeDurable(ctx context.Context) error {
	var statements []string
	if n.spec.keepsWritingPages() {
		statements = append(statements, "SET GLOBAL "+dirtyPages+" = 0")
	}
	// MariaDB does not flush its redo log on request while the setting is 0.
	statements = append(statements,
		"SET @flush = @@GLOBAL.innodb_flush_log_at_trx_commit", "SET GLOBAL innodb_flush_log_at_trx_commit = 1",
		"FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS", "SET GLOBAL innodb_flush_log_at_trx_commit = @flush")
	if err := n.execUnlogged(ctx, statements...); err != nil {
		return err
	}
	if n.native != nil {
		return n.native.Settle()
	}
	return n.Agent.Sync(ctx)
}

// execUnlogged runs statements in one session that keeps them out of the
// binary log.
func (n *Node) execUnlogged(ctx context.Context, statements ...string) error {
	conn, err := n.Admin.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, statement := range append(append([]string{"SET sql_log_bin = 0"}, statements...), "SET sql_log_bin = 1") {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			// Back in the pool, the session would keep later writes out of the log.
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
			return err
		}
	}
	return nil
}

// LoadConfig is for writers that reach the server as applications do: over TCP, or on the host by its socket.
func (s *Spec) LoadConfig(n *Node, password string, cut int) workload.Config {
	return workload.Config{
		Dial: n.dial, BySocket: n.native != nil,
		User: Account, Password: password, Workload: s.Header.Workload(),
		Cut: cut, Writers: s.Trial.Writers, Rate: s.Trial.Rate, Readers: s.Trial.Readers, Blocks: s.Blocks,
		KeepLogs: s.Trial.CutsReplica() || s.Trial.Stall > 0,
	}
}

// HostConfig describes the server for a run of it on the host.
func (s *Spec) HostConfig() recovery.Config {
	return recovery.Config{
		Root: s.Root, Layout: s.Layout, Options: s.Header.Options, Workload: s.Header.Workload(), Checks: s.Checks,
		DataBytes: s.DataBytes(), Replicates: s.isReplica || s.Trial.Rejoin,
	}
}
