package bundle

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"powercut/internal/hostfs"
	"powercut/lab/internal/outcome"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

var (
	// rowsName is what can hold the user's rows: binary logs, the rows that differ, and a server's
	// own log, in which it prints corrupt pages.
	rowsName = regexp.MustCompile(`/(binlog\.\d+|binlog\.index|keyring|[^/]*server\.log|` +
		regexp.QuoteMeta(workload.RowsFile) + `)$`)
	// rawFolder finds the live cut of a folder of raw evidence.
	rawFolder = regexp.MustCompile(`^/cuts/(\d+)(/(recoveries|guest-checks)/\d+)?$`)
)

// privateRun is the last run with the user's data that a walk has entered, and its place in the bundle.
type privateRun struct {
	run    *store.Run
	target string
}

// enter takes each folder of the walk. To one of raw evidence it adds the digest that stands for its logs.
func (p *privateRun) enter(ctx context.Context, t *tree, dir, target string) error {
	if store.Started(dir) {
		run, err := store.Open(dir)
		if err == nil && run.Header.Trial.HasUserData() {
			*p = privateRun{run, target}
		}
		return err
	}
	inside, ok := strings.CutPrefix(target, p.target)
	m := rawFolder.FindStringSubmatch(inside)
	if p.run == nil || !ok || m == nil || hostfs.Exists(filepath.Join(dir, verify.DigestFile)) {
		return nil
	}
	cut, _ := strconv.Atoi(m[1]) // a number too large names no cut
	recording, err := outcome.OpenRecording(p.run, cut)
	if err != nil {
		return nil //nolint:nilerr // a cut that was not finished has no verdict that needs a digest
	}
	text, err := hostfs.EncodeJSON(recording.Read(dir))
	if err != nil {
		return err
	}
	return t.addBytes(ctx, path.Join(target, verify.DigestFile), text)
}

func (p *privateRun) holdsRows(target string) bool {
	return p.run != nil && strings.HasPrefix(target, p.target+"/") && rowsName.MatchString(target)
}

// lacksLogs reports whether a run in a bundle has digests in place of its logs.
func lacksLogs(r *outcome.Run) bool { return hostfs.Exists(r.Stored().Cut(1).Path(verify.DigestFile)) }

// withoutRows says what a bundle without the user's rows leaves unverifiable.
const withoutRows = "The rows of the tables under test are left out, with the binary logs and the server's logs, " +
	"which hold them. The marks and the tables' digests are judged again. What the binary logs held is the lab's " +
	"word, and cannot be confirmed from this bundle; one made with --rows has them."
