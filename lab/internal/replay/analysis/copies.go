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

type pageID struct{ space, number uint32 }

func (p *Page) id() pageID { return pageID{p.Space, p.Number} }

// addStaleCopies adds the pages whose first copy in MySQL's doublewrite files is older than a later copy, and
// than the checkpoint, so that the redo log may not bring it up to date.
func (r *Recording) addStaleCopies(stale map[pageID]bool, state disk.State) error {
	const numberAt, lsnAt, spaceAt, headerBytes = 4, 16, 34, 38
	checkpoint, err := r.checkpointLSN(state)
	if err != nil {
		return err
	}
	be, first := binary.BigEndian, map[pageID]uint64{}
	for _, f := range r.doublewriteFiles() {
		last := r.places[f.file][len(r.places[f.file])-1]
		for at := int64(0); at < last.Offset+last.Length; at += f.pageSize {
			header, err := r.readFile(state.Images[f.disk], f.file, at, headerBytes)
			if err != nil {
				return err
			}
			id, lsn := pageID{be.Uint32(header[spaceAt:]), be.Uint32(header[numberAt:])}, be.Uint64(header[lsnAt:])
			if older, seen := first[id]; !seen {
				first[id] = lsn
			} else if older < min(lsn, checkpoint) {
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
