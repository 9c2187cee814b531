//go:build slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/internal/imagestest"
	"powercut/verify"
)

const plans = "../../docs/plans/"

func TestSettingsMatrix(t *testing.T) {
	t.Parallel()
	trials := judgedEitherWay(t, "run", plans+"settings.toml").Trials
	require.Len(t, trials, 18)
	for _, r := range trials {
		flush, sync := r.Settings["innodb_flush_log_at_trx_commit"], r.Settings["sync_binlog"]
		switch {
		case r.Fault == "kill" && flush != "0", flush == "1" && sync == "1":
			assert.Equal(t, "held", r.Verdict, r.Name)
		case r.Fault == "power" && sync == "0":
			assert.NotEmpty(t, r.worst("missing-from-binlog"), r.Name)
		default: // a single cut can fall just after a flush
			assert.NotEqual(t, "inconclusive", r.Verdict, r.Name)
		}
	}
}

var newestServers = []string{"mariadb-11.8", "mysql-9.7"}

func TestOtherServers(t *testing.T) {
	t.Parallel()
	trials := judgedEitherWay(t, "run", plans+"servers.toml").Trials
	require.Len(t, trials, 12)
	onlyWeakTrialsFail(t, trials, "unsynced")
	for _, r := range trials {
		if strings.HasSuffix(r.Name, "unsynced") {
			assert.NotEmpty(t, r.worst("missing-from-binlog"), r.Name)
		}
	}
}

func TestEveryWorkload(t *testing.T) {
	onServers(t, append(imagestest.Servers(t), newestServers...), func(t *testing.T, server string) {
		for _, workload := range verify.WorkloadNames() {
			if workload != verify.SQL {
				t.Run(workload, func(t *testing.T) { holdsAndIsCaught(t, server, workload) })
			}
		}
	})
}

func holdsAndIsCaught(t *testing.T, server, workload string) {
	t.Parallel()
	trials := judgedEitherWay(t, "run", plans+"workloads.toml", "--server", server, "--workload", workload).Trials
	require.Len(t, trials, 3, "one for each variant")
	onlyWeakTrialsFail(t, trials, "weakened")
}

// onlyWeakTrialsFail needs the trials of one variant to fail, and the others to hold but for known faults.
func onlyWeakTrialsFail(t *testing.T, trials []result, variant string) {
	t.Helper()
	for _, r := range trials {
		switch {
		case strings.HasSuffix(r.Name, variant):
			assert.Equal(t, "violated", r.Verdict, r.Name)
		case serverFault(r):
			t.Logf("%s: %s", r.Name, r.Sentence)
		default:
			assert.Equal(t, "held", r.Verdict, "%s: %s", r.Name, r.Sentence)
		}
	}
}

func TestGTIDsPartWaysWithTheTable(t *testing.T) {
	t.Parallel()
	run(t, 0, defaultSQL, synced, lazyRedo, rareFlush, "--set=gtid_mode=ON", "--set=enforce_gtid_consistency=ON",
		"--states=10", "--expect=gtid-mismatch")
}

func TestReplicaOfASyncedSourceIsNotAhead(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		run(t, 0, server, synced, "--replica", "--restore", "--writers=8", "--cuts=2")
	})
}

func TestSpoiltDisksLoseNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		for _, fault := range []string{"eio", "full"} {
			run(t, 0, server, synced, "--fault", fault)
		}
	})
}

func TestEveryInstantAndEveryRecovery(t *testing.T) {
	t.Parallel()
	r := run(t, 0, mariadb, synced, "--load=500ms", "--states=all", "--recut")
	assert.True(t, r.Sums.Exhaustive)
	assert.Contains(t, r.Sentence, "No instant in these")
}

func TestTornPagesNeedTheDoublewriteBuffer(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		busy := []string{"run", "--server", server, synced, "--set=innodb_max_dirty_pages_pct=0"}
		// Without direct I/O, the guest's kernel can write out half of a page, whatever the disk.
		off := append(slices.Clone(busy),
			"--set=innodb_doublewrite=OFF", "--set=innodb_flush_method=O_DIRECT", "--states=50")
		r := stored(t, 1, append(off, "--cache=torn")...)
		broken := r.worst("no-recovery", "table-corrupt")
		require.NotEmpty(t, broken)
		assert.Regexp(t, `page \d+ \(torn\)`, powercut(t, 0, "explain", r.RunDir, broken).stdout)

		stored(t, 0, append(off, "--cache=protected")...)

		r = judgedEitherWay(t, append(busy, "--set=innodb_flush_method=fsync", "--cache=torn", "--states=300")...)
		assert.Positive(t, r.Sums.TornPages)
		// MySQL cannot mend every torn page: docs/server-faults.md.
		assert.True(t, r.Verdict == "held" || serverFault(r), r.Sentence)
	})
}

func TestMountOptionsReachTheKernel(t *testing.T) {
	t.Parallel()
	run(t, 0, mariadb, synced, "--mount-options=nobarrier", "--expect=acked-lost")
}

func TestPersist(t *testing.T) {
	t.Parallel()
	r := run(t, 1, defaultSQL, unsynced, "--persist=sync_binlog=1", "--load=6s", "--states=30", "--guest-checks=0")
	assert.Equal(t, "held", r.Cuts[0].Verdict)
	assert.NotNil(t, r.Persist.SafeAfterMS)
}

func TestBinlogOffIsSaid(t *testing.T) {
	t.Parallel()
	assert.Contains(t, run(t, 0, mariadb, "--set=log_bin=OFF", "--states=5").Sentence, "the binary log is off")
}

func TestCompare(t *testing.T) {
	const files = "../internal/settings/testdata/"
	r := judged(t, 0, "compare", files+"current.cnf", files+"proposed.cnf", "--server", defaultSQL, "--out", runDir(t))
	assert.Contains(t, powercut(t, 0, "verify", r.RunDir).stdout, "\nPASSED: ")
	assert.Regexp(t, "The change removes: .*missing-from-binlog.*\nThe change brings: no finding", r.Sentence)
	assert.Contains(t, r.Sentence, "Not tried")
}

func TestCompareLooksOnTheOtherSideBeforeItBlamesAChange(t *testing.T) {
	t.Parallel()
	cnf := filepath.Join(t.TempDir(), "my.cnf")
	require.NoError(t, os.WriteFile(cnf, []byte("[mysqld]\nlog_bin\nsync_binlog=1\n"), 0o644))
	for states, cuts := range map[string]int{"--states=0": 3, "--states=10": 11} {
		r := stored(t, 1, "compare", cnf, unsynced, "--server", mariadb, "--cache=drop", "--writers=2", "--load=2s",
			"--repeats=1", "--guest-checks=0", states)
		assert.Regexp(t, "The change brings: .*missing-from-binlog", r.Sentence)
		assert.GreaterOrEqual(t, len(r.Trials[0].Cuts), cuts)
	}
}

func TestOwnBuild(t *testing.T) {
	t.Parallel()
	root := imagestest.Root(t, "mysql-5.7")
	run(t, 0, filepath.Join(root.Dir, root.Server.BaseDir), synced, "--states=5")

	debs := t.TempDir()
	download := exec.Command("apt-get", "download", "mariadb-server-core", "mariadb-server", "mariadb-client-core", "mariadb-client")
	download.Dir = debs
	require.NoError(t, os.Chmod(debs, 0o777))
	require.Zero(t, finish(t, download).code)
	run(t, 0, debs, unsynced, "--states=5", "--expect=missing-from-binlog")
}
