// Package known is the one table of faults that servers have at their safest
// settings, which docs/server-faults.md traces. It tells such a fault from a
// fault of the settings, and changes no verdict. It reads only what a run stores.
package known

import (
	"slices"

	"powercut/lab/internal/store"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// Fault is a known fault of a server.
type Fault struct {
	ID string `json:"id"`
	// Summary is a clause that says what the server does wrong.
	Summary string `json:"summary"`
	// Avoid says what keeps a setup from meeting it, if anything is known to.
	Avoid string `json:"avoid,omitempty"`

	// open reports whether a setup has the versions, the settings, the workload
	// and the disk that the fault needs. Weaker settings never close it.
	open func(Setup) bool
	// ofPages marks a fault that leaves wrong data pages. No setting of when the
	// logs are flushed can do that.
	ofPages bool
	// findings are those that it can give, or nil for any.
	findings []string
	// caused is the test of its cause.
	caused func(Case, verify.Finding) bool
}

func (f Fault) String() string {
	if f.Avoid != "" {
		return f.Summary + "; " + f.Avoid + " avoids it"
	}
	return f.Summary
}

// Finding is the one that the fault most often gives.
func (f Fault) Finding() string {
	if f.findings == nil {
		return verify.NoRecovery
	}
	return f.findings[0]
}

// Case is the evidence of one cut.
type Case struct {
	Result    verify.Result
	Recovered verify.Recovered
	Signs     *store.Signs
	// Mended is the judgement of Signs.Mended, if there is one.
	Mended *verify.Result
	// Ledger is what the clients had sent and been told by the time of the cut.
	Ledger []verify.Entry

	// steps are those of a workload of blocks.
	steps   []sqlfile.Block
	writers int
	// mendedCauses are the known causes of Mended's findings.
	mendedCauses map[string]string
}

// Faults gives the table.
func Faults() []Fault { return slices.Clone(table) }

// Named gives the fault with an ID. An ID that a later release stored gives a
// fault that has only that.
func Named(id string) Fault {
	if i := slices.IndexFunc(table, func(f Fault) bool { return f.ID == id }); i >= 0 {
		return table[i]
	}
	return Fault{ID: id}
}

// Open reports whether a setup can have the fault, whatever else is wrong with it.
func (f Fault) Open(s Setup) bool { return f.open != nil && s.Settings != nil && f.open(s) }

// Applies reports whether a failure of the setup could be put down to the fault:
// it is open, and the setup has nothing unsafe that could fail in the same way.
func (f Fault) Applies(s Setup) bool { return f.suspected(s, verify.NoRecovery) }

func (f Fault) suspected(s Setup, finding string) bool {
	return f.Open(s) && s.sound(f.ofPages && showsWrongPages(finding))
}

func (f Fault) mayGive(s Setup, finding verify.Finding) bool {
	return f.gives(finding) && f.suspected(s, finding.Name)
}

func (f Fault) gives(finding verify.Finding) bool {
	return f.findings == nil || slices.Contains(f.findings, finding.Name)
}

// Suspect reports whether a known fault may have given one of a cut's findings,
// so that its disks are worth examining.
func Suspect(s Setup, r verify.Result) bool {
	return slices.ContainsFunc(r.Findings, func(finding verify.Finding) bool {
		return slices.ContainsFunc(table, func(f Fault) bool { return f.mayGive(s, finding) })
	})
}

// Causes gives the ID of the fault behind each finding that has a known one. A server that does not start
// can keep a loss from showing, so a cut has no known cause if it has hidden findings: those that only the
// mended state shows, and that neither a known fault nor a weak setting explains.
func Causes(s Setup, c Case) (byFinding map[string]string, hidden []string) {
	if c.Signs == nil {
		return nil, nil
	}
	if c.Mended != nil {
		others := *c.Signs
		others.Mended, others.StaleRedo, others.NewerCopies = nil, nil, 0
		c.mendedCauses = Case{Result: *c.Mended, Recovered: *c.Signs.Mended, Signs: &others, Ledger: c.Ledger}.causes(s)
	}
	if hidden = c.hidden(s); len(hidden) > 0 {
		return nil, hidden
	}
	return c.causes(s), nil
}

func (c Case) causes(s Setup) (byFinding map[string]string) {
	if c.Result.Verdict != verify.Violated {
		return nil
	}
	c.steps, c.writers = s.steps(), s.Trial.Writers
	for _, finding := range c.Result.Findings {
		// A fault that gives the finding in the mended state too is tried first.
		faults := slices.Concat([]Fault{Named(c.mendedCauses[finding.Name])}, table)
		i := slices.IndexFunc(faults, func(f Fault) bool { return f.gave(s, c, finding) })
		if i < 0 {
			continue
		}
		if byFinding == nil {
			byFinding = map[string]string{}
		}
		byFinding[finding.Name] = faults[i].ID
	}
	return byFinding
}

// gave reports whether the fault caused a finding. One that lazily flushed logs could give too counts
// only in a cut where the fault is seen to have left wrong pages.
func (f Fault) gave(s Setup, c Case, finding verify.Finding) bool {
	leftWrongPages := func(other verify.Finding) bool {
		return f.ofPages && showsWrongPages(other.Name) && f.mayGive(s, other) && f.caused(c, other)
	}
	possible := f.mayGive(s, finding) || f.gives(finding) && slices.ContainsFunc(c.Result.Findings, leftWrongPages)
	return possible && f.caused(c, finding)
}

func (c Case) hidden(s Setup) (findings []string) {
	if c.Mended == nil || s.Settings == nil {
		return nil
	}
	for _, f := range c.Mended.Findings {
		// An old source that starts can have an errant transaction at any settings.
		explained := c.mendedCauses[f.Name] != "" || !s.sound(showsWrongPages(f.Name)) ||
			f.Name == verify.ErrantTransaction
		if !explained && !c.Result.Shows(f.Name) {
			findings = append(findings, f.Name)
		}
	}
	return findings
}

// showsWrongPages reports a finding that the lost end of a log cannot give.
func showsWrongPages(finding string) bool {
	return slices.Contains(
		[]verify.Harm{verify.Unusable, verify.WrongData, verify.LostOutOfOrder}, verify.HarmOf(finding))
}

func breaks(finding string) bool { return verify.HarmOf(finding) == verify.Unusable }
