// Package files describes the files on one state of a disk without copying
// them: a file is a list of places on the disk. It also maps those places back
// to the files, and names the job that each file does for the server.
package files

import (
	"fmt"
	"io"
	"iter"
	"math"
	"path"
	"path/filepath"
	"slices"
)

// Extent is a run of a file's bytes that lie side by side on the disk.
type Extent struct {
	// Offset is where the run starts in the file.
	Offset     int64 `json:"offset"`
	DiskOffset int64 `json:"disk_offset"`
	Length     int64 `json:"length"`
}

// File is a regular file or a folder.
type File struct {
	// Path is relative to the disk's mount point, such as "mysql/ibdata1".
	Path string `json:"path"`
	Dir  bool   `json:"dir,omitempty"`
	// Size is zero for a folder.
	Size int64 `json:"size"`
	// Extents are in the order of the file and do not overlap. Holes and
	// unwritten extents are absent, and read as zeros. Extents may reach past
	// Size; those bytes are not part of the file.
	Extents []Extent `json:"extents,omitempty"`
}

// Part gives a range of the file as a file of its own.
func (f File) Part(offset, length int64) File {
	return File{Size: length, Extents: f.extentsIn(offset, offset+length, -offset)}
}

// With gives the file with the bytes from an offset on replaced by those of another on the same disk.
func (f File) With(offset int64, part File) File {
	f.Extents = slices.Concat(f.extentsIn(0, offset, 0), part.extentsIn(0, part.Size, offset),
		f.extentsIn(offset+part.Size, math.MaxInt64, 0))
	return f
}

// extentsIn gives the extents of a range, moved within the file.
func (f File) extentsIn(from, to, move int64) (extents []Extent) {
	for _, e := range f.Extents {
		if start, end := max(from, e.Offset), min(to, e.Offset+e.Length); start < end {
			extents = append(extents, Extent{start + move, e.DiskOffset + start - e.Offset, end - start})
		}
	}
	return extents
}

// Origin names a run of bytes by where they came from. Within one process,
// runs with the same Source and Offset hold the same bytes.
type Origin struct {
	// Source stands for bytes that never change, such as a base image or a
	// trace. Source 0 is all zeros, and its Offset means nothing.
	Source uint64
	// Offset is where the run starts in its source.
	Offset int64
	Length int64
}

// Content is a disk that does not change, and knows where its bytes came from.
type Content interface {
	io.ReaderAt
	// Origins covers a range of the disk, in order and without gaps. It reads
	// no data.
	Origins(offset, length int64) iter.Seq[Origin]
}

// Volume is the file system on one state of one disk, as a mount would show it.
type Volume struct {
	// Files are sorted by path, so a folder comes before what it holds. The
	// mount point itself is not among them.
	Files []File
	// Journal is where the file system keeps its journal, if that is known.
	Journal []Extent
	// Content is the disk with the journal replayed over it.
	Content Content
}

// Check makes sure that the listing keeps the promises of its types, so that
// it can be written out below a folder and touch nothing else.
func (v Volume) Check() error {
	folders := map[string]bool{".": true}
	previous := ""
	for _, f := range v.Files {
		switch {
		case !filepath.IsLocal(f.Path) || path.Clean(f.Path) != f.Path || f.Path == ".":
			return fmt.Errorf("file %q is not a clean path below the mount point", f.Path)
		case f.Path <= previous:
			return fmt.Errorf("file %q is listed twice or out of order", f.Path)
		case !folders[path.Dir(f.Path)]:
			return fmt.Errorf("file %q is listed without its folder", f.Path)
		case f.Size < 0:
			return fmt.Errorf("file %q has a negative size", f.Path)
		}
		var end int64
		for _, e := range f.Extents {
			if e.Offset < end || e.Length <= 0 || e.DiskOffset < 0 || e.Offset+e.Length < 0 {
				return fmt.Errorf("file %q has an empty, overlapping or misplaced extent at byte %d", f.Path, e.Offset)
			}
			end = e.Offset + e.Length
		}
		previous = f.Path
		folders[f.Path] = f.Dir
	}
	return nil
}

// Run is a run of a file's bytes that are not known to be zeros.
type Run struct {
	Extent
	// Source and SourceOffset are those of the run's Origin.
	Source       uint64
	SourceOffset int64
}

// Runs gives, in order, the parts of a file that are not known to be zeros.
func (v Volume) Runs(f File) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for _, e := range f.Extents {
			if e.Offset >= f.Size {
				return
			}
			var done int64
			for o := range v.Content.Origins(e.DiskOffset, min(e.Length, f.Size-e.Offset)) {
				at := Extent{Offset: e.Offset + done, DiskOffset: e.DiskOffset + done, Length: o.Length}
				if o.Source != 0 && !yield(Run{Extent: at, Source: o.Source, SourceOffset: o.Offset}) {
					return
				}
				done += o.Length
			}
		}
	}
}

// Index gives the place in Files of the first file with a base name, or -1.
func (v Volume) Index(name string) int {
	return slices.IndexFunc(v.Files, func(f File) bool { return path.Base(f.Path) == name })
}

// Open gives a reader of a file's bytes.
func (v Volume) Open(f File) *io.SectionReader {
	return io.NewSectionReader(extentReader{v.Content, f.Extents}, 0, f.Size)
}

type extentReader struct {
	disk    io.ReaderAt
	extents []Extent
}

func (r extentReader) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	end := offset + int64(len(p))
	for _, e := range r.extents {
		from, to := max(offset, e.Offset), min(end, e.Offset+e.Length)
		if from >= to {
			continue
		}
		if err := ReadFull(r.disk, p[from-offset:to-offset], e.DiskOffset+from-e.Offset); err != nil {
			return int(from - offset), err
		}
	}
	return len(p), nil
}

// ReadFull fills p from a disk. The end of the disk is never passed on as
// io.EOF, which a caller could take for the end of a file.
func ReadFull(disk io.ReaderAt, p []byte, offset int64) error {
	n, err := disk.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read %d bytes at byte %d of the disk: %w", len(p), offset, err)
}
