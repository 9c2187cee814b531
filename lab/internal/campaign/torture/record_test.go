package torture

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/store"
	"powercut/verify"
)

func judgeTrial(t *testing.T, text string, change func(*outcome.Run), cuts ...[]verify.Finding) Record {
	t.Helper()
	d := scheduleOf(t, "server = 'mariadb'\n"+text)
	draw := d.Draw(1)
	run := runOf(draw.Trial, cuts...)
	if change != nil {
		change(run)
	}
	explain := func(cut string) []string { return map[string][]string{"1": {"a stale tail"}}[cut] }
	r := draw.record().judge(run, map[string]string{"innodb_doublewrite": "OFF", "sync_binlog": "1"}, d.Accept, explain)
	require.True(t, r.sound(len(d.Accept)))
	return r
}

func TestOutcomeFollowsTheVariantsExpectation(t *testing.T) {
	for _, c := range []struct {
		plan, outcome string
		findings      []string
	}{
		{"", Passed, nil},
		{"", Unexpected, []string{verify.AckedLost}},
		{"tolerate = 'acked-lost=1'", Passed, []string{verify.AckedLost}},
		{"tolerate = 'acked-lost=0'", Unexpected, []string{verify.AckedLost}},
		{"tolerate = 'acked-lost=1'", Unexpected, []string{verify.AckedLost, verify.MissingFromTable}},
		{"expect = 'missing-from-binlog'", Passed, []string{verify.MissingFromBinlog, verify.AckedLost}},
		{"expect = 'missing-from-binlog'", Unexpected, []string{verify.MissingFromBinlog, verify.WrongContent}},
		{"expect = 'missing-from-binlog'", ControlHeld, nil},
		{"expect = 'missing-from-binlog'", ControlHeld, []string{verify.AckedLost}},
		{"expect = 'missing-from-binlog'\ntolerate = 'acked-lost=0'", Unexpected,
			[]string{verify.MissingFromBinlog, verify.AckedLost}},
		{"expect = 'violated'", Passed, []string{verify.NoRecovery}},
		{"expect = 'violated'", ControlHeld, nil},
	} {
		assert.Equal(t, c.outcome, judgeTrial(t, c.plan, nil, found(c.findings...)).Outcome, c)
	}
}

func TestTheBuiltInControlMustLoseCommitsInBothKindsOfCut(t *testing.T) {
	control, ok := scheduleOf(t, "server = 'mariadb'").controlFor("mariadb")
	require.True(t, ok)
	outcome := func(live, replayed []verify.Finding) string {
		run := runOf(control.Trial, live, replayed)
		run.Cuts[1].Kind, run.Sums.States.Judged = outcome.Replayed, 1
		return control.record().judge(run, nil, nil, nil).Outcome
	}
	lost, stray := found(verify.AckedLost), found(verify.GTIDMismatch)
	assert.Equal(t, Passed, outcome(lost, lost))
	assert.Equal(t, ControlHeld, outcome(lost, nil))
	assert.Equal(t, ControlHeld, outcome(nil, lost))
	assert.Equal(t, ControlHeld, outcome(stray, lost), "a stray GTID is no lost commit")
	assert.Equal(t, ControlHeld, outcome(lost, stray))
	assert.Equal(t, Unexpected, outcome(found(verify.NoRecovery), lost))

	_, ok = scheduleOf(t, "server = 'mariadb'\n[[variant]]\n[[variant]]\nexpect = 'violated'").controlFor("mariadb")
	assert.True(t, ok, "a control that need not lose commits does not replace the built-in one")
}

func TestARuleAcceptsOnlyWhatItDescribes(t *testing.T) {
	const rule = "workload = 'xa'\n[[torture.accept]]\nreason = 'known'\nfinding = 'gap, no-recovery'\n"
	down := []verify.Finding{{Name: verify.NoRecovery, Count: 2, Detail: "it ended", Log: []string{"page number=5]"}}}
	for keys, accepted := range map[string]bool{
		"server = 'mariadb'": true, "server = 'mysql, mariadb-10.11'": true, "server = 'mariadb-10.1'": false,
		"server = 'mysql'": false,
		"workload = 'xa'":  true, "workload = 'ddl'": false, "cache = 'torn'": false, "fault = 'kill'": false,
		"fs = 'xfs'":                     false,
		"set.innodb-doublewrite = false": true, "set.sync_binlog = 1": true, "set.sync_binlog = 0": false,
		"set.absent = ''":      false,
		"detail = 'number=5]'": true, "detail = '^it ended$'": true, "detail = 'number=6'": false,
		"fs = 'ext4'\nmax_count = 2": true, "fs = 'ext4'\nmax_count = 1": false,
		"explained = 'stale'": true, "explained = 'torn'": false,
	} {
		assert.Equal(t, accepted, judgeTrial(t, rule+keys, nil, down).Outcome == Passed, keys)
	}

	r := judgeTrial(t, rule+"explained = 'stale'", nil, down, down, down, found(verify.AckedLost))
	assert.Equal(t, Unexpected, r.Outcome)
	require.Len(t, r.Failures, 3, "an accepted cut must hide neither another cut nor another finding")
	assert.Equal(t, []any{"3", 2}, []any{r.Failures[1].Cut, r.Failures[1].Cuts},
		"the example is the cut with the fewest commits")

	unsure := func(run *outcome.Run) {
		run.ExitCode, run.Reasons = outcome.ExitUnexpected, []string{"a log was not read"}
	}
	assert.Equal(t, Inconclusive, judgeTrial(t, rule+"fs = 'ext4'", unsure, down).Outcome, "nor may it hide a doubt")
}

