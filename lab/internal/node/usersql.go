package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"powercut/guest"
	"powercut/images"
	"powercut/lab/internal/prose"
	"powercut/lab/internal/replay/recovery"
	"powercut/lab/internal/settings"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload"
	"powercut/lab/internal/workload/sqlfile"
)

// maxMemoryMiB bounds a guest that grows with its data.
const maxMemoryMiB = 4096

// readUserSQL reads the trial's files of SQL, and those of a built-in workload that is written like them.
func (s *Spec) readUserSQL(ctx context.Context) error {
	t, user := s.Trial, new(store.UserSQL)
	builtinSchema, builtinBlocks, builtin := workload.Builtin(t.Workload)
	if !builtin && len(t.SQLFiles()) == 0 {
		return nil
	}
	var databases []string
	if t.Schema != "" {
		dump, err := s.Host.readDump(ctx, t.Schema)
		if err != nil {
			return fmt.Errorf("--schema: %w", err)
		}
		user.SchemaSHA256, databases, s.schemas = dump.SHA256, dump.Databases, []images.Schema{dump.Schema()}
	}
	var err error
	if user.Blocks, err = readSQLFile(t.SQL, cmp.Or(databases...)); err != nil {
		return fmt.Errorf("--sql: %w", err)
	}
	if user.Checks, err = readSQLFile(t.Checks, cmp.Or(databases...)); err != nil {
		return fmt.Errorf("--checks: %w", err)
	}
	if builtin {
		dump, err := sqlfile.DumpOf(ctx, builtinSchema)
		if err != nil {
			return err
		}
		s.schemas, databases = append(s.schemas, dump.Schema()), slices.Concat(databases, dump.Databases)
		user.Blocks = &store.SQLFile{Name: builtinBlocks.Name, Text: builtinBlocks.Text, Database: dump.Databases[0]}
	}
	s.Header.User = user
	s.Override(guest.Option{Name: "event_scheduler", Value: "OFF"},
		"an event would change the tables between a recovery and their check")

	config := s.Header.Config
	unlogged := slices.DeleteFunc(slices.Clone(databases), func(name string) bool { return settings.Logs(config.Options, name) })
	switch {
	case user.Blocks == nil:
	case !guest.BinlogOn(config.Options):
		config.Caveats = append(config.Caveats, "without a binary log the content of your tables could not be compared")
	case len(unlogged) > 0:
		config.Caveats = append(config.Caveats, "the content of "+prose.List(prose.Few(unlogged, 5))+
			", which the binlog filters leave out, was not compared")
	}
	return s.parseUserSQL()
}

func (h *Host) readDump(ctx context.Context, path string) (*sqlfile.Dump, error) {
	if dump, ok := h.dumps.Load(path); ok {
		return dump.(*sqlfile.Dump), nil
	}
	dump, err := sqlfile.ReadDump(ctx, path)
	if err == nil {
		h.dumps.Store(path, dump)
	}
	return dump, err
}

func readSQLFile(path, database string) (*store.SQLFile, error) {
	if path == "" {
		return nil, nil
	}
	source, err := sqlfile.Read(path)
	return &store.SQLFile{Name: source.Name, Text: source.Text, Database: database}, err
}

// parseUserSQL gives the spec the blocks and checks that its header stores.
func (s *Spec) parseUserSQL() error {
	user := s.Header.User
	if user == nil {
		return nil
	}
	s.MemoryMiB = user.MemoryMiB
	if f := user.Blocks; f != nil {
		file, err := sqlfile.Source{Name: f.Name, Text: f.Text}.Parse()
		if err != nil {
			return err
		}
		s.Blocks, s.Checks = &workload.Blocks{File: file, Database: f.Database}, file.ChecksIn(f.Database)
		for _, o := range s.Header.Options {
			s.Blocks.Filtered = s.Blocks.Filtered || strings.HasPrefix(o.Name, "binlog_") && strings.HasSuffix(o.Name, "_db")
			s.Blocks.MarksLast = s.Blocks.MarksLast || o.Name == "enforce_gtid_consistency"
		}
	}
	if f := user.Checks; f != nil {
		file, err := sqlfile.Source{Name: f.Name, Text: f.Text}.ParseChecks()
		s.Checks = append(s.Checks, file.ChecksIn(f.Database)...)
		return err
	}
	return nil
}

// tryOut runs the SQL on the host, on a copy of the data, so that a bad statement is named before any boot.
func (s *Spec) tryOut(ctx context.Context, data *images.Data) error {
	user := s.Header.User
	if user == nil {
		return nil
	}
	var err error
	if user.DataBytes, err = data.Bytes(); err != nil {
		return err
	}
	key := keyOf(data.ID, s.Header.Options, s.Blocks.Names(), s.Trial.SQL, s.Checks)
	inexact, tried := s.Host.tried.Load(key)
	if !tried {
		s.Say("trying the SQL on a copy of the data")
		if inexact, err = recovery.TryOut(ctx, s.Host.Scratch.Path, s.HostConfig(), data, s.Blocks); err != nil {
			return err
		}
		s.Host.tried.Store(key, inexact)
	}
	user.Inexact = inexact.(string)
	return nil
}

// fitGuest grows the disks and the memory with the user's data. The buffer pool stays as it is.
func (s *Spec) fitGuest() {
	if user := s.Header.User; user != nil {
		s.Layout.DiskGiB, s.Header.Layout.DiskGiB = s.data.DiskGiB, s.data.DiskGiB
		if more := int(user.DataBytes>>29) * 256; more > 0 {
			user.MemoryMiB = min(MemoryMiB+more, maxMemoryMiB)
			s.MemoryMiB = max(s.MemoryMiB, user.MemoryMiB)
		}
	}
}

// DataBytes is the size of the server's files if they hold the user's data, and otherwise 0.
func (s *Spec) DataBytes() int64 {
	if s.Header.User == nil {
		return 0
	}
	return s.Header.User.DataBytes
}
