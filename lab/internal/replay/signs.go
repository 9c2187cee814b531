package replay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"powercut/guest"
	"powercut/lab/disk"
	"powercut/lab/disk/files"
	"powercut/lab/disk/redo"
	"powercut/lab/internal/node"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/replay/analysis"
	"powercut/lab/internal/replay/recovery"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload"
	"powercut/verify"
	"powercut/verify/binlog"
)

// examiner looks on the disks of one recording's states for the causes of known
// server faults. Package known judges what it finds.
type examiner struct {
	*lister
	recording *analysis.Recording
	judge     *outcome.Recording
	// survivor is opened with the pool.
	survivor     *survivor
	openSurvivor func() (*survivor, error)
	// cursor is the examiner's own.
	cursor *disk.Cursor
	// pool recovers mended states. If it is nil, one is opened when it is needed.
	pool  *pool
	space *Workspace
	// reference is opened with the pool.
	reference     *recovery.Reference
	openReference func() (*recovery.Reference, error)
}

// examine gives the signs of a state that failed.
func (x *examiner) examine(ctx context.Context, state disk.State) (*store.Signs, error) {
	signs, others, err := x.tears(state)
	if err != nil {
		return nil, err
	}
	if err := x.readLogs(ctx, state, signs, files.Binlog, files.Index, files.Redo, files.Doublewrite); err != nil {
		return signs, err
	} else if signs.StaleRedo != nil || signs.NewerCopies > 0 {
		repair := useNewerCopies
		if signs.StaleRedo != nil {
			repair, signs.NewerCopies = cutOffStaleRedo, 0
		}
		recovered, err := x.recoverState(ctx, state, nil, repair)
		signs.Mended = &recovered
		return signs, err
	} else if !signs.Mendable() {
		return signs, nil
	}
	mended, err := x.cursor.StateLosing(state.Order, others)
	if err != nil {
		return nil, err
	}
	recovered, err := x.recoverState(ctx, mended, nil)
	signs.Mended = &recovered
	return signs, err
}

// tears gives the signs of torn pages, and the losses that have no part in them.
func (x *examiner) tears(state disk.State) (*store.Signs, []disk.Loss, error) {
	if x.spec.Header.Server.Flavor != guest.MySQL {
		return new(store.Signs), nil, nil
	}
	t, err := x.recording.Tears(x.cursor, state)
	return &store.Signs{
		TornSystemPage: t.SystemPage, NamelessSpaces: t.Nameless, UnsyncedPages: t.Unsynced, StaleCopies: t.Stale,
	}, t.Others, err
}

// readLogs adds the signs in the files of some kinds.
func (l *lister) readLogs(ctx context.Context, state disk.State, signs *store.Signs, kinds ...files.Kind) error {
	volumes, err := l.list(ctx, state.Images)
	if unreadable(err) {
		return nil
	} else if err != nil {
		return err
	}
	keys := keysOn(volumes)
	for _, v := range volumes {
		if slices.Contains(kinds, files.Index) {
			if err := readIndex(v, signs); err != nil {
				return err
			}
		}
		if slices.Contains(kinds, files.Doublewrite) && l.spec.Header.Server.Flavor == guest.MariaDB {
			_, pages, err := analysis.WithNewerCopies(v)
			if signs.NewerCopies += pages; err != nil {
				return err
			}
		}
		for _, f := range v.Files {
			if !slices.Contains(kinds, files.KindOf(f.Path)) {
				continue
			}
			if err := readSigns(f.Path, v.Open(f), keys, signs); err != nil {
				return err
			}
		}
	}
	return nil
}

// keysOn gives no keys for a damaged keyring. An encrypted log then shows no sign.
func keysOn(volumes []files.Volume) (keys binlog.Keyring) {
	for _, v := range volumes {
		for _, f := range v.Files {
			if f.Path == path.Base(guest.KeyringFile) {
				keys, _ = binlog.ReadKeyring(v.Open(f))
			}
		}
	}
	return keys
}

