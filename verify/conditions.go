package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Conditions is the lab's proof that a cut could have failed. With the zero
// value no cut holds.
type Conditions struct {
	// SettingsRead is whether the settings were read back from the server,
	// and Mismatches describes each that is not as asked.
	SettingsRead bool     `json:"settings_read"`
	Mismatches   []string `json:"mismatches,omitempty"`
	// Engine is the tables' storage engine, read back before the load.
	Engine string `json:"engine"`
	// FaultHappened is whether the fault is known to have reached the server.
	FaultHappened bool `json:"fault_happened"`
	// Unproven says why the fault may have been another than the one asked for,
	// as when a power command left the drive running. The cut is then
	// inconclusive whatever was found.
	Unproven string `json:"unproven,omitempty"`
	// Onset is when a disk began to fail or fill, on the trace's clock: the
	// time up to which commits must flow. Zero stands for the cut itself.
	Onset time.Duration `json:"onset_ns,omitempty"`
	// BinlogOff is whether the server was asked to keep no binary log.
	BinlogOff bool `json:"binlog_off,omitempty"`
	// Restore and Replica are whether this cut must have that evidence.
	Restore bool `json:"restore,omitempty"`
	Replica bool `json:"replica,omitempty"`
	Replication
	// Blocks names those of a SQL file, as the ledger does. Each must commit.
	Blocks []string `json:"blocks,omitempty"`
	// Readers is how many connections read beside the writers.
	Readers int `json:"readers,omitempty"`
	// Doubts is any other reason why the cut must not count as held.
	Doubts []string `json:"doubts,omitempty"`
}

// mismatched says why the pieces of evidence do not belong together, in which
// case comparing them would only raise false alarms.
func (e *Evidence) mismatched() (reasons []string) {
	digest := func(name string, r *Recovered) {
		if err := checkFormat(r.Format, DigestFormat); err != nil {
			reasons = append(reasons, fmt.Sprintf("the digest of %s cannot be used: %v", name, err))
		} else if r.Workload != e.Workload {
			reasons = append(reasons, fmt.Sprintf("%s was read for workload %v, not %v", name, r.Workload, e.Workload))
		}
	}
	digest("the recovery", &e.Recovered)
	if e.Before != nil {
		digest("the recovery before", e.Before)
	}
	if l := e.Ledger; l != nil && len(l.entries) > 0 && l.cut != e.Cut {
		reasons = append(reasons, fmt.Sprintf("the ledger is of cut %d, not %d", l.cut, e.Cut))
	}
	return reasons
}

// reasons says why the cut cannot count as held.
func (t *trial) reasons(notFlowing []string) []string {
	c := t.Conditions
	var reasons []string
	if !c.SettingsRead {
		reasons = append(reasons, "the settings were not read back from the server")
	}
	for _, m := range c.Mismatches {
		reasons = append(reasons, "a setting is not as asked: "+m)
	}
	for _, engine := range slices.Concat([]string{c.Engine}, t.Recovered.Table.Engines) {
		if !strings.EqualFold(engine, "InnoDB") {
			reasons = append(reasons, fmt.Sprintf("the table's engine is %q, not InnoDB", engine))
			break
		}
	}
	if c.Unproven != "" {
		reasons = slices.Insert(reasons, 0, c.Unproven)
	} else if !c.FaultHappened {
		reasons = append(reasons, "nothing shows that the fault reached the server")
	}
	reasons = slices.Concat(reasons, c.Doubts, notFlowing)
	if b := t.Before; b != nil && (!b.Table.Complete || !c.BinlogOff && !b.Binlog.Complete) {
		reasons = append(reasons, "the recovery before was not read to its end, so what it owes is unknown")
	}
	if t.Recovered.Down != nil {
		return reasons
	}
	return slices.Concat(reasons, t.unreadRecords(), t.unreadCopies())
}

// shortfall says why a record falls short of being fully read and checked.
func (r *Record) shortfall(name string) (reasons []string) {
	for _, why := range r.Unread {
		reasons = append(reasons, name+" was not fully read: "+why)
	}
	if !r.Complete && len(reasons) == 0 {
		reasons = append(reasons, name+" was not read")
	}
	return reasons
}

