package recovery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/guest"
	"powercut/verify"
)

func (s *source) restore(t *testing.T, dir string) verify.Recovered {
	t.Helper()
	require.NoError(t, Restore(t.Context(), memoryDir(t), s.config, s.backup, dir, s.purged))
	return s.read(dir)
}

func (s *source) requireConsumersAgree(t *testing.T, got verify.Recovered) {
	t.Helper()
	s.requireAcked(t, got.Table.Record)
	require.Empty(t, got.Restored.Error)
	assert.Equal(t, got.Table.Record, got.Restored.Table.Record)
	require.True(t, got.Replica.Table.Complete, "%v", got.Replica.Table.Unread)
	assert.LessOrEqual(t, got.Replica.Table.Whole.Count(), got.Table.Whole.Count())
	assert.Equal(t, &verify.Reconnect{Format: verify.ReconnectFormat}, got.Replica.Reconnect)
}

func TestConsumers(t *testing.T) { eachServer(t, testConsumers) }

func testConsumers(t *testing.T, name string) {
	eachGTIDMode(t, name, func(t *testing.T, options []guest.Option) {
		s := newSource(t, name, verify.Insert, guest.Layout{}, options...)
		r := s.startReplica(t)
		s.requireConsumersAgree(t, s.cut(t, r, 0))

		got := s.cut(t, r, 10_000)
		s.requireAcked(t, got.Replica.Table.Record)
		assert.Less(t, got.Binlog.Whole.Count(), got.Replica.Table.Whole.Count())
		// MySQL 8 also has its GTIDs in InnoDB, which here lost nothing, so it
		// does not notice a replica that is past the end of its log.
		server := s.config.Root.Server
		notices := server.Flavor == guest.MariaDB || !server.AtLeast(8) || got.GTID == nil
		assert.Equal(t, notices, got.Replica.Reconnect.Stopped)
		assert.Equal(t, notices, got.Replica.Reconnect.Errno == 1236, got.Replica.Reconnect.Message)

		assert.Empty(t, got.Restored.Error, "a torn tail does not stop a restore")
		assert.Equal(t, got.Binlog.Whole, got.Restored.Table.Whole)
		assert.Less(t, got.Restored.Table.Whole.Count(), got.Table.Whole.Count())
	})
}

func TestARestoreThatStopsIsEvidence(t *testing.T) {
	eachServer(t, func(t *testing.T, name string) {
		s := newSource(t, name, verify.Insert, guest.Layout{})
		s.crash(t, 50)
		dir := s.recover(t)
		s.Kill()
		logs := filepath.Join(dir, verify.BinlogDir)
		first := filepath.Join(logs, "binlog.000001")

		require.NoError(t, copyFile(first, filepath.Join(logs, "binlog.000002")))
		assert.Regexp(t, "ERROR 1|out of order", s.restore(t, dir).Restored.Error)

		overwrite(t, first, 5000, []byte("damage"))
		for _, inUse := range []byte{0, 1} {
			const flagsOffset = 21
			overwrite(t, first, flagsOffset, []byte{inUse})
			assert.Contains(t, s.restore(t, dir).Restored.Error, "ERROR: ", inUse)
		}
	})
}

func TestRestoreTakesPurgedLogsAndThenTheIndex(t *testing.T) {
	top := t.TempDir()
	for name, text := range map[string]string{
		"1/purged/binlog.000001": "",
		"2/binlog/binlog.000002": "dropped from the index, but not yet from the disk",
		"2/binlog/binlog.000003": "",
		"2/binlog/binlog.000004": "",
		"2/binlog/binlog.000006": "never listed",
		"2/binlog/binlog.index":  "./binlog.000004\n./binlog.000005\n",
		"2/purged/binlog.000003": "",
		"2/purged/binlog.000004": "copied after the cut",
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(top, filepath.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte(text), 0o644))
	}
	t.Chdir(top)
	logs, err := logsSinceBackup("2", []string{"1"})
	require.NoError(t, err)
	assert.Equal(t, []string{"1/purged/binlog.000001", "2/binlog/binlog.000002", "2/purged/binlog.000003", "2/binlog/binlog.000004"}, logs)
}
