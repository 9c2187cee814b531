package analysis

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"slices"

	"powercut/lab/disk"
	"powercut/lab/disk/files"
)

// A slot is the place of one copy in a doublewrite file.
type slot struct {
	file
	offset int64
}

// addStaleCopies adds the pages whose first copy in MySQL's doublewrite files is worse than a later one.
// Either it alone is torn, or it is older than that one and than the checkpoint, so that the redo log may
// not bring it up to date. A copy belongs to the page that its header names: in a torn slot, maybe the old one.
func (r *Recording) addStaleCopies(stale map[pageID]bool, state disk.State, torn map[slot]bool) error {
	type pageCopy struct {
		lsn  uint64
		torn bool
	}
	checkpoint, err := r.checkpointLSN(state)
	if err != nil {
		return err
	}
	firsts := map[pageID]pageCopy{}
	for _, f := range r.doublewriteFiles() {
		last := r.places[f.file][len(r.places[f.file])-1]
		for at := int64(0); at < last.Offset+last.Length; at += f.pageSize {
			header, err := r.readFile(state.Images[f.disk], f.file, at, pageHeaderBytes)
			if err != nil {
				return err
			}
			id, lsn := readPageHeader(header)
			c := pageCopy{lsn, torn[slot{f.file, at}]}
			if first, seen := firsts[id]; !seen {
				firsts[id] = c
			} else if first.torn && !c.torn || first.lsn < min(c.lsn, checkpoint) {
				stale[id] = true
			}
		}
	}
	return nil
}

type doublewriteFile struct {
	file
	pageSize, number int64
}

// doublewriteFiles are in the order in which MySQL reads them.
func (r *Recording) doublewriteFiles() (all []doublewriteFile) {
	for f := range r.places {
		d := doublewriteFile{file: f}
		_, err := fmt.Sscanf(path.Base(f.path), "#ib_%d_%d.dblwr", &d.pageSize, &d.number)
		if err == nil && slices.Contains(pageSizes, d.pageSize) {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b doublewriteFile) int {
		return cmp.Or(cmp.Compare(a.disk, b.disk), cmp.Compare(a.number, b.number))
	})
	return all
}

// checkpointLSN is the newest in the headers of MySQL's redo files.
func (r *Recording) checkpointLSN(state disk.State) (lsn uint64, err error) {
	const firstAt, secondAt, headerBytes = 512 + 8, 1536 + 8, 2048
	for f := range r.places {
		if files.KindOf(f.path) != files.Redo {
			continue
		}
		header, err := r.readFile(state.Images[f.disk], f, 0, headerBytes)
		if err != nil {
			return 0, err
		}
		lsn = max(lsn, binary.BigEndian.Uint64(header[firstAt:]), binary.BigEndian.Uint64(header[secondAt:]))
	}
	return lsn, nil
}
