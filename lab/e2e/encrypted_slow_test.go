//go:build slow

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// MySQL 8.0 has the keyring plugin, and 8.4 only the component.
func TestEncryptedMySQLHolds(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"mysql-8.0", defaultSQL} {
		t.Run(server, func(t *testing.T) { encryptedSetupHolds(t, server, "--restore", "--replica") })
	}
}

func TestWeakEncryptedSetupsAreCaught(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		for weak, finding := range map[string]string{lazyRedo: "missing-from-table", unsynced: "missing-from-binlog"} {
			// MySQL syncs even a lazy redo log about once a second, so one cut can lose nothing.
			r := run(t, 1, server, encryptedSetup(t, server), weak, rareFlush, "--cuts=3", "--states=16", "--guest-checks=0")
			found := map[string]int{}
			for _, c := range r.Cuts {
				found[c.Kind] += c.count(finding)
				assert.Zero(t, c.count("binlog-damaged"), c.ID)
			}
			assert.Positive(t, found["live"], weak)
			assert.Positive(t, found["replayed"], weak)
			assert.Contains(t, powercut(t, 0, "explain", r.RunDir, r.worst(finding)).stdout, "encrypted")
		}
	})
}
