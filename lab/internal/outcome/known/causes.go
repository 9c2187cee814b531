package known

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// mends reports whether the finding goes once the suspected sectors are written:
// the server then starts, all of its records can be read, and they do not show it.
// A server that was unusable is also mended if only other known faults keep it so.
func (c Case) mends(f verify.Finding) bool {
	if breaks(f.Name) && c.Mended != nil && c.Mended.Has(verify.Unusable) {
		return !slices.ContainsFunc(c.Mended.Findings,
			func(g verify.Finding) bool { return breaks(g.Name) && c.mendedCauses[g.Name] == "" })
	}
	m := c.Signs.Mended
	if m == nil || c.Mended == nil || !checked(m.Table.Record) || m.Table.LogBin && !checked(m.Binlog.Record) ||
		m.Workload.UserTables && (m.Content == nil || !checked(m.Content.Record)) {
		return false
	}
	if _, skipped := c.Mended.Skipped(f.Name); skipped {
		return false
	}
	if m.Format < 1 || m.Format > verify.DigestFormat || m.Workload != c.Recovered.Workload {
		return false // such a digest is not judged, and so has no findings
	}
	return !slices.ContainsFunc(c.Mended.Findings,
		func(g verify.Finding) bool { return g.Name == f.Name || breaks(g.Name) })
}

func checked(r verify.Record) bool { return r.Complete && len(r.Unread) == 0 }

// onlyUnlogged gives the attempt that the binary log lacks, if it lacks just one
// and that had no answer. The loss of one that had its OK is that of a flush.
func (c Case) onlyUnlogged() (verify.Attempt, bool) {
	f, _ := c.Result.Finding(verify.MissingFromBinlog)
	if f.Size() != 1 || len(f.Examples) != 1 || f.Examples[0].Sent == nil || f.Examples[0].Acked != nil {
		return verify.Attempt{}, false
	}
	return f.Examples[0].Attempt, true
}

// onlyUnansweredPrepares reports whether all of a finding is attempts that the
// binary log has as prepared, and whose clients had not been told so.
func (c Case) onlyUnansweredPrepares(f verify.Finding) bool {
	if f.Earlier > 0 {
		return false
	}
	last := map[int]verify.Entry{}
	for _, e := range c.Ledger {
		if e.Event != verify.InDoubt && e.Event != verify.Seen {
			last[e.Attempt.Writer] = e
		}
	}
	// A finding lists only its first ranges, so the attempts are counted afresh.
	var unanswered []verify.Attempt
	for _, e := range last {
		a, table := e.Attempt, c.Recovered.Table
		if e.Event == verify.Sent && c.Recovered.Binlog.Prepared.Has(a) && !table.Prepared.Has(a) &&
			!table.Whole.Has(a) {
			unanswered = append(unanswered, a)
		}
	}
	return len(unanswered) == f.Count && !slices.ContainsFunc(f.Ranges, func(r verify.Range) bool {
		return r.First != r.Last ||
			!slices.Contains(unanswered, verify.Attempt{Cut: r.Cut, Writer: r.Writer, Seq: r.First})
	})
}

// purged reports whether a purge of binary logs had been sent.
func (c Case) purged() bool {
	return slices.ContainsFunc(c.Ledger, func(e verify.Entry) bool { return e.Event == verify.Purge })
}

// fitsUnlistedLogs reports whether a purge that took the newest log out of the index can have given a finding.
func (c Case) fitsUnlistedLogs(f verify.Finding) bool {
	lost := f.Name == verify.AckedLost || f.Name == verify.ReadLost
	return c.purged() && (!lost || onePerWriter(f, c.writers))
}

// onePerWriter reports whether a finding has at most one attempt of each writer, and none of an earlier cut.
// No more can be only prepared in the redo log.
func onePerWriter(f verify.Finding, writers int) bool {
	return f.Earlier == 0 && f.Count <= writers && !slices.ContainsFunc(f.Ranges, func(r verify.Range) bool {
		return r.First != r.Last
	})
}

