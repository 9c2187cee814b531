package binlog

import (
	"cmp"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// A log's number is padded to six digits, which sets logs apart from
	// MariaDB's aria_log.00000001.
	logPattern = `([^\x00-\x1f]+)\.([0-9]{6}|[1-9][0-9]{6,17})`
	// packPattern is what compressors and backup tools add to a name.
	packPattern = `(?i:\.(?:gz|gzip|zst|zstd|xz|lzma|lz|lz4|lzo|bz2|br|sz|z|zip|7z|` +
		`tar|tgz|qp|gpg|pgp|age|enc|xbcrypt))+`
)

var (
	logName = regexp.MustCompile(`^` + logPattern + `$`)
	// numberedName also fits a log with anything after its number.
	numberedName = regexp.MustCompile(`^` + strings.Replace(logPattern, "+", "+?", 1) + `(?:[^0-9].*)?$`)
	packSuffix   = regexp.MustCompile(packPattern + `$`)
)

// Unpacked gives a file's name without what a compressor or a backup tool added.
func Unpacked(name string) string { return strings.TrimSuffix(name, packSuffix.FindString(name)) }

// IsLogName reports whether a name is STEM.NNNNNN, or that of a packed copy.
func IsLogName(name string) bool { return logName.MatchString(Unpacked(name)) }

// SplitName gives the stem and the number in the name of a log or of any copy of
// it. The stem is empty if the name has no number.
func SplitName(name string) (stem string, number int64) {
	m := logName.FindStringSubmatch(Unpacked(name))
	if m == nil {
		if m = numberedName.FindStringSubmatch(name); m == nil {
			return "", 0
		}
	}
	number, _ = strconv.ParseInt(m[2], 10, 64) // 18 digits fit.
	return m[1], number
}

// List gives the names in a folder that have a log's form, STEM.NNNNNN, by stem
// and then oldest first.
func List(fsys fs.FS, dir string) ([]string, error) { return list(fsys, dir, logName.MatchString) }

// ListWithCopies is List with the packed copies too.
func ListWithCopies(fsys fs.FS, dir string) ([]string, error) { return list(fsys, dir, IsLogName) }

func list(fsys fs.FS, dir string, wanted func(string) bool) ([]string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return nil, err
	}
	type named struct {
		name, stem string
		number     int64
	}
	var found []named
	for _, e := range entries {
		if !e.IsDir() && wanted(e.Name()) {
			stem, number := SplitName(e.Name())
			found = append(found, named{e.Name(), stem, number})
		}
	}
	slices.SortStableFunc(found, func(a, b named) int {
		return cmp.Or(cmp.Compare(a.stem, b.stem), cmp.Compare(a.number, b.number))
	})
	logs := make([]string, len(found))
	for i, f := range found {
		logs[i] = f.name
	}
	return logs, nil
}
