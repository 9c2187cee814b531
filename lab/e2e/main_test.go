// Package e2e tests the built program as its users run it: on real libvirt,
// QEMU, kernel and servers.
package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"powercut/internal/imagestest"
)

// program is the built command.
var program string

func TestMain(m *testing.M) {
	// POWERCUT_PROGRAM names another build to test, such as an installed one.
	if program = os.Getenv("POWERCUT_PROGRAM"); program != "" {
		m.Run()
		return
	}
	build := exec.Command("make", "-s", "-C", "../..", "build")
	out, err := build.CombinedOutput()
	if err == nil {
		program, err = filepath.Abs("../../bin/powercut")
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "make build: %v\n%s", err, out)
		os.Exit(1)
	}
	m.Run()
}

// ended is a command that has run.
type ended struct {
	code           int
	stdout, stderr string
}

func (e ended) String() string {
	return fmt.Sprintf("exit %d\n%s\n%.6000s", e.code, e.stderr, e.stdout)
}

func finish(t *testing.T, cmd *exec.Cmd) ended {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return ended{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// powercut runs the program, which must exit with the code.
func powercut(t *testing.T, code int, args ...string) ended {
	t.Helper()
	e := anyExit(t, args...)
	require.Equal(t, code, e.code, "powercut %q: %s", args, e)
	return e
}

func anyExit(t *testing.T, args ...string) ended {
	t.Helper()
	// go test caches a result unless it sees the program being read.
	_, err := os.Stat(program)
	require.NoError(t, err)
	return finish(t, exec.Command(program, args...))
}

// result holds the JSON keys that scripts rely on, apart from the program's
// own types so that a renamed key shows.
type result struct {
	Format   int               `json:"format"`
	Verdict  string            `json:"verdict"`
	Sentence string            `json:"sentence"`
	Name     string            `json:"name"`
	RunDir   string            `json:"run_dir"`
	Fault    string            `json:"fault"`
	Workload string            `json:"workload"`
	Server   map[string]string `json:"server"`
	Settings map[string]string `json:"settings"`
	Cuts     []cut             `json:"cuts"`
	Findings []struct {
		Name       string `json:"name"`
		WorstCut   string `json:"worst_cut"`
		WorstCount int    `json:"worst_count"`
	} `json:"findings"`
	Sums struct {
		Recoveries    int  `json:"recoveries"`
		GuestChecks   int  `json:"guest_checks"`
		Disagreements int  `json:"disagreements"`
		TornPages     int  `json:"torn_pages"`
		Exhaustive    bool `json:"exhaustive"`
		Signatures    struct {
			Seen   int `json:"seen"`
			Judged int `json:"judged"`
		} `json:"signatures"`
	} `json:"sums"`
	Persist struct {
		Survived    int      `json:"survived"`
		SafeAfterMS *float64 `json:"safe_after_ms"`
	} `json:"persist"`
	Trials []result `json:"trials"`
}

type cut struct {
	ID           string         `json:"id"`
	Kind         string         `json:"kind"`
	Verdict      string         `json:"verdict"`
	AtMS         float64        `json:"at_ms"`
	Acked        int            `json:"acked"`
	InTable      int            `json:"in_table"`
	InBinlog     int            `json:"in_binlog"`
	LastInTable  map[string]any `json:"last_in_table"`
	LastInBinlog map[string]any `json:"last_in_binlog"`
	Findings     []struct {
		Name   string   `json:"name"`
		Count  int      `json:"count"`
		Log    []string `json:"log"`
		Detail string   `json:"detail"`
	} `json:"findings"`
	Known    map[string]string `json:"known_faults"`
	Replayed struct {
		Aim       string `json:"aim"`
		Signature string `json:"signature"`
	} `json:"replayed"`
}

func (c cut) count(finding string) int {
	for _, f := range c.Findings {
		if f.Name == finding {
			return f.Count
		}
	}
	return 0
}

// worst names the cut with the most of a finding, or is empty.
func (r result) worst(findings ...string) string {
	for _, f := range r.Findings {
		if slices.Contains(findings, f.Name) {
			return f.WorstCut
		}
	}
	return ""
}

// attempt runs a command that must give a result, whichever that is.
func attempt(t *testing.T, args ...string) (ended, result) {
	t.Helper()
	var r result
	e := anyExit(t, append(args, "--json")...)
	require.NoError(t, json.Unmarshal([]byte(e.stdout), &r), "powercut %q: %s", args, e)
	t.Log(r.Verdict+":", r.Sentence)
	e.stdout = fmt.Sprintf("%s\n%+v", r.Sentence, r.failed())
	return e, r
}

func judged(t *testing.T, code int, args ...string) result {
	t.Helper()
	e, r := attempt(t, args...)
	require.Equal(t, code, e.code, "powercut %q: %s", args, e)
	return r
}

// failed gives the cuts that did not hold.
func (r result) failed() []cut {
	return slices.DeleteFunc(slices.Clone(r.Cuts), func(c cut) bool { return c.Verdict == "held" })
}

// runDir is a new folder for a run, which `go test -artifacts` keeps. So does a
// test that fails: a cut cannot be made again, and the server may be at fault.
func runDir(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.ArtifactDir(), rand.Text()[:6])
	t.Cleanup(func() {
		kept := filepath.Join(os.TempDir(), "powercut-failed-"+filepath.Base(dir))
		if t.Failed() && os.CopyFS(kept, os.DirFS(dir)) == nil {
			t.Log("the evidence is kept in", kept)
		}
	})
	return dir
}

// stored runs a command that stores a run, in a folder of the test's.
// A run that fails by nothing but a server's known fault is made again, up to five times:
// with eight writers, as many as half of MariaDB's recordings have a state with stale redo.
func stored(t *testing.T, code int, args ...string) result {
	t.Helper()
	for range 5 {
		e, r := attempt(t, append(args, "--out", runDir(t))...)
		if e.code == code || !onlyKnownFaults(r) {
			require.Equal(t, code, e.code, "powercut %q: %s", args, e)
			return r
		}
	}
	return judged(t, code, append(args, "--out", runDir(t))...)
}

// run is a short run with live cuts only, unless the flags say otherwise.
func run(t *testing.T, code int, server string, flags ...string) result {
	t.Helper()
	return stored(t, code, append([]string{"run", "--server", server, "--load", "2s", "--states", "0"}, flags...)...)
}

func onEachServer(t *testing.T, test func(t *testing.T, server string)) {
	onServers(t, imagestest.Servers(t), test)
}

func onServers(t *testing.T, servers []string, test func(t *testing.T, server string)) {
	t.Parallel()
	for _, server := range servers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

// Flags for the settings that tests share, and with them their saved guests.
const (
	synced     = "--set=sync_binlog=1"
	unsynced   = "--set=sync_binlog=0"
	lazyRedo   = "--set=innodb_flush_log_at_trx_commit=2"
	rareFlush  = "--set=innodb_flush_log_at_timeout=60"
	mariadb    = "mariadb"
	defaultSQL = "mysql-8.4"
)