func TestAnUnprovenCutIsADoubtAndNoFinding(t *testing.T) {
	unproven := func(run *outcome.Run) {
		run.Cuts[0].Verdict, run.ExitCode = verify.Inconclusive, outcome.ExitInconclusive
	}
	assert.Equal(t, Inconclusive, judgeTrial(t, "", unproven, found(verify.AckedLost)).Outcome)
}

// sampleEngine stores a real run that held.
type sampleEngine struct {
	runs int
	err  error
}

func (e *sampleEngine) Run(_ context.Context, _ plan.Trial, dir string) error {
	e.runs++
	return errors.Join(os.MkdirAll(dir, 0o755),
		exec.Command("tar", "-xzf", "../../outcome/testdata/format1.tar.gz", "-C", dir).Run(), e.err)
}

func (*sampleEngine) Explain(context.Context, string, outcome.StateID) (*outcome.Explanation, error) {
	return nil, errors.New("nothing failed")
}

func TestAVerdictThatWasNotYetNotedIsTakenUp(t *testing.T) {
	engine := new(sampleEngine)
	job := Job{Draw: scheduleOf(t, smallPlan).Draw(1), Dir: filepath.Join(t.TempDir(), "trial")}
	for range 2 {
		a := job.do(t.Context(), engine)
		assert.Equal(t, []any{"", Passed, 2, 6, 1}, []any{a.Trouble, a.Record.Outcome, a.Record.Live, a.Record.Replayed,
			engine.runs})
	}
	require.NoError(t, os.Remove(filepath.Join(job.Dir, "cuts", "2", "ledger.tsv")))
	assert.Equal(t, Inconclusive, job.do(t.Context(), engine).Record.Outcome, "a kill gives no second chance")
	require.NoError(t, os.Remove(filepath.Join(job.Dir, "run.json")))
	engine.err = errors.New("libvirt went away")
	assert.Equal(t, "libvirt went away", job.do(t.Context(), engine).Trouble)
	assert.Equal(t, 2, engine.runs, "a trial that was cut short runs again")
}

func TestVerifyJudgesTheEvidenceAgain(t *testing.T) {
	l := newLab(t, 2)
	l.Schedule = func() (*Schedule, Settings, error) { return readText(t, smallPlan) }
	n, err := Prepare(l.Options)
	require.NoError(t, err)
	defer n.Close()
	ran, err := n.Run(t.Context(), 1, func(ctx context.Context, job Job) (Answer, error) {
		if job.BuiltIn {
			a, err := l.do(ctx, job)
			return a, errors.Join(err, os.RemoveAll(job.Dir))
		}
		return job.do(ctx, new(sampleEngine)), nil
	})
	require.NoError(t, err)
	again, err := Of(ran.RunDir)
	require.NoError(t, err)
	require.Zero(t, ran.ExitCode)
	assert.Equal(t, ran, again)

	require.NoError(t, os.Remove(filepath.Join(ran.RunDir, store.TrialsDir, "000001", "cuts", "1", "ledger.tsv")))
	require.NoError(t, os.RemoveAll(filepath.Join(ran.RunDir, store.TrialsDir, "000002")))
	again, err = Of(ran.RunDir)
	require.NoError(t, err)
	assert.Equal(t, outcome.ExitInconclusive, again.ExitCode)
	require.Len(t, again.Reasons, 2)
	assert.Contains(t, again.Reasons[0],
		"the journal has trial 000001 as passed (held), and its evidence gives inconclusive")
	assert.Contains(t, again.Reasons[1], "the evidence of trial 000002 cannot be read")
}

func TestACorruptTableIsNoDoubtBesidesItself(t *testing.T) {
	evidence := fstest.MapFS{verify.ServerFile: {Data: []byte(`{"format": 1, "failures": ["Error 1932"]}`)}}
	w := verify.Workload{Name: verify.DDL}
	cut := outcome.Cut{Result: verify.Judge(verify.Evidence{Workload: w, Recovered: verify.Read(evidence, w)})}
	const tableUnread = "the table was not read"
	require.Contains(t, cut.Reasons, tableUnread)
	assert.NotContains(t, cut.Doubts(), tableUnread)
	assert.Contains(t, cut.Doubts(), "the ledger was not read")

	cut.Verdict = verify.Inconclusive
	assert.Equal(t, cut.Reasons, cut.Doubts())
}

func TestANightAcceptsAServersKnownFaultByItsCauseAlone(t *testing.T) {
	assert.Empty(t, scheduleOf(t, defaultPlan).Accept)
	down := []verify.Finding{{Name: verify.NoRecovery, Count: 1, Log: []string{"Database page corruption on disk"}}}
	first := func(r *outcome.Run) { r.Cuts[0].Known = map[string]string{verify.NoRecovery: "mariadb-stale-redo"} }
	assert.Equal(t, Unexpected, judgeTrial(t, "", first, down, down).Outcome, "the second cut has no known cause")

	record := judgeTrial(t, "", first, down)
	assert.Equal(t, Passed, record.Outcome)
	n := new(night)
	n.Schedule, n.records = scheduleOf(t, "server = 'mariadb'"), []Record{record}
	r := n.result()
	require.Len(t, r.Accepted, 1)
	assert.Equal(t, "mariadb-stale-redo", r.Accepted[0].Known)
	assert.Contains(t, r.Sentence, "mariadb-stale-redo")
}