// implied gives the reasons that only restate a finding: a corrupt table could not be read.
func (t *trial) implied() (reasons []string) {
	add := func(r Record, name string) {
		if _, corrupt := r.Corruption(); corrupt && len(r.Unread) == 0 {
			reasons = append(reasons, r.shortfall(name)...)
		}
	}
	add(t.table, "the table")
	follower := t.recoveredFollower()
	add(follower.Table.Record, t.followerName())
	if both := follower.CaughtUp; both != nil {
		add(both.Replica.Record, t.followerName())
		add(both.Source.Record, "its source")
	}
	return reasons
}

func (t *trial) unreadRecords() []string {
	reasons := t.table.shortfall("the table")
	if t.table.Complete && t.Workload.UserTables {
		for _, why := range t.content.Unread {
			reasons = append(reasons, "your tables were not fully checked: "+why)
		}
		if !t.content.Complete && len(t.content.Unread) == 0 {
			reasons = append(reasons, "your tables were not checked")
		}
	}
	if t.table.Complete && t.Recovered.Table.LogBin == t.Conditions.BinlogOff {
		return append(reasons,
			fmt.Sprintf("the recovered server has log_bin=%t, which is not as asked", t.Recovered.Table.LogBin))
	}
	if !t.Conditions.BinlogOff {
		reasons = append(reasons, t.binlog.shortfall("the binlog")...)
	}
	return reasons
}

func (t *trial) unreadCopies() (reasons []string) {
	switch r := t.Recovered.Restored; {
	case r == nil && t.Conditions.Restore:
		reasons = append(reasons, "a restore was asked for, but there is no evidence of one")
	case r != nil && r.Error == "":
		reasons = r.Table.shortfall("the restored table")
	}
	return append(reasons, t.unreadReplica()...)
}

// The entries of NotChecked for a part of the evidence that was not examined at all.
const (
	skippedUnlogged  = "binlog (the promoted replica does not log what it applies)"
	skippedBinlog    = "binlog (it is off)"
	skippedGTIDs     = "GTIDs (they are off)"
	skippedRestore   = "restore"
	skippedReplica   = "replica"
	skippedOldSource = "the old source (--rejoin brings it back)"
)

// hiddenBy gives the findings that cannot show without each of those parts.
var hiddenBy = map[string][]string{
	skippedUnlogged:  {MissingFromBinlog, MissingFromTable, BinlogDamaged, GTIDMismatch},
	skippedBinlog:    {MissingFromBinlog, MissingFromTable, BinlogDamaged, GTIDMismatch},
	skippedGTIDs:     {GTIDMismatch},
	skippedRestore:   {RestoreDiffers},
	skippedReplica:   {ReplicaAhead, ReplicaStuck, ReplicaDiffers, ErrantTransaction},
	skippedOldSource: {ErrantTransaction},
}

// Skipped reports whether a finding was not looked for, and gives the entry of NotChecked that says why.
func (r Result) Skipped(finding string) (what string, skipped bool) {
	for _, what := range r.NotChecked {
		if slices.Contains(hiddenBy[what], finding) {
			return what, true
		}
	}
	return "", false
}

// notChecked names what the verdict does not speak for.
func (t *trial) notChecked() (what []string) {
	r := &t.Recovered
	if r.Down != nil {
		return []string{"table and binlog (no recovery)"}
	}
	if t.Conditions.Unlogged {
		what = append(what, skippedUnlogged)
	} else if t.Conditions.BinlogOff {
		what = append(what, skippedBinlog)
	} else if r.GTID == nil && t.table.Complete && t.binlog.Complete {
		what = append(what, skippedGTIDs)
	}
	if r.Content != nil && r.Content.NotCompared != "" {
		what = append(what, r.Content.NotCompared)
	}
	if r.LogsLeftOut && !t.Conditions.BinlogOff {
		what = append(what, "the lab's digest of the binlog (the logs hold your rows, and were left out)")
	}
	if r.Restored == nil {
		what = append(what, skippedRestore)
	}
	if t.Conditions.Failover && !t.Conditions.Rejoin {
		what = append(what, skippedOldSource)
	} else if r.Replica == nil {
		what = append(what, skippedReplica)
	}
	if t.Ledger != nil {
		what = append(what, t.Workload.oracle().notReached(t)...)
	}
	return what
}
