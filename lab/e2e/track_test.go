//go:build slow

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// namesItsFault checks that the plan of a known fault names it.
func namesItsFault(t *testing.T, path string, r result) {
	t.Helper()
	id, known := map[string]string{
		"mysql-torn.toml": "mysql-torn-page-", "mysql-checksum.toml": "mysql-zeroed-checksum",
		"mysql-52620.toml": "purge-", "mysql-113416.toml": "mysql-ddl-tablespace",
		"mariadb-xa.toml": "mariadb-xa-prepare", "mariadb-ddl.toml": "mariadb-truncate-unlogged",
	}[filepath.Base(path)]
	if known {
		require.Contains(t, r.Sentence, id)
	}
}

// Each plan of the track record says itself what it must show.
func TestTrackRecord(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../docs/track-record/*.toml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			// A guest's timing decides whether a recording has the instant of a fault.
			for range 5 {
				if e, r := attempt(t, "run", path, "--out", runDir(t)); e.code == 0 {
					namesItsFault(t, path, r)
					return
				}
			}
			namesItsFault(t, path, judged(t, 0, "run", path, "--out", runDir(t)))
		})
	}
}
