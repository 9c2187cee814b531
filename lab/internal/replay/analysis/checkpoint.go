package analysis

import (
	"bytes"
	"slices"

	"powercut/lab/disk/files"
	"powercut/lab/disk/redo"
)

// WithNewerCopies gives MariaDB's files with each whole page replaced by its newest whole doublewrite copy,
// if that is newer, and each torn page by a copy that is older than the checkpoint. It also counts those pages.
// The server uses neither copy, which fails if a checkpoint has passed a write that was never synced.
func WithNewerCopies(v files.Volume) (files.Volume, int, error) {
	system := v.Index("ibdata1")
	if system < 0 {
		return v, 0, nil
	}
	copies := v.Files[system]
	size, err := pageSizeOf(v, copies)
	if size == 0 || err != nil {
		return v, 0, err
	}
	spaces, err := tablespaces(v)
	if err != nil {
		return v, 0, err
	}
	var checkpoint int64
	if i := v.Index(redo.FileName); i >= 0 {
		if checkpoint, err = redo.Checkpoint(v.Open(v.Files[i])); err != nil {
			return v, 0, err
		}
	}
	spaces[0], v.Files = system, slices.Clone(v.Files)
	replaced := map[pageID]bool{}
	// The copies are the second and third extent of the system tablespace.
	extent := max(1<<20, 64*size)
	page, home := make([]byte, size), make([]byte, size)
	for at := extent; at+size <= min(3*extent, copies.Size); at += size {
		if err := files.ReadFull(v.Open(copies), page, at); err != nil {
			return v, 0, err
		}
		id, lsn := readPageHeader(page)
		i, known := spaces[id.space]
		offset := int64(id.number) * size
		if !known || !wholePage(page) || offset+size > v.Files[i].Size {
			continue
		}
		if err := files.ReadFull(v.Open(v.Files[i]), home, offset); err != nil {
			return v, 0, err
		}
		torn := len(bytes.Trim(home, "\x00")) > 0 && !wholePage(home)
		if _, homeLSN := readPageHeader(home); !torn && homeLSN < lsn || torn && lsn < uint64(checkpoint) {
			v.Files[i], replaced[id] = v.Files[i].With(offset, copies.Part(at, size)), true
		}
	}
	return v, len(replaced), nil
}

// pageSizeOf gives 0 for a tablespace whose first page is not whole.
func pageSizeOf(v files.Volume, f files.File) (int64, error) {
	start := make([]byte, min(f.Size, slices.Max(pageSizes)))
	if err := files.ReadFull(v.Open(f), start, 0); err != nil {
		return 0, err
	}
	for _, size := range pageSizes {
		if size <= f.Size && wholePage(start[:size]) {
			return size, nil
		}
	}
	return 0, nil
}

// tablespaces maps the ID in the first page of each tablespace to its place in v.Files.
func tablespaces(v files.Volume) (map[uint32]int, error) {
	spaces, header := map[uint32]int{}, make([]byte, pageHeaderBytes)
	for i, f := range v.Files {
		if files.KindOf(f.Path) != files.Tablespace || f.Size < pageHeaderBytes {
			continue
		}
		if err := files.ReadFull(v.Open(f), header, 0); err != nil {
			return nil, err
		}
		id, _ := readPageHeader(header)
		spaces[id.space] = i
	}
	return spaces, nil
}