func readSigns(name string, file *io.SectionReader, keys binlog.Keyring, signs *store.Signs) error {
	switch {
	case files.KindOf(name) == files.Binlog:
		if at, found := zeroedCommit(file, keys); found {
			signs.ZeroedCommit = &store.FilePlace{File: name, Offset: at}
		}
	case path.Base(name) == redo.FileName:
		s, err := redo.StaleTail(file)
		if s != nil {
			place := store.FilePlace{File: name, Offset: s.Offset}
			signs.StaleRedo = &store.StaleRedo{FilePlace: place, LSN: s.LSN, From: s.From, Records: s.Records}
		}
		return err
	}
	return nil
}

// readIndex adds the signs in the index that a server would start with, if the volume has one.
func readIndex(v files.Volume, signs *store.Signs) error {
	index, found, err := readFirst(v, verify.IndexFile, verify.IndexFile+"_crash_safe")
	if !found || err != nil {
		return err
	}
	signs.NULsInIndex = signs.NULsInIndex || bytes.IndexByte(index, 0) >= 0
	signs.EmptyIndex = signs.EmptyIndex || len(bytes.Trim(index, "\x00")) == 0
	lines := strings.Fields(string(index))
	if len(lines) == 0 {
		return nil
	}
	last := lines[len(lines)-1]
	signs.RepeatInIndex = signs.RepeatInIndex || len(lines) > 1 && last == lines[len(lines)-2]
	// A server notes here the logs that it is about to purge or create.
	noted, _, err := readFirst(v, guest.BinlogName+".~rec~")
	unlisted := func(f files.File) bool {
		return files.KindOf(f.Path) == files.Binlog && path.Base(f.Path) > path.Base(last)
	}
	signs.ShortIndex = signs.ShortIndex || files.KindOf(last) == files.Binlog &&
		slices.Contains(strings.Fields(string(noted)), lines[0]) && slices.ContainsFunc(v.Files, unlisted)
	return err
}

// readFirst reads the file with the first of the names that the volume has.
func readFirst(v files.Volume, names ...string) (content []byte, found bool, err error) {
	for _, name := range names {
		if i := v.Index(name); i >= 0 {
			content, err = io.ReadAll(v.Open(v.Files[i]))
			return content, true, err
		}
	}
	return nil, false, nil
}

// zeroedCommit finds a log whose first flaw is an Xid, XA_prepare or XA COMMIT event that
// has its length, and is zeros from the start of a sector to its end.
func zeroedCommit(log *io.SectionReader, keys binlog.Keyring) (offset int64, found bool) {
	const query, xid, xaPrepare, sectorBytes, longest = 2, 16, 38, 512, 512
	s, err := binlog.Options{Keyring: keys}.Read(log, binlog.Handler{})
	if err != nil || s.Damage == nil {
		return 0, false
	}
	d := s.Damage
	if d.Type != query && d.Type != xid && d.Type != xaPrepare || d.Length == 0 || d.Length > longest {
		return 0, false
	}
	if offset = d.Offset; s.Encryption != nil {
		offset += s.Encryption.HeaderBytes
	}
	end := offset + d.Length
	sector := (end - 1) / sectorBytes * sectorBytes
	event := make([]byte, d.Length)
	if sector <= offset || files.ReadFull(log, event, offset) != nil {
		return 0, false
	}
	commits := d.Type != query || bytes.Contains(event, []byte("XA COMMIT"))
	return offset, commits && slices.Max(event[sector-offset:]) == 0
}

// cutOffStaleRedo ends a node's redo log where old records begin, if it has any.
func cutOffStaleRedo(volumes recovery.Volumes) error {
	for name, v := range volumes {
		i := v.Index(redo.FileName)
		if i < 0 {
			continue
		}
		stale, err := redo.StaleTail(v.Open(v.Files[i]))
		if err != nil || stale == nil {
			return err
		}
		v.Files = slices.Clone(v.Files)
		v.Files[i] = v.Files[i].With(stale.Offset, files.File{Size: 1})
		volumes[name] = v
	}
	return nil
}

