package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"powercut/internal/hostfs"
	"powercut/lab/internal/clock"
	"powercut/lab/internal/inspect"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/report/document"
	"powercut/lab/internal/store"
)

// judgement is all that follows from a bundle's evidence.
type judgement struct {
	result *inspect.Result
	page   document.Doc
	text   string
	// runs are all in the evidence, and trials repeat them.
	runs   []*outcome.Run
	trials []plan.Trial
	// evidence has an entry for each run, and private is set if any lacks the user's rows.
	evidence []Evidence
	private  bool
	// files are what this program would put beside the evidence.
	files map[string][]byte
}

// judge works from the evidence alone, in the bundle whose folder is dir.
func judge(ctx context.Context, dir string, h Header) (*judgement, error) {
	j := &judgement{files: map[string][]byte{}, evidence: []Evidence{}}
	err := within(ctx, dir, func() (err error) {
		if j.result, err = inspect.Open(evidenceDir); err != nil {
			return err
		}
		if h.Recordings {
			j.result.CheckTraces()
		}
		if j.runs, err = allRuns(evidenceDir, j.result); err != nil {
			return err
		}
		return j.derive(h)
	})
	return j, err
}

// allRuns adds the runs that a result does not hold, such as the passes of a night.
func allRuns(top string, r *inspect.Result) ([]*outcome.Run, error) {
	runs := slices.Clone(r.Runs)
	err := filepath.WalkDir(top+"/", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !store.Started(dir) {
			return err
		}
		if !slices.ContainsFunc(r.Runs, func(known *outcome.Run) bool {
			return filepath.Clean(known.RunDir) == filepath.Clean(dir)
		}) {
			// Whether a run that cannot be read matters is for the result to say.
			if more, err := inspect.Open(dir); err == nil {
				runs = append(runs, more.Runs...)
			}
		}
		return fs.SkipDir
	})
	return runs, err
}

func (j *judgement) derive(h Header) (err error) {
	for _, r := range j.runs {
		if err := checkDigests(r); err != nil {
			return err
		}
		e := evidenceOf(r)
		j.evidence, j.private = append(j.evidence, e), j.private || e.RowsLeftOut
		trial := selfContained(r.Stored())
		if j.files[path.Join(r.RunDir, store.PlanFile)], err = trial.TOML(); err != nil {
			return err
		}
		j.trials = append(j.trials, trial)
	}
	var text, html, markdown bytes.Buffer
	j.page = j.result.Doc()
	j.page.Evidence, j.page.Next = "", nil // the bundle's reader has no such folder
	document.NewTerminal(&text).Doc(j.page)
	j.text, j.page = text.String(), j.page.ForPages()
	if j.private {
		j.page.Blocks = slices.Insert(j.page.Blocks, 0, document.Block(document.Paragraph(withoutRows)))
	}
	if h.Reference != (Reference{}) {
		j.page.Blocks = slices.Insert(j.page.Blocks, 0, document.Block(h.facts()))
	}
	if err := errors.Join(j.page.HTML(&html), j.page.Markdown(&markdown)); err != nil {
		return err
	}
	j.files[htmlFile], j.files[markdownFile] = html.Bytes(), markdown.Bytes()
	if j.files[verdictFile], err = hostfs.EncodeJSON(j.result.Value); err != nil {
		return err
	}
	j.files[noteFile], err = note(h, j.runs, j.private)
	return err
}

// contradictions are those of a result, and of any run in its folder.
func contradictions(of *inspect.Result, runs []*outcome.Run) []string {
	all := slices.Clone(of.Contradictions)
	for _, r := range runs {
		for _, text := range r.Contradictions {
			all = append(all, fmt.Sprintf("in %s, %s", r.RunDir, text))
		}
	}
	return all
}

// within has the whole process work in dir for a while. Results name the
// folder that they were read from, and so name the same one on every host.
func within(ctx context.Context, dir string, work func() error) error {
	// A user who may not enter the present folder has no use for it.
	if back, err := os.OpenFile(".", unix.O_PATH, 0); err == nil {
		defer back.Close()
		defer func() { _ = back.Chdir() }()
	}
	if err := os.Chdir(dir); err != nil {
		return hostError{err}
	}
	_, err := clock.Await(ctx, func() (_ struct{}, err error) {
		// The temporary folder must go, whatever forged evidence leads to.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("its evidence cannot be judged: %v", cause)
			}
		}()
		return struct{}{}, work()
	})
	return err
}
