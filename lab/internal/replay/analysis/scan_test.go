package analysis

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"powercut/lab/disk"
)

func signaturesOf(t *testing.T, s *script, clues Clues) []string {
	scan, err := s.finish().Scan(disk.Model{}, clues, 1, 0)
	require.NoError(t, err)
	return lo.Map(scan.All(), func(p Point, _ int) string { return p.Signature })
}

func having(signatures []string, trait Sign) (at []int) {
	for i, s := range signatures {
		if strings.Contains(s, string(trait)) {
			at = append(at, i)
		}
	}
	return at
}

// flushText ends one interval.
func (s *script) flushText(at int64, text string) {
	s.putText(at, 100, text)
	s.Sync()
}

func rowOf(seq int64) string { return strings.Repeat(fmt.Sprintf("row%05d", seq), 4) }

var toyClues = Clues{Describe: func(n disk.Note) (string, []byte) {
	if n.Writer == 0 {
		return "RENAME", nil
	}
	return "", []byte(rowOf(n.Seq))
}}

func TestARowIsInTheBinlogOnceTheJournalHasCommitted(t *testing.T) {
	s := newScript(t)
	for seq, places := range [][]int64{{redoAt, binlogRestAt, journalAt}, {binlogRestAt, journalAt, redoAt}} {
		s.rig.Note(disk.Note{Kind: disk.Sent, Writer: 1, Seq: int64(seq)})
		for _, at := range places {
			s.flushText(at, rowOf(int64(seq)))
		}
		s.flushText(tableAt, "")
		s.rig.Note(disk.Note{Kind: disk.Acknowledged, Writer: 1, Seq: int64(seq)})
	}
	signatures := signaturesOf(t, s, toyClues)
	require.Equal(t, []int{1, 2}, having(signatures, "row only in redo"))
	require.Equal(t, []int{6}, having(signatures, BinlogAhead))
}

func TestAnAnswerThatRestsOnOneFlushOfRedoHasItsOwnSignature(t *testing.T) {
	s := newScript(t)
	for seq, places := range [][]int64{{redoAt}, {redoAt, redoAt}, {redoAt, binlogRestAt}} {
		s.rig.Note(disk.Note{Kind: disk.Sent, Writer: 1, Seq: int64(seq)})
		for _, at := range places {
			s.flushText(at, rowOf(int64(seq)))
		}
		s.rig.Note(disk.Note{Kind: disk.Acknowledged, Writer: 1, Seq: int64(seq)})
		s.flushText(tableAt, "")
	}
	require.Equal(t, []int{1, 2}, having(signaturesOf(t, s, toyClues), "acknowledged after one flush of redo"))
}

func TestTheStateBeforeRedoIsTakenBackHasTheSign(t *testing.T) {
	mtr := func(text string) []byte {
		record := append([]byte{0x30 | byte(len(text))}, text...)
		return binary.BigEndian.AppendUint32(append(bytes.Clone(record), 1), crc32.Checksum(record, castagnoli))
	}
	const ringAt = 3 * block
	s := newScript(t)
	header := make([]byte, ringAt)
	copy(header, "Phys")
	s.Put(redoAt, header)
	s.Sync()
	for _, texts := range [][]string{{"a"}, {"a", "stale"}, nil, {"a", "b"}, {"a", "b", "c"}, nil} {
		if texts == nil {
			s.flushText(tableAt, "")
			continue
		}
		s.putText(redoAt+ringAt, 0, string(lo.FlatMap(texts, func(text string, _ int) []byte { return mtr(text) })))
		s.Sync()
	}
	require.Equal(t, []int{3, 4}, having(signaturesOf(t, s, Clues{}), RetractedRedo))
}

func TestFilesAreListedOnlyWhereALogIsInDoubt(t *testing.T) {
	log, err := os.ReadFile("../testdata/zeroed-commit.binlog")
	require.NoError(t, err)
	require.True(t, splitsCommit(log))
	require.False(t, splitsCommit(append(make([]byte, 100), log...)))

	listings := func(rounds int) (listed int, signatures []string) {
		s := newScript(t)
		for range rounds {
			s.flushText(indexAt, "binlog.000001")
			for range 2 * doubtfulCommits {
				s.flushText(journalAt, "")
			}
		}
		signatures = signaturesOf(t, s, Clues{Inspect: func(disk.State) ([]Sign, error) {
			listed++
			return []Sign{DamagedIndex}, nil
		}})
		return listed, signatures
	}
	listed, signatures := listings(1)
	require.Equal(t, doubtfulCommits, listed)
	require.Equal(t, []int{1, 2, 3}, having(signatures, DamagedIndex))
	listed, _ = listings(mostListings)
	require.InDelta(t, mostListings, listed, 1)
}

func TestATornPageHasNoGoodCopyOnlyIfThatWasLostToo(t *testing.T) {
	signsOf := func(flushesCopy bool) map[Sign]bool {
		s := newScript(t)
		if s.Put(doublewriteAt, pageOf(0, 1)); flushesCopy {
			s.Sync()
		}
		s.Put(tableAt, pageOf(0, 1))
		s.Sync()
		signs := map[Sign]bool{}
		for _, c := range scanOf(t, s.finish(), disk.Model{Cache: disk.Torn}, 50).states {
			for _, sign := range c.signs {
				signs[sign] = true
			}
		}
		return signs
	}
	require.Equal(t, map[Sign]bool{TornPage: true}, signsOf(true))
	require.Equal(t, map[Sign]bool{TornPage: true, NoGoodCopy: true}, signsOf(false))
}

func TestAStepIsKnownByWhatRedoAndTheFoldersHaveOfIt(t *testing.T) {
	s := newScript(t)
	s.note(disk.Sent)
	s.flushText(redoAt, "a.ibd")
	s.flushText(redoAt, "a.ibd, and a row")
	s.flushText(redoAt, "a.ibd, and a row, b.ibd")
	s.flushText(journalAt, "b.ibd")
	s.flushText(binlogRestAt, "RENAME")
	s.flushText(binlogRestAt, "RENAME, and a row")
	s.note(disk.Acknowledged)
	s.flushText(redoAt, "")
	const before = "in RENAME after 0 changes of folders"
	require.Equal(t, []string{
		before,
		before + ", 1 new file names in redo, folders behind redo",
		before + ", 1 new file names in redo, folders behind redo",
		before + ", 2 new file names in redo, folders behind redo",
		"in RENAME after 1 changes of folders, folders just changed",
		"in RENAME after 1 changes of folders",
		"unflushed redo, uncommitted binlog",
	}, signaturesOf(t, s, toyClues))
}
