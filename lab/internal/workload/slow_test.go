//go:build slow

package workload_test

import (
	"strings"
	"testing"

	"powercut/internal/imagestest"
)

func TestOtherServers(t *testing.T) {
	for _, server := range imagestest.OtherServers() {
		t.Run(server, func(t *testing.T) {
			t.Run("formats", func(t *testing.T) { readsEveryFormat(t, server) })
			t.Run("instruments", func(t *testing.T) { countsEachSync(t, server) })
			t.Run("old root", func(t *testing.T) { oldRootPage(t, server) })
			if strings.HasPrefix(server, "mariadb") {
				t.Run("keys", func(t *testing.T) { keysOfEveryType(t, server) })
			}
			survives(t, server, gtidsOn...)
		})
	}
}

func TestEveryWorkloadInOtherFormats(t *testing.T) {
	for name, settings := range map[string][]string{
		"statement": {"binlog_format=STATEMENT"},
		"compressed": {
			"binlog_format=ROW", "binlog_row_image=MINIMAL",
			"loose_binlog_transaction_compression=ON", "loose_log_bin_compress=ON", "loose_log_bin_compress_min_len=10",
		},
	} {
		for _, server := range imagestest.Servers(t) {
			t.Run(name+"/"+server, func(t *testing.T) { survives(t, server, settings...) })
		}
	}
}

func TestDamageOnMySQL(t *testing.T) {
	for name, test := range map[string]func(*testing.T, string){
		"corrupt page": corruptPage, "prepare again": prepareAgain, "changes": changesBehindTheLedgersBack,
		"lost redo": lostRedo, "torn tail": tornTail,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, "mysql-8.4")
		})
	}
}
