package recovery

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"powercut/guest"
	"powercut/lab/internal/settings"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

const (
	// maxUnmarked bounds the unmarked transactions after the last survivor that are tried.
	maxUnmarked = 32
	// maxFailures is how often in a row the server may fail before it is not started again.
	maxFailures = 10
)

// Recording is what a Reference needs to know of one load.
type Recording struct {
	Cut int
	// Base gives the files from before the load.
	Base func(context.Context) (Volumes, error)
	// WrittenLogs is the folder of the binary logs as they were written, and LogStart where the load began in them.
	WrittenLogs string
	LogStart    verify.LogPosition
	// Steps is set if the workload has any.
	Steps bool
	// Inexact says why the log may not repeat what the workload did, or is empty.
	Inexact string
}

// Reference says what the user's tables must hold after any cut of one load. It starts from the
// files of before the load, and applies exactly the surviving transactions. It only moves
// forward, so it is quickest when cuts come in their order. A nil Reference does nothing.
type Reference struct {
	config    Config
	parent    string
	recording Recording

	mu      sync.Mutex
	base    Volumes
	written []transaction
	applier *applier
	// known are the tables after each set of transactions, by the sum of their ids.
	known map[uint64][]verify.TableContent
	// failures are those since the server last gave its tables.
	failures []error
}

// NewReference starts nothing yet. Its scratch folders go into parent.
func NewReference(parent string, config Config, recording Recording) *Reference {
	return &Reference{config: config.withDefaults(), parent: parent, recording: recording,
		known: map[uint64][]verify.TableContent{}}
}

// Close ends the server and frees its space. A later call starts another.
func (r *Reference) Close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.applier != nil {
		r.applier.stop()
		r.applier.Close()
		r.applier = nil
	}
}

// Compare adds verify.ReferenceFile to a folder of raw evidence, and brings its digest up to date.
// Trouble with the reference server goes into that file, and makes the cut inconclusive.
func (r *Reference) Compare(ctx context.Context, dir string, recovered *verify.Recovered) error {
	_, _, err := r.compare(ctx, dir, recovered)
	return err
}

// compare also gives the tables that differ, and the transactions of the state that is closest.
func (r *Reference) compare(
	ctx context.Context, dir string, recovered *verify.Recovered,
) (differences []verify.ContentDifference, closest []transaction, err error) {
	if r == nil || recovered.Content == nil || r.config.Workload.Traits().Blocks && !recovered.Table.LogBin {
		return nil, nil, nil
	}
	have, err := verify.ReadUserTables(os.DirFS(dir), ".")
	if err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	cut := r.recording.Cut
	ref := newReference(r.config, cut, recovered.Survivors(cut), have.Tables)
	var trouble string
	for unmarked, wanted := range r.candidates(dir, recovered) {
		tables, err := r.contentAfter(ctx, wanted)
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		} else if err != nil {
			trouble = fmt.Sprintf("the reference server could not follow the binary log: %.300s", err)
			continue
		}
		ref.States = append(ref.States, verify.ReferenceState{Unmarked: unmarked, Tables: tables})
		if d := ref.Differences(have.Tables, tables); len(ref.States) == 1 || len(d) < len(differences) {
			differences, closest = d, wanted
		}
		if len(differences) == 0 {
			break
		}
	}
	if ref.Missing = trouble; len(ref.States) == 0 {
		ref.Missing = cmp.Or(trouble, "no copy of the binary log has all the surviving transactions")
	} else if inexact := r.inexact(ref); inexact != "" {
		ref.Missing = cmp.Or(trouble, "they differ from what the binary log gives, but "+inexact)
	}
	err = writeReference(dir, ref)
	recovered.ReadContent(os.DirFS(dir))
	return differences, closest, err
}

// writeReference does not indent, since a reference can list thousands of tables in each of its states.
func writeReference(dir string, ref *verify.Reference) error {
	text, err := json.Marshal(ref)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, verify.ReferenceFile), append(text, '\n'), 0o644)
}

// newReference has no states yet, and names the schemas of the tables that the binlog's filters leave out.
func newReference(config Config, cut int, survivors verify.Set, tables []verify.TableContent) *verify.Reference {
	ref := &verify.Reference{Format: verify.ReferenceFormat, Cut: cut, Survivors: survivors}
	for _, t := range tables {
		if config.Workload.Traits().Blocks && !settings.Logs(config.Options, t.Schema) &&
			!slices.Contains(ref.Unlogged, t.Schema) {
			ref.Unlogged = append(ref.Unlogged, t.Schema)
		}
	}
	return ref
}

func (r *Reference) inexact(ref *verify.Reference) string {
	rows := r.config.Root.Server.Flavor == guest.MySQL
	for _, o := range r.config.Options {
		if o.Name == "binlog_format" {
			rows = o.Value == "ROW"
		}
	}
	if len(ref.Unlogged) > 0 && !rows {
		return "its filters go by a statement's default database; use --set binlog_format=ROW"
	}
	return r.recording.Inexact
}

