//go:build slow

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheShopHoldsAndIsCaught(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		flags := slices.Concat(shopFiles, []string{"--writers=4", "--readers=2", "--guest-checks=0"})
		// On a busy host one recording has fewer states than that.
		for left := 1000; left > 0; {
			r := judgedEitherWay(t, append(
				[]string{"run", "--server", server, synced, "--load=60s", fmt.Sprint("--states=", left)}, flags...)...)
			assert.True(t, r.Verdict == "held" || onlyKnownFaults(r), r.Sentence)
			require.Greater(t, len(r.Cuts), 1, "no state was replayed")
			left -= len(r.Cuts) - 1
		}
		run(t, 0, server, slices.Concat(flags, []string{synced, lazyRedo, "--states=20", "--expect=acked-lost"})...)
		run(t, 0, server, slices.Concat(flags, []string{unsynced, "--states=20", "--expect=missing-from-binlog"})...)
	})
}

func TestAnotherSchemaFailsOnlyByKnownFaults(t *testing.T) {
	onEachServer(t, func(t *testing.T, server string) {
		r := judgedEitherWay(t, "run", "--server", server, synced, "--schema=../../docs/fleet/fleet-schema.sql",
			"--sql=../../docs/fleet/fleet-transactions.sql", "--writers=3", "--states=50", "--guest-checks=0")
		assert.True(t, r.Verdict == "held" || onlyKnownFaults(r), r.Sentence)
	})
}
