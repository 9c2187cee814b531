package analysis

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/lab/disk"
	"powercut/lab/disk/files"
)

func TestTearsKeepEveryOtherLoss(t *testing.T) {
	lost := func(write int64, kind files.Kind, page *Page) Sector {
		return Sector{Loss: disk.Loss{Write: write}, Kind: kind, Page: page}
	}
	redo, copied := lost(1, files.Redo, nil), lost(3, files.Doublewrite, &Page{Number: 5, Copy: true, Torn: true})
	before, after := lost(2, files.Tablespace, &Page{Space: 7, Torn: true}), lost(4, files.Tablespace, &Page{Space: 7, Number: 5, Torn: true})
	whole, system := lost(5, files.Tablespace, &Page{Number: 5}), lost(6, files.Tablespace, &Page{Number: 5, Torn: true})

	assert.Equal(t, Tears{Unsynced: 1, Others: []disk.Loss{redo.Loss, after.Loss, after.Loss}}, tearsOf([]Sector{redo, copied, after, after}, nil, nil))
	assert.Equal(t, Tears{Others: []disk.Loss{before.Loss, copied.Loss, whole.Loss}}, tearsOf([]Sector{before, copied, whole}, nil, nil),
		"a copy that came after the torn page is not its copy")
	assert.Equal(t, Tears{SystemPage: true, Others: []disk.Loss{after.Loss}}, tearsOf([]Sector{after, system}, nil, nil))

	first := lost(7, files.Tablespace, &Page{Space: 7, Torn: true})
	assert.Equal(t, Tears{Nameless: 1, Others: []disk.Loss{after.Loss}}, tearsOf([]Sector{after, first}, map[uint32]bool{7: true}, nil))
}

func TestATornPageIsStaleIfItsFirstCopyIsOlderThanTheCheckpoint(t *testing.T) {
	// A page's fill is each byte of its LSN.
	for name, c := range map[string]struct {
		number     uint32
		checkpoint byte
		copies     []byte
		lostCopy   bool
		want       Tears
	}{
		"the old copy is first":          {4, 2, []byte{1, 3}, false, Tears{Stale: 1}},
		"the new copy is first":          {4, 2, []byte{3, 1}, false, Tears{}},
		"the redo log covers the old":    {4, 1, []byte{1, 3}, false, Tears{}},
		"there is no newer copy":         {4, 2, []byte{1}, false, Tears{}},
		"page 0 gets its newest copy":    {0, 2, []byte{1, 3}, false, Tears{}},
		"the newer copy was not flushed": {4, 2, []byte{1, 3}, true, Tears{Stale: 1, Unsynced: 1}},
	} {
		s, home := newScript(t), tableAt+int64(c.number)*page
		s.putText(redoAt, 1536+8, string(binary.BigEndian.AppendUint64(nil, uint64(c.checkpoint)*0x0101010101010101)))
		s.Put(tableAt+page, pageOf(1, 1))
		s.Put(home, pageOf(c.number, 2))
		var lost []disk.Loss
		for slot, fill := range c.copies {
			s.Sync()
			at := doublewriteAt + int64(slot)*page
			lost = []disk.Loss{{Offset: at, Write: s.note(disk.Mark) + 1}}
			s.Put(at, pageOf(c.number, fill))
		}
		if !c.lostCopy {
			s.Sync()
			lost = nil
		}
		lost = append(lost, disk.Loss{Offset: home + block, Write: s.note(disk.Mark) + 1})
		s.Put(home, pageOf(c.number, 3))
		r := s.finish()
		cursor := cursorOf(t, r, disk.Model{Cache: disk.Torn})
		state, err := cursor.StateLosing(r.trace.End.Order, lost)
		require.NoError(t, err, name)
		if c.want.Stale == 0 {
			c.want.Others = lost
		}
		got, err := r.Tears(cursor, state)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestATornPageIsStaleIfTheCutToreItsFirstCopy(t *testing.T) {
	const torn, other = 4, 9
	// The slots hold flushed copies. After the page's own write, one slot is used again and loses a block.
	for name, c := range map[string]struct {
		slots      []uint32
		reused     int64
		by         uint32
		lostBlock  int64
		wantsStale bool
	}{
		"the slot keeps the old header":      {[]uint32{torn, torn}, 0, other, 0, true},
		"the slot gets the page's next copy": {[]uint32{other, torn}, 0, torn, 1, true},
		"the slot now names another page":    {[]uint32{torn, torn}, 0, other, 1, false},
		"the second copy is torn":            {[]uint32{torn, torn}, 1, other, 0, false},
		"there is no other copy":             {[]uint32{torn, other}, 0, other, 0, false},
	} {
		s, home := newScript(t), tableAt+int64(torn)*page
		s.Put(home, pageOf(torn, 2))
		for slot, number := range c.slots {
			s.Put(doublewriteAt+int64(slot)*page, pageOf(number, byte(2+slot)))
		}
		s.Sync()
		atHome := disk.Loss{Offset: home + block, Write: s.note(disk.Mark) + 1}
		s.Put(home, pageOf(torn, 3))
		at := doublewriteAt + c.reused*page
		inSlot := disk.Loss{Offset: at + c.lostBlock*block, Write: s.note(disk.Mark) + 1}
		s.Put(at, pageOf(c.by, 4))
		r := s.finish()
		cursor := cursorOf(t, r, disk.Model{Cache: disk.Torn})
		state, err := cursor.StateLosing(r.trace.End.Order, []disk.Loss{atHome, inSlot})
		require.NoError(t, err, name)
		want := Tears{Others: state.Lost}
		if c.wantsStale {
			want = Tears{Stale: 1, Others: []disk.Loss{inSlot}}
		}
		got, err := r.Tears(cursor, state)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}
