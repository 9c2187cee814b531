//go:build slow

package e2e

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Both guests have their disks on one rig, so a failed start of the replica ends the source too.
func TestAReplicaThatCannotBeRestoredBoots(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	cutBoth := func() ended {
		cmd := exec.Command(program, "run", "--server", mariadb, unsynced, "--replica", "--target=both",
			"--load=2s", "--states=0", "--out", runDir(t))
		cmd.Env = append(os.Environ(), "POWERCUT_CACHE="+cache)
		e := finish(t, cmd)
		require.Equal(t, 1, e.code, e)
		require.Contains(t, e.stdout, "missing-from-binlog")
		return e
	}
	assert.NotContains(t, cutBoth().stderr, "no warm start")

	// The checksum is made to fit, so that only libvirt refuses the save.
	records, err := filepath.Glob(filepath.Join(cache, "warm/*/save.json"))
	require.NoError(t, err)
	require.Len(t, records, 2)
	memory := []byte("no saved guest")
	for _, path := range records {
		var record map[string]any
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &record))
		record["MemoryCRC"] = crc32.Checksum(memory, crc32.MakeTable(crc32.Castagnoli))
		text, err = json.Marshal(record)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "memory"), memory, 0o600))
	}
	said := cutBoth().stderr
	assert.Regexp(t, `(?s)starting the replica.*the replica: no warm start.*starting the replica`, said)
	assert.NotContains(t, said, "the saved guest is damaged")
}
