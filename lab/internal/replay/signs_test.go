package replay

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/lab/disk/files"
	"powercut/lab/disk/redo"
	"powercut/lab/internal/replay/recovery"
	"powercut/lab/internal/store"
	"powercut/verify/binlog"
)

// The log is that of a cut on MySQL 8.0.32, from before its recovery.
func TestAZeroedCommitIsToldFromOtherTails(t *testing.T) {
	log, err := os.ReadFile("testdata/zeroed-commit.binlog")
	require.NoError(t, err)
	find := func(log []byte) (int64, bool) {
		return zeroedCommit(io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))), binlog.Keyring{})
	}
	at, found := find(log)
	assert.True(t, found)
	assert.EqualValues(t, 4050, at)

	_, found = find(append(bytes.Clone(log), log[3425:4050]...))
	assert.True(t, found, "a torn cache can keep later blocks")

	zerosFrom := func(at int) []byte { return append(bytes.Clone(log[:at]), make([]byte, 2000)...) }
	for name, other := range map[string][]byte{
		"whole":                 log[:3425],
		"short":                 log[:4096],
		"zeros after a commit":  zerosFrom(3425),
		"zeros in a row":        zerosFrom(3900),
		"zeros over its length": zerosFrom(4058),
		"no log":                []byte("text"),
	} {
		_, found := find(other)
		assert.False(t, found, name)
	}
}

// The log is that of a cut after which MySQL 8.0.32 did not start.
func TestOfZeroedStatementsOnlyAnXACommitIsASign(t *testing.T) {
	log, err := os.ReadFile("testdata/zeroed-xa-commit.binlog")
	require.NoError(t, err)
	at, found := zeroedCommit(io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))), binlog.Keyring{})
	assert.True(t, found)
	assert.EqualValues(t, 20368, at)

	copy(log[bytes.LastIndex(log, []byte("XA COMMIT")):], "XA START ")
	_, found = zeroedCommit(io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))), binlog.Keyring{})
	assert.False(t, found)
}

func TestStaleRedoIsCutOffOnlyWhereItIs(t *testing.T) {
	records, err := os.ReadFile("../../disk/redo/testdata/stale-tail.bin")
	require.NoError(t, err)
	const headerBytes, trueEnd = 12288, 8192
	for _, records := range [][]byte{records, records[:trueEnd]} {
		log := make([]byte, headerBytes+1<<16)
		copy(log, "Phys")
		for _, lsn := range []int{8, 4096} {
			binary.BigEndian.PutUint64(log[lsn:], headerBytes)
		}
		copy(log[headerBytes:], records)
		size := int64(len(log))
		volumes := recovery.Volumes{"binlog": {}, "data": {
			Content: files.Plain(bytes.NewReader(log)),
			Files:   []files.File{{Path: "mysql/" + redo.FileName, Size: size, Extents: []files.Extent{{Length: size}}}},
		}}
		require.NoError(t, cutOffStaleRedo(volumes))
		got, err := io.ReadAll(volumes["data"].Open(volumes["data"].Files[0]))
		require.NoError(t, err)
		want := bytes.Clone(log)
		want[headerBytes+trueEnd] = 0
		assert.Equal(t, want, got)
	}
}

func TestTheIndexThatAServerWouldStartWithIsRead(t *testing.T) {
	const purged, log, newest = "./binlog.000001\n", "./binlog.000002\n", "./binlog.000003\n"
	for name, c := range map[string]struct {
		index, copy, noted *string
		want               store.Signs
	}{
		"whole":                      {index: new(log)},
		"no binary log":              {},
		"an empty copy beside it":    {index: new(log), copy: new("")},
		"a whole copy in its place":  {copy: new(log)},
		"an empty copy in its place": {copy: new(""), want: store.Signs{EmptyIndex: true}},
		"empty":                      {index: new(""), copy: new(log), want: store.Signs{EmptyIndex: true}},
		"only NULs":                  {index: new("\x00\x00"), want: store.Signs{EmptyIndex: true, NULsInIndex: true}},
		"its last line twice":        {index: new(log + log), want: store.Signs{RepeatInIndex: true}},
		"two logs":                   {index: new(purged + log)},
		"a purge begins":             {index: new(purged + log + newest), noted: new(purged)},
		"a purge ends":               {index: new(log + newest), noted: new(purged)},
		"a rotation begins":          {index: new(purged + log), noted: new(newest)},
		"old lines, new length":      {index: new(purged + log), noted: new(purged), want: store.Signs{ShortIndex: true}},
		"some NULs":                  {index: new(log + "\x00"), want: store.Signs{NULsInIndex: true}},
	} {
		var v files.Volume
		var disk string
		add := func(path string, text *string) {
			if text != nil {
				extent := files.Extent{DiskOffset: int64(len(disk)), Length: int64(len(*text))}
				v.Files = append(v.Files, files.File{Path: path, Size: extent.Length, Extents: []files.Extent{extent}})
				disk += *text
			}
		}
		add("mysql/binlog.index", c.index)
		add("mysql/binlog.index_crash_safe", c.copy)
		add("mysql/binlog.~rec~", c.noted)
		add("mysql/binlog.000003", new("a log"))
		v.Content = files.Plain(strings.NewReader(disk))
		var found store.Signs
		require.NoError(t, readIndex(v, &found), name)
		assert.Equal(t, c.want, found, name)
	}
}
