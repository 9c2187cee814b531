package images

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"powercut/guest"
)

const (
	dataKind     = "data"
	dataTreeName = "tree"
)

// Data is a server's files just after initialisation and a clean shutdown.
// They hold no binary log and no test database. root@localhost has no password.
type Data struct {
	// ID names this one initialisation. Another one gives other bytes, such as
	// the server's UUID, and another ID.
	ID string `json:"id"`
	// Disks maps the name of each of the layout's disks to a sparse raw image
	// of the layout's size, which must not be written to.
	Disks map[string]string `json:"disks"`
	// Dir holds the same files, sparse and laid out like guest.DiskRoot. It must
	// not be written to either: see CopyTo.
	Dir string `json:"dir"`
	// DiskGiB is the size of each disk.
	DiskGiB int `json:"-"`
}

// Bytes measures the files.
func (d *Data) Bytes() (int64, error) {
	bytes, _, err := measure(d.Dir)
	return bytes, err
}

// Data gives the data images for a server, and builds them if need be. Of the
// options, only those count that shape the files. If the server refuses them,
// the error is an *ExitError. The schemas are loaded in order, and the disks grow to fit them.
func (c *Cache) Data(
	ctx context.Context, root *Root, layout guest.Layout, options []guest.Option, schemas ...Schema,
) (*Data, error) {
	if formatters[layout.FS] == nil {
		return nil, fmt.Errorf("unknown file system %q: choose ext4 or xfs", layout.FS)
	}
	size, err := diskBytes(layout)
	if err != nil {
		return nil, err
	}
	layout.MountOptions = ""
	toLoad := loadOptions(root.Server, options)
	options = shapingOptions(root.Server, options)
	if err := checkFit(root.Server, options, size); err != nil {
		return nil, err
	}
	key := digest(root.ID, layout, options)
	if layout.FS == "xfs" {
		key = digest(key, "no holes") // an image under the plain key may have holes in its files
	}
	for _, schema := range schemas {
		key = digest(key, schema.ID, toLoad)
	}
	find := func() (string, bool) { return c.lookup(dataKind, key) }
	dir, err := c.once(ctx, dataKind+"-"+key, find, func(out, scratch string) (string, error) {
		about := fmt.Sprintf("%s on %s (%s)", root.about(), layout.FS, strings.Join(layout.Disks(), ", "))
		c.progress("building the data image of " + about)
		jail, files := Jail{Disks: filepath.Join(scratch, "disks"), Run: scratch}, filepath.Join(out, dataTreeName)
		if err := root.initialise(ctx, jail, layout, options); err != nil {
			return "", err
		}
		for _, schema := range schemas {
			c.progress("loading " + schema.Name + ", once for these settings")
			about += " with " + schema.Name
			if err := root.load(ctx, jail.Disks, layout, toLoad, schema); err != nil {
				return "", err
			}
		}
		if err := errors.Join(copyBlocks(jail.Disks, files, nil), os.RemoveAll(jail.Disks)); err != nil {
			return "", err
		}
		if loaded, _, err := measure(files); err != nil {
			return "", err
		} else if len(schemas) > 0 {
			// An ALTER may copy a table and sort it, and the binary log may hold it again.
			size = max(size, (4*loaded>>30+3)<<30)
		}
		for _, disk := range layout.Disks() {
			image := filepath.Join(out, disk+".img")
			if err := makeDataDisk(ctx, layout.FS, filepath.Join(files, disk), image, scratch, size); err != nil {
				return "", err
			}
		}
		if err := (record{ID: digest(key, rand.Text()), About: about, Manifest: root.Manifest}).write(out); err != nil {
			return "", err
		}
		return c.publish(out, dataKind, key)
	})
	if err != nil {
		return nil, err
	}
	data := &Data{Disks: map[string]string{}, Dir: filepath.Join(dir, dataTreeName)}
	files := []string{dataTreeName}
	for _, disk := range layout.Disks() {
		data.Disks[disk] = filepath.Join(dir, disk+".img")
		files = append(files, disk+".img")
	}
	rec, err := readRecord(dir, files...)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(data.Disks[guest.DataDisk])
	if err != nil {
		return nil, err
	}
	data.ID, data.DiskGiB = rec.ID, int(info.Size()>>30)
	return data, nil
}

// CopyTo copies the files into dir, which can then be a Jail's Disks. Runs of
// zeros become holes.
func (d *Data) CopyTo(dir string) error { return copyBlocks(d.Dir, dir, nil) }

// FillIn is CopyTo without holes, as a server would have left the files on a disk.
func (d *Data) FillIn(dir string) error { return copyBlocks(d.Dir, dir, zeroBlock) }

// copyBlocks copies a tree. A block of zeros becomes filler, or a hole if
// filler is nil.
func copyBlocks(from, to string, filler []byte) error {
	return filepath.WalkDir(from, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimPrefix(path, from))
		if d.IsDir() {
			return os.MkdirAll(target, 0o750)
		}
		// A link that a confined server made would be followed on the host.
		if !d.Type().IsRegular() || filepath.Ext(path) == ".isl" {
			return fmt.Errorf("%s lies outside the data directory; remove DATA DIRECTORY and INDEX DIRECTORY from "+
				"its table", d.Name())
		}
		return copyWith(path, target, 0o640, func(in, out *os.File) error { return copyNonZero(in, out, filler) })
	})
}