// pending gives the statements of the step that had been sent and not answered.
func (c Case) pending() []statement {
	e, _, _ := lo.FindLastIndexOf(c.Ledger, func(e verify.Entry) bool {
		return e.Attempt.Writer == verify.SideWriter && e.Event != verify.InDoubt && e.Event != verify.Seen
	})
	if e.Event != verify.Sent {
		return nil
	}
	return c.statementsOf(e)
}

// sinceFolderSync gives the statements from the last answered one that wrote a new .frm file. The sync of
// that file is the last that must have made the folder's earlier changes durable.
func (c Case) sinceFolderSync() (statements []statement) {
	answered := false
	for _, e := range slices.Backward(c.Ledger) {
		if e.Attempt.Writer != verify.SideWriter {
			continue
		}
		if answered = answered || e.Event == verify.Acked; e.Event != verify.Sent {
			continue
		}
		ofStep := c.statementsOf(e)
		statements = append(statements, ofStep...)
		if answered && anyNames(ofStep, []verify.Verb{verify.Create, verify.Alter}, "") {
			break
		}
	}
	return statements
}

// statement has a text that names its tables.
type statement struct {
	verb verify.Verb
	text string
}

// statementsOf gives those of the step that an entry sent.
func (c Case) statementsOf(e verify.Entry) (statements []statement) {
	if c.steps == nil {
		step := e.Attempt.Step()
		return []statement{{step.Verb, step.Table + " " + step.To}}
	}
	step, _ := lo.Find(c.steps, func(b sqlfile.Block) bool { return b.String() == e.Detail })
	for _, s := range step.Statements {
		statements = append(statements, statement{verify.Verb(s.Verb()), s.Text})
	}
	return statements
}

// renamers are the statements that can give a table's file another name.
var renamers = []verify.Verb{verify.Truncate, verify.Alter, verify.Rename, "OPTIMIZE"}

// anyNames reports whether a statement has one of the verbs and, unless that is empty, names the table.
func anyNames(statements []statement, verbs []verify.Verb, table string) bool {
	names := regexp.MustCompile(`(?i)(^|[^\w$])` + regexp.QuoteMeta(table) + `($|[^\w$])`)
	return slices.ContainsFunc(statements, func(s statement) bool {
		return slices.Contains(verbs, s.verb) && (table == "" || names.MatchString(s.text))
	})
}

// lostTableOf reports whether all of a finding is one error, about a table of a statement with one of the verbs.
// The error's first group is the table.
func lostTableOf(statements []statement, verbs []verify.Verb, f verify.Finding, message *regexp.Regexp) bool {
	m := message.FindStringSubmatch(f.Detail)
	return m != nil && f.Size() == 1 && anyNames(statements, verbs, m[1])
}

// stoppedAt reports whether just one server is down, with a message in its log. If a source and its
// replica both are, the finding quotes only one log.
func stoppedAt(f verify.Finding, message *regexp.Regexp) bool {
	return f.Size() == 1 && message.MatchString(strings.Join(f.Log, "\n"))
}

// unloggedStatement is the cause of a statement with the verb that took effect, had no answer, and is all
// that the binary log lacks. Its effect is how a finding describes the table, which is the first group.
func unloggedStatement(verb verify.Verb, effect *regexp.Regexp) func(Case, verify.Finding) bool {
	return func(c Case, f verify.Finding) bool {
		pending, verbs := c.pending(), []verify.Verb{verb}
		// The reference cannot apply a statement that the cut kept from ever being logged.
		if f.Name == verify.WrongContent {
			return lostTableOf(pending, verbs, f, effect)
		}
		if c.steps == nil {
			a, one := c.onlyUnlogged()
			return f.Size() == 1 && one && a.Writer == verify.SideWriter && a.Step().Verb == verb
		}
		// A step's statements are no attempts, so only the table tells which is meant. A TRUNCATE is always
		// of a table, and needs no such evidence if it is alone.
		missing, _ := c.Result.Finding(verify.MissingFromBinlog)
		alone := len(pending) == 1 && pending[0].verb == verb && verb == verify.Truncate
		return f.Size() == 1 && missing.Size() == 1 && len(missing.Examples) == 0 &&
			(alone || lostTableOf(pending, verbs, missing, effect))
	}
}
