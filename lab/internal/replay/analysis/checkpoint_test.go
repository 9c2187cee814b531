package analysis

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/lab/disk/files"
)

func TestOnlyAWholeCopyThatTheServerIgnoresReplacesAPage(t *testing.T) {
	const size, copiesAt, tableAt, tableBytes, space = 16 << 10, 1 << 20, 3 << 20, 7 * 16 << 10, 5
	image := make([]byte, tableAt+tableBytes)
	put := func(at int, id pageID, lsn uint64) []byte {
		page, be := image[at:at+size], binary.BigEndian
		be.PutUint32(page[4:], id.number)
		be.PutUint64(page[16:], lsn)
		be.PutUint32(page[34:], id.space)
		be.PutUint32(page[size-4:], crc32.Checksum(page[:size-4], castagnoli))
		return page
	}
	slots := 0
	copyOf := func(id pageID, lsn uint64) []byte {
		slots++
		return put(copiesAt+slots*size, id, lsn)
	}
	put(0, pageID{}, 1)
	for number := range uint32(6) {
		put(tableAt+int(number)*size, pageID{space, number}, 100)
	}
	image[tableAt+4*size+100], image[tableAt+5*size+100] = 1, 1
	const redoAt = size
	copy(image[redoAt:], "Phys")
	binary.BigEndian.PutUint64(image[redoAt+4096:], 150)
	want := bytes.Clone(image[tableAt:])

	copyOf(pageID{space, 1}, 100)
	copyOf(pageID{space, 2}, 200)
	copy(want[2*size:], copyOf(pageID{space, 2}, 300))
	copyOf(pageID{space, 2}, 250)
	copyOf(pageID{space, 3}, 200)[100] = 1
	copyOf(pageID{space, 4}, 200)
	copy(want[5*size:], copyOf(pageID{space, 5}, 100))
	copy(want[6*size:], copyOf(pageID{space, 6}, 200))
	copyOf(pageID{space, 7}, 200)
	copyOf(pageID{space + 1, 5}, 200)

	v := files.Volume{Content: files.Plain(bytes.NewReader(image)), Files: []files.File{
		{Path: "d/t.ibd", Size: tableBytes, Extents: []files.Extent{{DiskOffset: tableAt, Length: tableBytes}}},
		{Path: "ib_logfile0", Size: size, Extents: []files.Extent{{DiskOffset: redoAt, Length: size}}},
		{Path: "ibdata1", Size: tableAt, Extents: []files.Extent{{Length: tableAt}}},
	}}
	mended, pages, err := WithNewerCopies(v)
	require.NoError(t, err)
	assert.Equal(t, 3, pages)
	got, err := io.ReadAll(mended.Open(mended.Files[0]))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
	assert.Len(t, v.Files[0].Extents, 1, "the state itself stays as it is")
}
