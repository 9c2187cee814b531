package torture

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/prose"
	"powercut/lab/internal/store"
	"powercut/verify"
)

// losesCommits reports whether a cut of the kind has lost a commit.
func losesCommits(run *outcome.Run, kind string) bool {
	return slices.ContainsFunc(smallestFirst(run), func(c outcome.Cut) bool {
		return c.Kind == kind && c.Verdict == verify.Violated && c.Has(verify.LostCommit)
	})
}

// allowed reports whether a trial's own expectation covers a finding. The built-in
// control may show only what a lost tail of a log causes.
func (r Record) allowed(e plan.Expectation, f verify.Finding) bool {
	if r.BuiltIn {
		return verify.HarmOf(f.Name).OfLostTail()
	}
	return outcome.Excuses(e, f)
}

// judge fills a record from a trial's result. settings are all that its server
// had, and explain gives the lines of a cut's explanation.
func (r Record) judge(
	run *outcome.Run, settings map[string]string, rules []store.AcceptRule, explain func(cut string) []string,
) Record {
	r.Version, r.Verdict, r.Sentence = run.Server.String(), run.Verdict, prose.Clip(run.Sentence, maxTextBytes)
	r.Live, r.Replayed, r.Failures, r.Rules = run.Sums.Live.Judged, run.Sums.States.Judged, nil, nil
	for i, rule := range rules {
		if covers(rule, run, settings) {
			r.Rules = append(r.Rules, i+1)
		}
	}
	var durability []string
	for _, s := range run.Durability {
		durability = append(durability, s.Name+"="+s.Value)
	}
	r.Seed, r.OptionFile, r.Settings = run.Seed, run.Header.Trial.OptionFile, strings.Join(durability, " ")
	r.Caveats, r.NotChecked, r.Signatures = run.Untested, run.NotChecked, run.Judged()
	signed := func(finding string) store.Signature {
		return store.Signature{Finding: finding, Server: r.Version, Settings: r.Settings, Cache: run.Cache}
	}
	e, _ := run.Header.Trial.Expectation() // the trial was checked when the run was opened
	doubts := slices.Clone(run.Reasons)
	for _, c := range smallestFirst(run) {
		if !r.Control {
			doubts = append(doubts, c.Doubts()...)
		}
		for _, f := range c.Findings {
			if c.Verdict != verify.Violated || r.allowed(e, f) { // an unproven cut shows nothing
				continue
			}
			failure := store.TrialFailure{
				Signature: signed(f.Name), Cut: c.ID, Known: c.Known[f.Name],
				Detail: prose.Clip(strings.Join(append([]string{f.Detail}, f.Log...), "\n"), maxTextBytes),
			}
			explanation := func() []string { return explain(c.ID) }
			failure.Rule, _ = lo.Find(r.Rules, func(n int) bool { return matches(rules[n-1], f, explanation) })
			r.add(failure)
		}
	}
	shown := run.Reproduced()
	if r.BuiltIn {
		shown = losesCommits(run, outcome.Live) && (r.Replayed == 0 || losesCommits(run, outcome.Replayed))
	}
	fail := func(how, detail string) {
		r.Outcome = how
		r.add(store.TrialFailure{Signature: signed(how), Detail: detail})
	}
	switch {
	case !r.allAccepted():
		r.Outcome = Unexpected
	case run.ExitCode == outcome.ExitInconclusive || (len(doubts) > 0 && (!r.Control || !shown)):
		fail(Inconclusive, prose.Clip(cmp.Or(append(doubts, run.Expectation, run.Sentence)...), maxLineBytes))
	case r.Control && !shown:
		fail(ControlHeld, "The control did not fail as it must, so the lab may be unable to see a failure. "+r.Sentence)
	default:
		r.Outcome = Passed
	}
	return r
}

// smallestFirst gives the cuts that are believed: those with raw evidence
// first, and among them those with the shortest history.
func smallestFirst(run *outcome.Run) []outcome.Cut {
	cuts := slices.DeleteFunc(slices.Clone(run.Cuts),
		func(c outcome.Cut) bool { return c.Kind == outcome.Replayed && run.Sums.Disagreements > 0 })
	slices.SortStableFunc(cuts, func(a, b outcome.Cut) int {
		return cmp.Or(trueFirst(a.FullEvidence, b.FullEvidence), cmp.Compare(a.Acked, b.Acked))
	})
	return cuts
}

func trueFirst(a, b bool) int { return lo.Ternary(a, 0, 1) - lo.Ternary(b, 0, 1) }
