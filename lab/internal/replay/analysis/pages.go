package analysis

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"powercut/lab/disk"
	"powercut/lab/disk/files"
)

// pageSizes are those that InnoDB can have, the default first.
var pageSizes = []int64{16 << 10, 4 << 10, 8 << 10, 32 << 10, 64 << 10}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// wholePage reports whether data is an InnoDB page with a right checksum, by
// MySQL's crc32 or MariaDB's full_crc32.
func wholePage(data []byte) bool {
	const checksumEnd, flushLSN, trailerBytes = 4, 26, 8
	be, n := binary.BigEndian, len(data)
	sum := func(part []byte) uint32 { return crc32.Checksum(part, castagnoli) }
	if be.Uint32(data[n-4:]) == sum(data[:n-4]) {
		return true
	}
	// The crc32 sum leaves out the trailer, which repeats the end of the LSN.
	const lsnLow = 20
	return be.Uint32(data) == sum(data[checksumEnd:flushLSN])^sum(data[pageHeaderBytes:n-trailerBytes]) &&
		be.Uint32(data[lsnLow:]) == be.Uint32(data[n-4:])
}

// lacksChecksum reports whether data is a page that was written with checksums off.
func lacksChecksum(data []byte) bool {
	const noChecksum, lsnLow = 0xdeadbeef, 20
	be, n := binary.BigEndian, len(data)
	return be.Uint32(data) == noChecksum && be.Uint32(data[n-8:]) == noChecksum &&
		be.Uint32(data[lsnLow:]) == be.Uint32(data[n-4:])
}

// encryptedPage reports whether data starts as a page that MySQL encrypted, after it
// had made the checksum.
func encryptedPage(data []byte) bool {
	const typeAt, first, last = 24, 15, 17
	pageType := binary.BigEndian.Uint16(data[typeAt:])
	return first <= pageType && pageType <= last
}

// partlyNew reports whether a page differs from the one that was written, and
// yet begins or ends with that one's LSN, which at the end may be encrypted.
func partlyNew(left, meant []byte) bool {
	const lsnLow = 20
	return !bytes.Equal(left, meant) &&
		(bytes.Equal(left[lsnLow:lsnLow+4], meant[lsnLow:lsnLow+4]) || bytes.HasSuffix(left, meant[len(meant)-4:]))
}

// A Page is an InnoDB page at one place in a file.
type Page struct {
	// Number is the number that the page carries, and Space its tablespace.
	Number uint32 `json:"number"`
	Space  uint32 `json:"space"`
	// Copy is a page in the doublewrite buffer, away from its home.
	Copy bool `json:"copy,omitempty"`
	// Torn is a page that the cut left with a wrong checksum.
	Torn bool `json:"torn,omitempty"`
	// Offset is where the page starts in its file.
	Offset int64 `json:"offset"`
	role   string
}

type pageID struct{ space, number uint32 }

func (p *Page) id() pageID { return pageID{p.Space, p.Number} }

const pageHeaderBytes = 38

func readPageHeader(page []byte) (id pageID, lsn uint64) {
	const numberAt, lsnAt, spaceAt = 4, 16, 34
	be := binary.BigEndian
	return pageID{be.Uint32(page[spaceAt:]), be.Uint32(page[numberAt:])}, be.Uint64(page[lsnAt:])
}

// roleOf sorts a page by its type.
func roleOf(page []byte) string {
	const typeAt, undo, inode, system, transactions, header = 24, 2, 3, 6, 7, 8
	switch binary.BigEndian.Uint16(page[typeAt:]) {
	case undo:
		return "undo"
	case inode, system:
		return "system"
	case transactions, header:
		return "header"
	}
	return "data"
}

// writesCopies reports whether any write of the trace begins with a page that is away from its home.
func (r *Recording) writesCopies() (bool, error) {
	head := make([]byte, slices.Max(pageSizes))
	for e, err := range r.trace.Events() {
		if err != nil {
			return false, err
		} else if e.Kind != disk.WriteArrived {
			continue
		}
		place := r.maps[e.Disk].At(e.Offset)
		if place.Kind == files.Doublewrite {
			return true, nil
		} else if place.Kind != files.Tablespace || e.Length < pageHeaderBytes {
			continue
		}
		head = head[:min(int64(cap(head)), e.Length)]
		if err := files.ReadFull(r.trace.Data(e), head, 0); err != nil {
			return false, err
		}
		id, _ := readPageHeader(head)
		for _, size := range pageSizes {
			if size <= e.Length && int64(id.number)*size != place.Offset && wholePage(head[:size]) {
				return true, nil
			}
		}
	}
	return false, nil
}

