package outcome

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"powercut/guest"
	"powercut/lab/disk/files"
	"powercut/lab/internal/replay/analysis"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// Explanation says why a cut failed.
type Explanation struct {
	Format int    `json:"format"`
	RunDir string `json:"run_dir"`
	Cut    Cut    `json:"cut"`
	// Commits are the oldest of each kind of loss.
	Commits []Commit `json:"commits"`
	// Shrunk is set for a torn state that broke the server or its files.
	Shrunk *analysis.Shrunk `json:"shrunk,omitempty"`
	Notes  []string         `json:"notes,omitempty"`
	// Rows are those of the user's that are wrong. They hold the user's data, so only `explain` adds them.
	Rows []workload.Row `json:"rows,omitempty"`
	// Exported are the raw images that were written.
	Exported []string `json:"exported,omitempty"`
}

// Commit is the way of one commit towards the disk.
type Commit struct {
	Finding string         `json:"finding"`
	Attempt verify.Attempt `json:"attempt"`
	// Layer is the one at fault, and Why says so in a sentence.
	Layer analysis.Layer `json:"layer"`
	Why   string         `json:"why"`
	analysis.Explanation
}

// Explain begins the explanation of a cut with its judgement.
func Explain(run *store.Run, id StateID) (*Explanation, error) {
	cut, err := OfCut(run, id)
	if err != nil {
		return nil, err
	}
	return &Explanation{Format: format, RunDir: run.Dir, Cut: cut, Commits: []Commit{}}, nil
}

// NoteSigns names the known faults behind the cut, and says what its disks showed
// of their causes.
func (e *Explanation) NoteSigns(server guest.Server) {
	s := e.Cut.Signs
	if s == nil {
		return
	}
	note := func(format string, args ...any) { e.Notes = append(e.Notes, fmt.Sprintf(format, args...)) }
	if text := knownSentences(knownFaults([]Cut{e.Cut})); text != "" {
		note("%s", strings.TrimSpace(text))
		if s.Mended != nil && s.Mendable() {
			note("With only the sectors behind that fault written, and every other loss kept, " +
				"the same state does not show it.")
		}
	}
	if len(e.Cut.hidden) > 0 {
		note("This is not counted as a known fault of the server. With that fault's cause repaired, "+
			"the same state shows %s.", strings.Join(e.Cut.hidden, ", "))
	}
	if r := s.StaleRedo; r != nil {
		note("The redo log has a stale tail: from LSN %d (byte %d of %s), %d mini-transactions repeat those from "+
			"LSN %d. The server wrote out old content of its log buffer, and recovery applied it again. "+
			"The server is at fault.", r.LSN, r.Offset, r.File, r.Records, r.From)
	}
	// The loss of a commit that had its OK is that of a flush, not this fault.
	f, unlogged := e.Cut.Finding(verify.MissingFromBinlog)
	acked := slices.ContainsFunc(f.Examples, func(x verify.Example) bool { return x.Acked != nil })
	if z := s.ZeroedCommit; z != nil && !acked && (unlogged || e.Cut.Shows(verify.GTIDMismatch)) {
		setting := lo.Ternary(server.Flavor == guest.MariaDB, "master_verify_checksum", "source_verify_checksum")
		note("The binlog has a zeroed commit: the event at byte %d of %s has its length, but its last bytes never "+
			"reached the disk. Unless %s is ON, recovery takes it for whole, "+
			"and leaves a log that fails its checksum.", z.Offset, z.File, setting)
	}
}

// AddCommit adds a commit's way, and names the layer at fault.
func (e *Explanation) AddCommit(finding string, attempt verify.Attempt, way analysis.Explanation) {
	layers := map[files.Kind]analysis.Layer{}
	for _, fate := range way.Fates {
		layers[fate.Log] = fate.Layer
	}
	lost := func(log files.Kind) bool { return blame[layers[log]] != "" }
	c := Commit{Finding: finding, Attempt: attempt, Layer: analysis.Durable, Explanation: way}
	switch {
	case finding != verify.MissingFromBinlog && lost(files.Redo):
		c.Layer, c.Why = layers[files.Redo], "Its redo record "+blame[layers[files.Redo]]
	case lost(files.Binlog):
		c.Layer, c.Why = layers[files.Binlog], "Its binlog event "+blame[layers[files.Binlog]]
		if finding == verify.AckedLost {
			c.Why += " The redo log had the transaction only as prepared, " +
				"and recovery rolls back a prepared transaction that the binlog lacks."
		}
	case finding != verify.MissingFromBinlog && layers[files.Redo] == analysis.Durable:
		c.Why = "Its row was durable in the redo log. " +
			"Either the record that commits it was not, or recovery did not use it."
	default:
		c.Why = "The trace shows no write of it that was lost, so look at the server's recovery."
	}
	e.Commits = append(e.Commits, c)
}

// AddFailedOver adds the way of a commit that the promoted replica lacks.
func (e *Explanation) AddFailedOver(
	h *store.Header, finding string, x verify.Example, delivered bool, way analysis.Explanation,
) {
	c := Commit{Finding: finding, Attempt: x.Attempt, Layer: analysis.NotDelivered, Explanation: way}
	const undelivered = "The link had not delivered it, so it is in no relay log. "
	switch {
	case !delivered && h.Config.SemiSync == nil:
		c.Why = undelivered + "Replication is asynchronous, and no commit waits for the replica."
	case !delivered && x.Acked == nil:
		c.Why = undelivered + "The source let a reader see it while it waited for the replica, as AFTER_COMMIT does."
	case !delivered:
		c.Why = undelivered + "The source had stopped waiting for the replica, and told no client."
	case len(way.Fates) == 0:
		c.Layer, c.Why = analysis.Durable, "The replica had received it and did not lose power, so look at its applier."
	case blame[way.Fates[0].Layer] != "":
		c.Layer = way.Fates[0].Layer
		c.Why = "The replica had received it, and had not yet made its own commit durable. Its relay log event " +
			blame[c.Layer]
	default:
		c.Layer = analysis.Durable
		c.Why = "It was durable in the relay log, and the replica had not yet made its own commit durable. " +
			"A restart discards the relay log under relay_log_recovery, and on MariaDB with GTIDs."
	}
	e.Commits = append(e.Commits, c)
}

// blame has the layers at which a write can be lost.
var blame = map[analysis.Layer]string{
	analysis.NeverLeft: "never left the guest: the server did not sync it, so the server's settings are at fault.",
	analysis.NotFlushed: "was written to the disk but not flushed: " +
		"the server or the file system did not ask for a flush in time.",
	analysis.DiskLost: "was flushed, and the disk lost it: the disk is at fault.",
}

// FailsAlike reports whether a result has one of the original's findings,
// apart from losses. A server that is broken is broken either way.
func FailsAlike(original, result verify.Result) bool {
	if original.Has(verify.Unusable) {
		return result.Has(verify.Unusable)
	}
	return slices.ContainsFunc(original.Findings, func(f verify.Finding) bool {
		return !verify.IsLostCommit(f.Name) && result.Shows(f.Name)
	})
}