// candidates yields the lists of transactions that the cut may have left, the likeliest first,
// each with its number of unmarked ones after the last survivor. The recovered log
// counts where the written one ends too soon, as when recovery finished a DDL statement.
func (r *Reference) candidates(dir string, recovered *verify.Recovered) func(yield func(int, []transaction) bool) {
	return func(yield func(int, []transaction) bool) {
		if !r.config.Workload.Traits().Blocks {
			yield(0, nil)
			return
		}
		if r.written == nil {
			r.written = r.readLog(r.recording.WrittenLogs, dir)
		}
		logs := []func() []transaction{
			func() []transaction { return r.written },
			sync.OnceValue(func() []transaction { return r.readLog(filepath.Join(dir, verify.BinlogDir), dir) }),
		}
		survivors := recovered.Survivors(r.recording.Cut)
		likeliest, _ := recovered.Unmarked(r.recording.Cut)
		for _, first := range []bool{true, false} {
			for _, log := range logs {
				sure, unmarked, whole := surviving(log(), survivors, r.recording.Steps)
				for n := 0; whole && n <= len(unmarked); n++ {
					if (n == likeliest) == first && !yield(n, slices.Concat(sure, unmarked[:n])) {
						return
					}
				}
			}
		}
	}
}

// readLog gives as much of the logs in a folder as can be read, with the keys in evidenceDir.
func (r *Reference) readLog(dir, evidenceDir string) (log []transaction) {
	keys, _ := verify.ReadKeyring(os.DirFS(evidenceDir))
	events, _ := verify.ReadEvents(os.DirFS(dir), ".", keys, r.recording.LogStart)
	for _, e := range events {
		log = append(log, transaction{e, maphash.Bytes(idSeed, e.Events)})
	}
	return log
}

// surviving picks from a log the survivors with the unmarked transactions among them, and the
// unmarked ones after them that may have taken effect. Those end at the first transaction
// that did not survive, or at the end of the step under way: DDL is logged after it is done.
func surviving(log []transaction, survivors verify.Set, steps bool) (sure, unmarked []transaction, whole bool) {
	left := survivors.Count()
	for _, t := range log {
		switch {
		case left > 0 && !t.marked():
			sure = append(sure, t)
		case left > 0 && survivors.Has(t.Attempt):
			sure, left = append(sure, t), left-1
		case left > 0:
		case !t.marked() && len(unmarked) < maxUnmarked:
			unmarked = append(unmarked, t)
		case !t.marked() || !steps || t.Attempt.Writer == verify.SideWriter:
			return sure, unmarked, true
		}
	}
	return sure, unmarked, left == 0
}

func (r *Reference) contentAfter(ctx context.Context, wanted []transaction) (tables []verify.TableContent, err error) {
	var key uint64
	for _, t := range wanted {
		key += t.id
	}
	if tables, ok := r.known[key]; ok {
		return tables, nil
	} else if len(r.failures) == maxFailures {
		return nil, r.failures[0]
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.limit)
	defer cancel()
	if err = r.moveTo(ctx, wanted); err == nil {
		if tables, err = r.applier.content(ctx); err != nil {
			r.applier.stop()
		}
	}
	if err != nil {
		r.failures = append(r.failures, err)
		return nil, err
	}
	r.known[key], r.failures = tables, nil
	return tables, nil
}

func (r *Reference) moveTo(ctx context.Context, wanted []transaction) (err error) {
	if r.base == nil {
		if r.base, err = r.recording.Base(ctx); err != nil {
			return err
		}
	}
	if r.applier == nil {
		worker, err := NewWorker(r.parent, r.config)
		if err != nil {
			return err
		}
		r.applier = &applier{Worker: worker}
	}
	rest, reachable := r.applier.remaining(wanted)
	if !reachable {
		if err := r.applier.start(ctx, r.base); err != nil {
			return err
		}
		rest = wanted
	}
	return r.applier.apply(ctx, rest)
}

// KeepRows is Compare with the recovered server still running. It adds the rows that differ to the folder.
func (r *Reference) KeepRows(ctx context.Context, dir string, recovered *verify.Recovered, db *sql.DB) error {
	differences, closest, err := r.compare(ctx, dir, recovered)
	differences = slices.DeleteFunc(differences, func(d verify.ContentDifference) bool { return !d.OfRows })
	if err != nil || len(differences) == 0 {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.moveTo(ctx, closest); err != nil {
		return fmt.Errorf("find the rows that differ: %w", err)
	}
	rows, err := workload.ReadRows(dir)
	const mostTables = 10
	for _, d := range differences[:min(len(differences), mostTables)] {
		if err != nil {
			break
		}
		var more []workload.Row
		more, err = workload.DifferingRows(ctx, db, r.applier.db, r.config.Root.Server, d.Table)
		rows = append(rows, more...)
	}
	return cmp.Or(err, workload.SaveRows(dir, rows))
}

// KeepRowsOf is KeepRows for a state whose server is gone. It recovers the state again if any rows differ.
func (r *Reference) KeepRowsOf(ctx context.Context, dir string, recovered *verify.Recovered, state Volumes) error {
	differences, _, err := r.compare(ctx, dir, recovered)
	if err != nil || !slices.ContainsFunc(differences, func(d verify.ContentDifference) bool { return d.OfRows }) {
		return err
	}
	worker, err := NewWorker(r.parent, r.config)
	if err != nil {
		return err
	}
	defer worker.Close()
	again := &applier{Worker: worker}
	defer again.stop()
	if err := again.start(ctx, state); err != nil {
		return fmt.Errorf("recover the state again, for the rows that differ: %w", err)
	}
	return r.KeepRows(ctx, dir, recovered, again.db)
}
