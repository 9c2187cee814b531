package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"powercut/internal/hostfs"
	"powercut/lab/internal/inspect"
	"powercut/lab/internal/scratch"
	"powercut/lab/internal/store"
)

// Order says what bundle to make.
type Order struct {
	// File is the archive, which must not exist.
	File string
	// Key, unless empty, signs it: a private SSH key, or the public half of
	// one in an agent.
	Key string
	// Recordings adds the disk images and the written data, on which no verdict rests.
	Recordings bool
	// Rows adds the files that can hold the user's own rows. Recordings hold them all, and imply it.
	Rows bool
	Reference
	// Version is that of the program.
	Version string
	// User gets the progress, and whatever ssh-keygen has to say.
	User io.Writer
}

// Made is a bundle that was written, and then opened as a reader would.
type Made struct {
	*Bundle
	Bytes int64 `json:"bytes"`
	// LeftOut are the files of the folder that are none of powercut's.
	LeftOut []string `json:"left_out,omitempty"`
}

// FileFor names the bundle of a stored folder.
func FileFor(dir string) string {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return folderName(filepath.Base(dir)) + "-bundle.tar.gz"
}

func folderName(name string) string {
	if name = strings.Trim(store.SafeName(name), "-."); name == "" || smallFiles[name] > 0 {
		return "powercut"
	}
	return fmt.Sprintf("%.80s", name)
}

// Check refuses an order that cannot be filled, so that no experiment is run for it.
func (o Order) Check(ctx context.Context) error {
	if err := o.check(); err != nil {
		return err
	}
	if hostfs.Exists(o.File) {
		return fmt.Errorf("%s exists already; remove it, or name another file for the bundle", o.File)
	}
	partial, err := o.partial()
	if err != nil {
		return err
	}
	partial.Close()
	os.Remove(partial.Name())
	if o.Key != "" {
		return checkKey(ctx, o.Key)
	}
	return nil
}

func (o Order) partial() (*os.File, error) {
	name := fmt.Sprintf(".powercut-%d-%d.partial", os.Getpid(), time.Now().UnixNano())
	f, err := os.OpenFile(filepath.Join(filepath.Dir(o.File), name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w; name a file in a folder that you can write to", o.File,
			errors.Unwrap(err))
	}
	return f, nil
}

// Create packs a stored folder, and changes nothing in it. The archive appears
// only once it is whole and has passed Open.
func Create(ctx context.Context, source string, o Order) (*Made, error) {
	if err := o.Check(ctx); err != nil {
		return nil, err
	}
	original, err := inspect.Open(source)
	if err != nil {
		return nil, err
	}
	// The copy may lack the recordings, and with them the sign of a contradiction.
	runs, err := allRuns(source, original)
	if err != nil {
		return nil, err
	}
	if all := contradictions(original, runs); len(all) > 0 {
		return nil, fmt.Errorf("%s cannot be bundled, since it contradicts itself: %s; "+
			"restore it from a copy, or run it again", source, all[0])
	}
	temp, err := scratch.New(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer temp.Remove()
	t, made := newTree(filepath.Join(temp.Path, "bundle")), new(Made)
	h := Header{
		Format: format, Made: time.Now().UTC().Truncate(time.Second), Powercut: o.Version, Program: thisProgram(),
		Signed: o.Key != "", Recordings: o.Recordings, Reference: o.Reference,
	}
	fmt.Fprintf(o.User, "packing %s\n", source)
	if made.LeftOut, err = t.gather(ctx, source, o.Recordings, o.Rows || o.Recordings); errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%s is too large for a bundle: %w; bundle its trials one by one, without --recordings",
			source, err)
	} else if err != nil {
		return nil, err
	}
	if err := t.complete(ctx, h, original); err != nil {
		return nil, fmt.Errorf("%s cannot be bundled: %w", source, err)
	}
	if h.Signed {
		signature, err := sign(ctx, o.Key, filepath.Join(t.dir, manifestFile), o.User)
		if err == nil {
			err = t.addBytes(ctx, signatureFile, signature)
		}
		if err != nil {
			return nil, err
		}
	}
	return made, made.publish(ctx, t, h, o)
}

// complete adds to the evidence all that follows from it, and the manifest.
func (t *tree) complete(ctx context.Context, h Header, original *inspect.Result) error {
	j, err := judge(ctx, t.dir, h)
	if err != nil {
		return err
	}
	verdict, err := hostfs.EncodeJSON(original.Value)
	if err != nil {
		return err
	}
	// The copy lacks the host's folders, which the names of trials and of servers may have.
	if err := new(comparison).compare(elideFolders(verdict), elideFolders(j.files[verdictFile])); err != nil {
		return fmt.Errorf("the folder has %w once copied; "+
			"wait for any run that is writing to it, and replace its links by files", err)
	}
	if j.files[headerFile], err = hostfs.EncodeJSON(h); err != nil {
		return err
	}
	for name, content := range j.files {
		if err := t.addBytes(ctx, name, content); err != nil {
			return err
		}
	}
	return t.addBytes(ctx, manifestFile, formatManifest(t.sums))
}

func (m *Made) publish(ctx context.Context, t *tree, h Header, o Order) error {
	f, err := o.partial()
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	err = t.pack(ctx, f, folderName(stem(o.File)), h.Made)
	if err == nil {
		m.Bytes, err = f.Seek(0, io.SeekCurrent)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("write %s: %w", o.File, err)
	}
	if m.Bundle, err = Open(ctx, f.Name(), nil); err != nil {
		return fmt.Errorf("the bundle would not verify, so it was not kept: %w", err)
	}
	m.Path = o.File
	// A link never replaces a file, but not every file system has links.
	if err := os.Link(f.Name(), o.File); err == nil || hostfs.Exists(o.File) {
		return err
	}
	return os.Rename(f.Name(), o.File)
}

// pack writes the tree under one folder, with the header first, and with
// nothing of the user or the host.
func (t *tree) pack(ctx context.Context, w io.Writer, top string, at time.Time) error {
	zipped := gzip.NewWriter(w)
	zipped.ModTime = at
	archive := tar.NewWriter(zipped)
	rank := func(name string) int {
		if name == headerFile {
			return -1
		}
		return min(1, strings.Count(name, "/"))
	}
	names := slices.Sorted(maps.Keys(t.sums))
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	for _, name := range names {
		header := &tar.Header{Name: path.Join(top, name), Mode: 0o644, ModTime: at}
		if err := packFile(ctx, archive, filepath.Join(t.dir, name), header); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packFile(ctx context.Context, archive *tar.Writer, file string, h *tar.Header) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	h.Size = info.Size()
	if err := archive.WriteHeader(h); err != nil {
		return err
	}
	_, err = io.Copy(archive, interruptible{ctx, f})
	return err
}
