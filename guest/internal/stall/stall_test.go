package stall

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnIdleServerThatNamedCorruptionHasStalled(t *testing.T) {
	idle := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, idle.Start())
	t.Cleanup(func() { _ = idle.Wait() })
	w := &Watch{PID: idle.Process.Pid, Log: filepath.Join(t.TempDir(), "log")}
	require.Eventually(t, func() bool { ran, _ := w.cpuTimes(); return ran > 0 }, time.Minute, time.Millisecond)
	now := time.Now()
	later := func() bool { now = now.Add(time.Hour); return w.Stalled(now) }
	say := func(text string) { require.NoError(t, os.WriteFile(w.Log, []byte(text), 0o600)) }

	say("[Note] Database page corruption on disk; restored from the doublewrite file\n")
	assert.False(t, later(), "a first look has nothing to compare with")
	assert.False(t, later(), "an idle server with no error is only slow")
	say("[ERROR] [MY-011906] [InnoDB] Database page corruption on disk or a failed file read\n")
	assert.False(t, w.Stalled(now.Add(time.Second)), "too soon to tell")
	assert.True(t, later())

	w.demand -= time.Hour
	assert.False(t, later(), "a server that wanted the CPU all the time is busy or starved")
	w.PID = -1
	assert.False(t, later(), "nothing is known of it")
}

func TestAServerThatNamedCorruptionAndRunsWithoutIOHasStalled(t *testing.T) {
	w := &Watch{PID: os.Getpid()}
	w.spins(0)
	assert.False(t, w.spins(spinLimit), "this process reads its own counters")

	// A stopped process has counters that stay as they are.
	server := exec.CommandContext(t.Context(), "sh", "-c", "kill -STOP $$")
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	_, err := syscall.Wait4(server.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	w = &Watch{PID: server.Process.Pid, Log: filepath.Join(t.TempDir(), "log")}
	now := time.Now()
	after := func(ran time.Duration) bool {
		now, w.demand, w.ranAtIO = now.Add(window), w.demand-window, w.ranAtIO-ran
		return w.Stalled(now)
	}
	assert.False(t, after(0))
	assert.False(t, after(spinLimit), "it named no corruption")
	require.NoError(t, os.WriteFile(w.Log, []byte("0 [ERROR] InnoDB: Not applying DELETE_ROW_FORMAT_DYNAMIC "+
		"due to corruption on [page id: space=10, page number=3]\n"), 0o600))
	assert.True(t, after(0))
	assert.False(t, after(-spinLimit/2), "it has not run for long enough")
}

func TestRetryingIsTheSamePageAgainAndAgain(t *testing.T) {
	for pages, want := range map[string]bool{"5 5 5": true, "5 6 7 5": false, "5": false} {
		w := &Watch{Log: filepath.Join(t.TempDir(), "log")}
		var log string
		for page := range strings.FieldsSeq(pages) {
			log += "[ERROR] [InnoDB] Database page corruption on disk of page " + page + "\n" + strings.Repeat("f", reportBytes) + "\n"
		}
		require.NoError(t, os.WriteFile(w.Log, []byte(log), 0o600))
		assert.Equal(t, want, w.Retrying(), pages)
	}
}