// useNewerCopies writes home the doublewrite copies that are newer than a node's pages.
func useNewerCopies(volumes recovery.Volumes) (err error) {
	for name, v := range volumes {
		if volumes[name], _, err = analysis.WithNewerCopies(v); err != nil {
			return err
		}
	}
	return nil
}

// recoverState recovers a state that is not one of the run's cuts, after any repairs to each node's files.
// With rows, it also gives those of the user's that are wrong.
func (x *examiner) recoverState(
	ctx context.Context, state disk.State, rows *[]workload.Row, repairs ...func(recovery.Volumes) error,
) (r verify.Recovered, err error) {
	if x.pool == nil {
		if x.space, err = ReserveWorkspace(x.spec.DataBytes()); err != nil {
			return r, err
		}
		if x.pool, err = newPool(x.spec, x.space, leastWorkerBytes+x.spec.DataBytes(), 1); err != nil {
			return r, err
		}
		if x.reference, err = x.openReference(); err != nil {
			return r, err
		}
		if x.survivor, err = x.openSurvivor(); err != nil {
			return r, err
		}
	}
	dir, err := x.pool.evidenceDir()
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	c, err := x.crashOf(ctx, x.survivor, state)
	if err != nil {
		return r, err
	}
	for _, repair := range repairs {
		if err := errors.Join(repair(c.source.files), repair(c.replica.files)); err != nil {
			return r, err
		}
	}
	if err := x.pool.recover(ctx, c, dir); err != nil {
		return r, err
	}
	if r = x.judge.Read(dir); rows == nil || c.source.files == nil || x.spec.Trial.Failover {
		err = x.reference.Compare(ctx, dir, &r)
	} else if err = x.reference.KeepRowsOf(ctx, dir, &r, c.source.files); err == nil {
		*rows, err = workload.ReadRows(dir)
	}
	return r, err
}

// newExaminer is for one stored cut, and must be closed.
func newExaminer(ctx context.Context, s *node.Spec, run *store.Run, cut int, at *crashState) (x *examiner, err error) {
	x = &examiner{lister: &lister{spec: s}, cursor: at.Cursor}
	x.openReference = func() (*recovery.Reference, error) {
		return x.lister.reference(run, x.space, traceID{cut, at.recut}, at.trace)
	}
	x.openSurvivor = func() (*survivor, error) { return x.survivorOf(ctx, run, cut, at.trace) }
	if x.judge, err = outcome.OpenRecording(run, cut); err == nil {
		x.recording, err = x.survey(ctx, at.trace)
	}
	if err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

func (x *examiner) close() {
	x.reference.Close()
	x.lister.close()
	if x.pool != nil {
		x.pool.close()
	}
	if x.space != nil {
		x.space.Release()
	}
}

// signs gives those of a replayed cut, or nil if it needs none.
func (x *examiner) signs(ctx context.Context, s store.State, recovered verify.Recovered) (*store.Signs, error) {
	suspect := x.judge.Suspect(x.judge.Judge(s, recovered))
	if !suspect && s.TornPages == 0 {
		return nil, nil
	}
	state, err := x.cursor.State(s.Instant.Order, s.Seed)
	if err != nil {
		return nil, err
	}
	if suspect {
		return x.examine(ctx, state)
	}
	signs, _, err := x.tears(state)
	if !signs.Mendable() {
		return nil, err
	}
	return signs, err
}

// ExamineLive gives the signs of a live cut whose guest is off. After a kill the
// disks have only what the server had synced or written directly.
func ExamineLive(ctx context.Context, s *node.Spec, run *store.Run, record *store.Cut) (*store.Signs, error) {
	at, err := CrashStateOf(run, record, nil)
	if err == nil && s.Trial.Fault == plan.Kill && !s.Trial.Real() {
		at.State, err = at.Cursor.State(record.Instant.Order, 0)
	}
	if err != nil {
		return nil, err
	}
	x, err := newExaminer(ctx, s.OnVirtualDisks(), run, record.Number, at)
	if err != nil {
		return nil, err
	}
	defer x.close()
	return x.examine(ctx, at.State)
}
