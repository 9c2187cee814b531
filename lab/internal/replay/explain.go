package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"powercut/guest"
	"powercut/lab/disk"
	"powercut/lab/disk/files"
	"powercut/lab/internal/node"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/replay/analysis"
	"powercut/lab/internal/store"
	"powercut/verify"
)

// Explain says why a stored cut failed.
func Explain(ctx context.Context, host *node.Host, dir string, id outcome.StateID) (*outcome.Explanation, error) {
	run, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	e, err := outcome.Explain(run, id)
	if err != nil || len(e.Cut.Findings) == 0 {
		return e, err
	}
	if run.Header.Trial.Fault == plan.Kill {
		e.Notes = append(e.Notes,
			"The kernel and the disk ran on, so what is missing never left the server's own memory.")
		e.NoteSigns(run.Header.Server)
		return e, nil
	}
	crash, err := locate(run, id)
	if err != nil {
		return nil, err
	}
	// Following a commit through an ext4 recording needs no server and no guest.
	s := &node.Spec{Host: host, Header: run.Header, Trial: &run.Header.Trial, Layout: run.Header.Layout}
	shrinks := len(crash.State.Lost) > 0 &&
		slices.ContainsFunc(e.Cut.Findings, func(f verify.Finding) bool { return !verify.IsLostCommit(f.Name) })
	mends := (len(crash.State.Lost) > 0 || run.Header.Server.Flavor == guest.MariaDB) && e.Cut.Signs == nil &&
		outcome.Suspect(run, e.Cut.Result)
	if shrinks || mends || s.Layout.FS != "ext4" {
		if s, err = host.Reopen(ctx, run); err != nil {
			return nil, err
		}
	}
	x := &explainer{run: run, id: id, crash: crash, Explanation: e}
	if x.examiner, err = newExaminer(ctx, s, run, id.Cut, crash); err != nil {
		return nil, err
	}
	defer x.close()
	if err := x.findServerFaults(ctx); err != nil {
		return nil, err
	}
	if err := x.followCommits(ctx); err != nil {
		return nil, err
	}
	if shrinks {
		err = x.shrink(ctx)
	}
	return e, err
}

type explainer struct {
	*examiner
	*outcome.Explanation
	run   *store.Run
	id    outcome.StateID
	crash *crashState
}

// findServerFaults examines a cut whose run did not.
func (x *explainer) findServerFaults(ctx context.Context) (err error) {
	signs := x.Cut.Signs
	switch suspect := x.judge.Suspect(x.Cut.Result); {
	case suspect && signs == nil:
		signs, err = x.examine(ctx, x.crash.State)
	case !suspect:
		signs = new(store.Signs)
		err = x.readLogs(ctx, x.crash.State, signs, files.Binlog, files.Redo)
	}
	if err == nil {
		x.Cut, err = outcome.OfCutWith(x.run, x.id, signs)
	}
	x.NoteSigns(x.spec.Header.Server)
	return err
}

// followCommits follows the oldest commit of each kind of loss.
func (x *explainer) followCommits(ctx context.Context) error {
	if x.crash.recut {
		x.Notes = append(
			x.Notes,
			fmt.Sprintf("This cut fell during the recovery from cut %d; explain that one for the way of each commit.",
				x.id.Cut),
		)
		return nil
	}
	for _, f := range x.Cut.Findings {
		i := slices.IndexFunc(f.Examples, func(e verify.Example) bool {
			return e.Sent != nil && e.Cut == x.id.Cut && e.Writer != verify.SideWriter
		})
		if i < 0 || !verify.IsLostCommit(f.Name) {
			continue
		}
		example := f.Examples[i]
		// A broken table can keep a commit that had no answer and should be rolled back, at any settings.
		if example.Acked == nil && x.Cut.Has(verify.Unusable) {
			continue
		}
		if slices.ContainsFunc(x.Commits, func(c outcome.Commit) bool { return c.Attempt == example.Attempt }) {
			continue
		}
		logs := x.readableLogs()
		if len(logs) == 0 {
			x.Notes = append(x.Notes, "The logs are encrypted or compressed, so no commit can be followed through them.")
			return nil
		}
		w := x.spec.Header.Workload()
		q := analysis.Question{
			Model:   x.spec.Header.Model(),
			Order:   x.crash.State.Order,
			Seed:    x.crash.seed,
			Sent:    example.Sent.Order,
			Payload: w.AppendPayload(nil, example.Attempt, w.Parts(example.Attempt)-1),
			Logs:    logs,
			Disks:   len(x.spec.Layout.Disks()),
			List:    x.forReplay(ctx),
		}
		if x.spec.Trial.Real() {
			q.Left = x.crash.State.Images
		}
		if example.Acked != nil {
			q.Acked = example.Acked.Order
		}
		if x.spec.Trial.Failover && (f.Name == verify.AckedLost || f.Name == verify.ReadLost) {
			if err := x.followToReplica(f.Name, example, q); err != nil {
				return err
			}
			continue
		}
		if x.spec.Trial.Failover {
			q.FirstDisk = q.Disks
		}
		way, err := x.explainWay(q)
		if err != nil {
			return err
		}
		x.AddCommit(f.Name, example.Attempt, way)
	}
	return nil
}

func (x *explainer) explainWay(q analysis.Question) (analysis.Explanation, error) {
	way, err := x.recording.Explain(q)
	if unreadable(err) {
		q.List = nil
		return x.recording.Explain(q)
	}
	return way, err
}

// readableLogs are those in which a payload can be found as it was sent.
func (x *explainer) readableLogs() (logs []files.Kind) {
	settings, _ := x.run.Settings() // without them the run is inconclusive anyway
	on := func(name string) bool { return strings.EqualFold(settings[name], "ON") }
	options := x.spec.Header.Options
	if !guest.EncryptsRedo(options) {
		logs = append(logs, files.Redo)
	}
	compressed := on("binlog_transaction_compression") || on("log_bin_compress")
	if guest.BinlogOn(options) && !guest.EncryptsBinlog(options) && !compressed {
		logs = append(logs, files.Binlog)
	}
	return logs
}

// shrink finds the fewest lost sectors with which a torn state still fails.
func (x *explainer) shrink(ctx context.Context) error {
	at := store.State{
		Recut:   x.crash.recut || x.id.State == 0,
		Instant: verify.Instant{Order: x.crash.State.Order, At: x.crash.State.At},
	}
	tries := 0
	shrunk, err := x.recording.Shrink(
		x.crash.Cursor,
		x.crash.State,
		analysis.DefaultTries,
		func(state disk.State) (bool, error) {
			tries++
			x.spec.Say("shrinking: recovery %d of at most %d", tries, analysis.DefaultTries)
			recovered, err := x.recoverState(ctx, state, nil)
			return err == nil && outcome.FailsAlike(x.Cut.Result, x.judge.Judge(at, recovered)), err
		},
	)
	x.Shrunk = &shrunk
	return err
}
