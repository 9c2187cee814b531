package outcome

import (
	"slices"
	"sort"

	"github.com/samber/lo"

	"powercut/lab/internal/outcome/known"
	"powercut/lab/internal/store"
	"powercut/verify"
)

// KnownFault is a known fault of the server that some cuts met.
type KnownFault struct {
	known.Fault
	Findings []string `json:"findings"`
	Cuts     int      `json:"cuts"`
}

// setupOf is a run as the table of known faults needs it.
func setupOf(run *store.Run) known.Setup {
	settings, _ := run.Settings() // without them no fault is known, and the run is in doubt
	return known.Setup{Header: run.Header, Settings: settings}
}

// Suspect reports whether a known fault may be behind a result of the run.
func Suspect(run *store.Run, result verify.Result) bool { return known.Suspect(setupOf(run), result) }

// Suspect is the same for one recording, without reading the settings again.
func (r *Recording) Suspect(result verify.Result) bool { return known.Suspect(r.setup, result) }

// attribute names the known faults behind a cut's findings.
func (r *Recording) attribute(c *Cut, state store.State, recovered verify.Recovered) {
	signs := c.Signs
	// A drive that broke its promise can be the cause of anything.
	if signs == nil || len(c.Findings) == 0 || r.record.BrokenBytes > 0 || r.evidence.Ledger == nil {
		return
	}
	evidence := known.Case{Result: c.Result, Recovered: recovered, Signs: signs, Ledger: r.evidence.Ledger.Entries()}
	if !state.Recut {
		end := sort.Search(len(evidence.Ledger),
			func(i int) bool { return evidence.Ledger[i].Order >= state.Instant.Order })
		evidence.Ledger = evidence.Ledger[:end]
	}
	if signs.Mended != nil {
		evidence.Mended = new(r.Judge(state, *signs.Mended))
	}
	c.Known, c.hidden = known.Causes(r.setup, evidence)
}

// knownFaults adds up the known faults that cuts met, in the table's order.
func knownFaults(cuts []Cut) (met []KnownFault) {
	for _, fault := range known.Faults() {
		k := KnownFault{Fault: fault}
		for _, c := range cuts {
			if own := lo.PickByValues(c.Known, []string{fault.ID}); len(own) > 0 {
				k.Cuts, k.Findings = k.Cuts+1, lo.Union(k.Findings, lo.Keys(own))
			}
		}
		if slices.Sort(k.Findings); k.Cuts > 0 {
			met = append(met, k)
		}
	}
	return met
}

// believedOf gives the cuts that the findings of some runs come from.
func believedOf(runs []*Run) []Cut {
	return lo.FlatMap(runs, func(r *Run, _ int) []Cut { return r.believed })
}

// excusing gives the run as it would be if the findings of some known faults do not count.
func (r *Run) excusing(excused func(known.Fault) bool) *Run {
	if len(r.KnownFaults) == 0 {
		return r
	}
	rest := *r
	cuts := slices.Clone(r.believed)
	for i := range cuts {
		c := &cuts[i]
		if c.Known != nil {
			c.Findings = slices.DeleteFunc(slices.Clone(c.Findings), func(f verify.Finding) bool {
				return c.Known[f.Name] != "" && excused(known.Named(c.Known[f.Name]))
			})
			if c.Reasons = c.Doubts(); len(c.Findings) == 0 {
				c.Verdict, rest.Reasons = verify.Held, appendNew(slices.Clip(rest.Reasons), c.Reasons...)
			}
		}
	}
	rest.Verdict, rest.Findings, rest.Cuts = rest.verdictOf(cuts), totals(cuts), cuts
	rest.Outcome = rest.meet(cuts)
	return &rest
}
