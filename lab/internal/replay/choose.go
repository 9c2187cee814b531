package replay

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"powercut/lab/disk"
	"powercut/lab/disk/files"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/replay/analysis"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// chooseAndProcess takes a share of the recording's states through the pipeline. The last of them
// are chosen once the others are judged, so that they can be the neighbours of failures.
func (p *pipeline) chooseAndProcess(ctx context.Context, stored []store.State, share int) error {
	// A seed always gives the same states, whatever is stored.
	history := analysis.History{Elsewhere: p.judgedElsewhere}
	for _, s := range stored {
		if s.Recut == p.trace.recut && p.request.Seed == nil {
			history.Judged = append(history.Judged, pointOf(s))
		}
	}
	all, wanted := p.request.States == plan.AllStates, share+len(history.Judged)
	if all {
		wanted = 0
	}
	seed := seedOf(p.record.Seed, p.trace.cut)
	scan, err := p.recording.Scan(p.spec.Header.Model(), p.lister.clues(ctx, p.judge), seed, wanted)
	if err != nil {
		return err
	}
	p.noteSignatures(p.trace, scan.Signatures())
	if all {
		points := scan.All()
		p.record.Exhaustive = p.record.Exhaustive && scan.Exhaustive
		p.wanted += len(points)
		return p.process(ctx, points, stored)
	}
	choice := scan.Choose(share, seed, history)
	first := choice.First()
	if err := p.process(ctx, first, stored); err != nil {
		return err
	}
	var failures []analysis.Failure
	if len(first) < share {
		if failures, err = p.failuresAmong(slices.Concat(history.Judged, first)); err != nil {
			return err
		}
	}
	rest := choice.Rest(failures)
	for _, point := range slices.Concat(first, rest) {
		p.taken[point.Signature]++
	}
	return p.process(ctx, rest, stored)
}

// noteSignatures stores those of all recordings, each counted once however many rounds scan it.
func (b *batch) noteSignatures(t traceID, signatures map[string]int) {
	b.seen[t], b.record.Signatures = signatures, map[string]int{}
	for _, ofTrace := range b.seen {
		for signature, states := range ofTrace {
			b.record.Signatures[signature] += states
		}
	}
}

func seedOf(batchSeed int64, cut int) uint64 {
	return rand.NewPCG(uint64(batchSeed), uint64(cut)).Uint64()
}

func pointOf(s store.State) analysis.Point {
	return analysis.Point{Order: s.Instant.Order, Seed: s.Seed, Signature: s.Signature}
}

// judgedElsewhere counts a signature's states on earlier nights, and in the batch's other recordings.
func (b *batch) judgedElsewhere(signature string) int {
	server := b.spec.Header.Server
	return b.taken[signature] +
		b.spec.Trial.JudgedBefore[store.SignatureID(string(server.Flavor), server.Version, signature)]
}

// failuresAmong gives those of some stored states that did not hold.
func (p *pipeline) failuresAmong(points []analysis.Point) (failures []analysis.Failure, err error) {
	states, err := p.dir.States()
	if err != nil {
		return nil, err
	}
	recoveries, err := p.dir.Recoveries()
	if err != nil {
		return nil, err
	}
	among, recovered := map[analysis.Point]bool{}, map[int]verify.Recovered{}
	for _, point := range points {
		among[point.Key()] = true
	}
	for _, r := range recoveries {
		recovered[r.Number] = r.Recovered
	}
	for _, s := range states {
		if s.Recut != p.trace.recut || !among[pointOf(s).Key()] {
			continue
		}
		if result := p.judge.Judge(s, recovered[s.Recovery]); result.Verdict != verify.Held {
			failures = append(failures, analysis.Failure{Point: pointOf(s), Kind: kindOf(result)})
		}
	}
	return failures, nil
}

// kindOf is the same for results with the same verdict and findings.
func kindOf(result verify.Result) string {
	kind := []string{result.Verdict.String()}
	for _, f := range result.Findings {
		kind = append(kind, f.Name)
	}
	return strings.Join(kind, " ")
}

// clues tell a scan of the load's attempts, and list files for it where that needs no guest.
func (l *lister) clues(ctx context.Context, load *outcome.Recording) analysis.Clues {
	w, verbs := l.spec.Header.Workload(), verbsOfSteps(l.spec.Header, load)
	clues := analysis.Clues{Describe: func(n disk.Note) (verb string, payload []byte) {
		switch a := (verify.Attempt{Cut: n.Cut, Writer: n.Writer, Seq: n.Seq}); {
		case a.Writer == verify.SideWriter && w.Traits().Blocks:
			return cmp.Or(verbs[a], "a step"), nil
		case a.Writer == verify.SideWriter:
			return string(a.Step().Verb), nil
		case n.Kind == disk.Sent:
			return "", w.AppendPayload(nil, a, w.Parts(a)-1)
		}
		return "", nil
	}}
	if l.onHost() {
		clues.Inspect = func(state disk.State) ([]analysis.Sign, error) { return l.inspect(ctx, state) }
	}
	return clues
}

// verbsOfSteps gives the first words of the statements of each step of a workload of blocks.
// They say what a step does without any name of the user's.
func verbsOfSteps(h *store.Header, load *outcome.Recording) map[verify.Attempt]string {
	ledger, err := load.Ledger()
	if err != nil || h.User == nil || h.User.Blocks == nil {
		return nil
	}
	file, _ := sqlfile.Source{Text: h.User.Blocks.Text}.Parse() // one that does not parse has no steps
	ofBlock, verbs := map[string]string{}, map[verify.Attempt]string{}
	for _, step := range file.Steps {
		var words []string
		for _, s := range step.Statements {
			words = append(words, s.Verb())
		}
		slices.Sort(words)
		ofBlock[step.String()] = strings.Join(slices.Compact(words), "+")
	}
	for _, e := range ledger.Entries() {
		if e.Event == verify.Sent && e.Attempt.Writer == verify.SideWriter {
			verbs[e.Attempt] = ofBlock[e.Detail]
		}
	}
	return verbs
}

// inspect gives the signs in the binary logs of a state, and in their index.
func (l *lister) inspect(ctx context.Context, state disk.State) (signs []analysis.Sign, err error) {
	var found store.Signs
	err = l.readLogs(ctx, state, &found, files.Binlog, files.Index)
	if found.ZeroedCommit != nil {
		signs = append(signs, analysis.DamagedLog)
	}
	if found.NULsInIndex || found.RepeatInIndex || found.EmptyIndex || found.ShortIndex {
		signs = append(signs, analysis.DamagedIndex)
	}
	return signs, err
}