// A Sector is a lost sector, with what it holds.
type Sector struct {
	disk.Loss
	DiskName string     `json:"disk_name"`
	Kind     files.Kind `json:"kind"`
	// Path is empty outside files, and FileOffset 0 outside files and journal.
	Path       string `json:"path,omitempty"`
	FileOffset int64  `json:"file_offset"`
	// Page is the page that was being written, if it has a checksum to know it by.
	Page *Page `json:"page,omitempty"`
}

func (s Sector) String() string {
	switch {
	case s.Path == "":
		return fmt.Sprintf("file system %s, at byte %d of disk %s", s.Kind, s.Offset, s.DiskName)
	case s.Page == nil:
		return fmt.Sprintf("%s (%s), at byte %d", s.Path, s.Kind, s.FileOffset)
	}
	page := fmt.Sprintf("page %d", s.Page.Number)
	if s.Page.Copy {
		page = fmt.Sprintf("the doublewrite copy of %s of tablespace %d", page, s.Page.Space)
	}
	if s.Page.Torn {
		page += " (torn)"
	}
	return fmt.Sprintf("%s, %s, at byte %d of the page", s.Path, page, s.FileOffset-s.Page.Offset)
}

// lostSectors names the sectors that a torn state lost. It uses the cursor that gave
// the state, and is cheapest before that moves on.
func (r *Recording) lostSectors(cursor *disk.Cursor, state disk.State) ([]Sector, error) {
	if len(state.Lost) == 0 {
		return nil, nil
	}
	landed, err := cursor.StateLosing(state.Order, nil)
	if err != nil {
		return nil, err
	}
	var sectors []Sector
	var last Sector
	var lastPageEnd int64
	for _, loss := range state.Lost {
		place := r.maps[loss.Disk].At(loss.Offset)
		s := Sector{Loss: loss, DiskName: r.trace.Disks[loss.Disk].Name, Kind: place.Kind, Path: place.Path}
		if place.Kind != files.Metadata {
			s.FileOffset = place.Offset + loss.Offset - place.DiskOffset
		}
		if last.Page != nil && s.Disk == last.Disk && s.Path == last.Path &&
			s.FileOffset >= last.Page.Offset && s.FileOffset < lastPageEnd {
			s.Page = last.Page
		} else if s.Kind == files.Tablespace || s.Kind == files.Doublewrite {
			if s.Page, lastPageEnd, err = r.pageOf(s, landed, state); err != nil {
				return nil, err
			}
		}
		sectors, last = append(sectors, s), s
	}
	return sectors, nil
}

// pageOf finds the page that a sector belongs to once every write has landed.
func (r *Recording) pageOf(s Sector, landed, state disk.State) (page *Page, end int64, err error) {
	for _, size := range pageSizes {
		f, start := file{s.Disk, s.Path}, s.FileOffset-s.FileOffset%size
		meant, err := r.readFile(landed.Images[s.Disk], f, start, size)
		if err != nil {
			return nil, 0, err
		}
		id, _ := readPageHeader(meant)
		// Only its place tells the size of an encrypted page.
		unchecked := lacksChecksum(meant) ||
			encryptedPage(meant) && (s.Kind == files.Doublewrite || int64(id.number) == start/size)
		if !unchecked && !wholePage(meant) {
			continue
		}
		left, err := r.readFile(state.Images[s.Disk], f, start, size)
		if err != nil {
			return nil, 0, err
		}
		torn := !wholePage(left) && slices.Max(left) != 0
		if unchecked {
			torn = partlyNew(left, meant)
		}
		return &Page{
			Number: id.number, Space: id.space, Offset: start,
			Copy: s.Kind == files.Doublewrite || int64(id.number) != start/size,
			Torn: torn, role: roleOf(meant),
		}, start + size, nil
	}
	return nil, 0, nil
}

// TornPages counts the InnoDB pages that a state tore in their tablespaces, which
// only the doublewrite buffer can mend. It leaves out doublewrite copies, and
// pages with a checksum other than CRC-32C. The cursor is as for lostSectors.
func (r *Recording) TornPages(cursor *disk.Cursor, state disk.State) (int, error) {
	sectors, err := r.lostSectors(cursor, state)
	type home struct {
		file
		offset int64
	}
	torn := map[home]bool{}
	for _, s := range sectors {
		if s.tornAtHome() {
			torn[home{file{s.Disk, s.Path}, s.Page.Offset}] = true
		}
	}
	return len(torn), err
}
