package verify

import (
	"cmp"
	"math"
	"slices"
)

// Evidence is all that is known about one cut.
type Evidence struct {
	Workload Workload
	// Cut is the number that the load's attempts carry. A replayed cut has
	// that of the live cut whose recording it comes from.
	Cut int
	// Ledger is that of the load, or nil if it could not be read.
	Ledger *Ledger
	// Instant is the cut; for a live cut, the freeze.
	Instant Instant
	// Live is true if every OK in the ledger is owed. Otherwise the cut is
	// replayed, and only the entries before the Instant happened.
	Live bool
	// Before is what the recovery that the load started from showed, all of
	// which is owed. It is nil for a load that started from the base.
	Before     *Recovered
	Recovered  Recovered
	Conditions Conditions
}

// Judge gives the verdict on a cut. It changes nothing that it is given.
func Judge(e Evidence) Result {
	r := Result{Findings: []Finding{}}
	if r.Reasons = e.mismatched(); len(r.Reasons) > 0 {
		r.Causes.Other = true
		return r
	}
	if e.Conditions.Unlogged {
		e.Recovered.Binlog, e.Recovered.GTID = Binlog{}, nil
		e.Recovered.Table.LogBin, e.Conditions.BinlogOff = false, true
	}
	t := newTrial(e)
	t.count(&r)
	r.Lost, r.Promotion = t.lost(), t.promotionLoss()
	for _, row := range findings {
		var c findingBuilder
		row.check(t, &c)
		if len(c.details) > 0 {
			r.Findings = append(r.Findings, t.finding(row.name, &c))
		}
	}
	notFlowing, causes := t.flow()
	r.Reasons, r.NotChecked = t.reasons(notFlowing), t.notChecked()
	causes.Other = causes.Other || len(r.Reasons) > len(notFlowing)
	r.Causes = causes
	r.Implied = t.implied()
	switch {
	case e.Conditions.Unproven != "", e.Recovered.Promotion != nil && e.Recovered.Promotion.Unsure != "":
	case len(r.Findings) > 0:
		r.Verdict = Violated
	case len(r.Reasons) == 0:
		r.Verdict = Held
	}
	return r
}

// trial is the evidence, as the sets that the checkers compare.
type trial struct {
	Evidence
	// horizon is the Order before which ledger entries count.
	horizon                        int64
	sent, acked, refused, prepared Set
	table, binlog, content         Record
	// read is what readers had seen.
	read Set
	// shown is what the last recovery showed in the table, and shownLogged
	// what it showed in logs that were still there. Prepared attempts count,
	// since the set-up of this load committed them.
	shown, shownLogged Set
	// vanished is the logs that are gone though no purge was sent.
	vanished []string
}

func newTrial(e Evidence) *trial {
	t := &trial{
		Evidence: e, horizon: e.Instant.Order, table: e.Recovered.Table.Record, binlog: e.Recovered.Binlog.Record,
	}
	if e.Live {
		t.horizon = math.MaxInt64
	}
	if l := e.Ledger; l != nil {
		answered := l.answeredBefore(t.horizon)
		t.sent, t.prepared = l.sentBefore(t.horizon), l.preparedBefore(t.horizon)
		t.acked, t.refused = l.acked.intersect(answered), l.refused.intersect(answered)
		t.read = l.readBefore(t.horizon)
		t.matchPurges()
	}
	if c := e.Recovered.Content; c != nil {
		t.content = c.Record
	}
	if b := e.Before; b != nil {
		t.shown = b.Table.present()
		var purged []Set
		for _, log := range b.Binlog.Purged {
			purged = append(purged, log.Attempts)
		}
		t.shownLogged = b.Binlog.present().minus(union(purged...))
	}
	return t
}

// matchPurges holds the logs that are gone against the purges that were sent.
// The copy of a log stands in for it only after a purge, and a purged log
// without a copy leaves the binlog unknown.
func (t *trial) matchPurges() {
	var gone []Set
	copied := map[string]bool{}
	for _, log := range t.Recovered.Binlog.Purged {
		copied[log.Name] = true
		earlier := t.Before != nil && CompareLogNames(log.Name, t.Before.Binlog.Oldest) < 0
		if !earlier && !t.Ledger.purgedBefore(t.horizon, log.Name) && len(log.Attempts) > 0 {
			t.vanished = append(t.vanished, log.Name)
			gone = append(gone, log.Attempts)
		}
	}
	t.binlog.Whole = t.binlog.Whole.minus(union(gone...))
	t.binlog.Unread = slices.Clip(t.binlog.Unread)
	for _, name := range t.Ledger.purged {
		if !copied[name] && t.Ledger.purgedBefore(t.horizon, name) &&
			CompareLogNames(name, t.Recovered.Binlog.Oldest) < 0 {
			t.binlog.unread("%s was purged, and %s/ has no copy of it", name, PurgedDir)
		}
	}
}

func (t *trial) count(r *Result) {
	r.Acked, r.Refused = t.acked.Count(), t.refused.Count()
	r.InDoubt = t.sent.Count() - r.Acked - r.Refused
	r.InTable, r.InBinlog = t.table.Whole.of(t.Cut).Count(), t.binlog.Whole.of(t.Cut).Count()
	r.Prepared = t.table.Prepared.of(t.Cut).Count()
	r.Read = t.read.Count()
	r.LastAcked = t.latest(t.acked)
	if last := t.Recovered.Binlog.Last; last != nil && t.binlog.committed().Has(last.Attempt) {
		r.LastInBinlog = new(*last)
	}
	// A table keeps no order of commits. The binlog does, as far as it goes,
	// and beyond that the ledger is the best guide.
	unlogged := t.table.Whole.minus(t.binlog.Whole).of(t.Cut)
	switch {
	case len(unlogged) > 0:
		r.LastInTable = t.latest(unlogged)
	case r.LastInBinlog != nil && t.table.Whole.Has(r.LastInBinlog.Attempt):
		r.LastInTable = new(r.LastInBinlog.Attempt)
	default:
		r.LastInTable = t.latest(t.table.Whole)
	}
}

// example places an attempt in the trace.
func (t *trial) example(a Attempt) Example {
	x := Example{Attempt: a}
	if t.sent.Has(a) {
		f := t.Ledger.fate(a)
		x.Sent = &Instant{f.sent.Order, f.sent.At}
		if t.acked.Has(a) {
			x.Acked = &Instant{f.answer.Order, f.answer.At}
		}
	}
	return x
}

// compare orders attempts by cut and then by their OK. Those without one come
// last, in the order of sending.
func (x Example) compare(y Example) int {
	never := &Instant{Order: math.MaxInt64}
	return cmp.Or(
		cmp.Compare(x.Cut, y.Cut),
		cmp.Compare(cmp.Or(x.Acked, never).Order, cmp.Or(y.Acked, never).Order),
		cmp.Compare(cmp.Or(x.Sent, never).Order, cmp.Or(y.Sent, never).Order),
		x.Attempt.compare(y.Attempt))
}

func (t *trial) latest(s Set) *Attempt {
	if len(s) == 0 {
		return nil
	}
	last := t.example(s[0].last())
	for _, r := range s[1:] {
		if x := t.example(r.last()); x.compare(last) > 0 {
			last = x
		}
	}
	return &last.Attempt
}
