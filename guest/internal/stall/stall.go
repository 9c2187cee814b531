// Package stall recognises a server that has given up on its recovery without
// ending. MySQL 8 does that when a page that it reads in the background is
// corrupt: it says so, and then waits for that page for ever. MariaDB can loop
// for ever on a page after it has failed to apply a redo record.
//
// A time-out could not tell that from a busy host. Here the server must have
// named the corruption itself, and must either neither run nor queue for a CPU,
// or use much CPU time with no I/O.
package stall

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// Reason describes a stalled server.
const Reason = "the server reported a corrupt page and then stopped making progress"

const (
	window   = 5 * time.Second
	logBytes = 1 << 20
	// spinLimit is the CPU time that a server may use without any I/O.
	spinLimit = 10 * time.Second
)

// A report of a corrupt page comes with the page in hex.
const (
	reportBytes = 32 << 10
	retries     = 3
)

var corrupt = regexp.MustCompile(
	`\[ERROR\].{0,40}(?:Database page corruption on disk|Not applying \w+ due to corruption)(.*)`)

// Watch follows one server from its start until it is ready.
type Watch struct {
	// PID is the server's process, and Log the path of its error log.
	PID int
	Log string

	since  time.Time
	demand time.Duration
	// counters are the server's of I/O, and ranAtIO how long it had run when they last changed.
	counters string
	ranAtIO  time.Duration
}

// Stalled is to be asked again and again. It is cheap between its looks.
func (w *Watch) Stalled(now time.Time) bool {
	elapsed := now.Sub(w.since)
	if elapsed < window {
		return false
	}
	ran, queued := w.cpuTimes()
	demand := ran + queued
	// Threads that end take their share away, and that is progress too.
	idle := demand > 0 && !w.since.IsZero() && demand >= w.demand && demand-w.demand < elapsed/2
	w.since, w.demand = now, demand
	return (w.spins(ran) || idle) && w.mostReports() > 0
}

// spins reports whether the server has run for the limit since it last read or wrote.
func (w *Watch) spins(ran time.Duration) bool {
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", w.PID))
	if err != nil || string(counters) != w.counters {
		w.counters, w.ranAtIO = string(counters), ran
	}
	return ran-w.ranAtIO >= spinLimit
}

// cpuTimes is how long the server's threads have run, and waited to run. Both are 0 if that is not known.
func (w *Watch) cpuTimes() (ran, queued time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", w.PID)) // the pattern is valid
	for _, thread := range threads {
		var r, q time.Duration
		if text, err := os.ReadFile(thread); err == nil {
			if _, err := fmt.Sscan(string(text), &r, &q); err == nil {
				ran, queued = ran+r, queued+q
			}
		}
	}
	return ran, queued
}

// Retrying reports whether the server keeps reading one corrupt page. It would
// print that page a hundred times, a byte a system call, and then abort.
func (w *Watch) Retrying() bool {
	info, err := os.Stat(w.Log)
	return err == nil && info.Size() > retries*reportBytes && w.mostReports() >= retries
}

// mostReports is the most often that one page has been reported corrupt.
func (w *Watch) mostReports() (most int) {
	f, err := os.Open(w.Log)
	if err != nil {
		return 0
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, logBytes)) // what was read will do
	reports := map[string]int{}
	for _, match := range corrupt.FindAllSubmatch(text, -1) {
		page := string(match[1])
		reports[page]++
		most = max(most, reports[page])
	}
	return most
}
