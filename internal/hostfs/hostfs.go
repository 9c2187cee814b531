// Package hostfs is what stored folders and cached images need of the host's file
// system: files that appear whole or not at all, a link to the newest folder, locks
// that end with their process, sizes and hashes.
package hostfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Exists reports whether anything has the name, even a link to nothing.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Replace writes a file whole or not at all, even if the host loses power. The
// name is durable only once its folder is synced. No link is followed, since a
// stored folder may come from anybody.
func Replace(path string, content []byte) error {
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o644))
	if err == nil {
		if _, err = draft.Write(content); err == nil {
			err = draft.CloseAtomicallyReplace()
		}
		err = cmp.Or(err, draft.Cleanup())
	}
	// The draft's name would mean nothing to the user.
	if cause, ok := errors.AsType[unix.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: cause}
	}
	return err
}

// EncodeJSON gives a value as it is stored.
func EncodeJSON(v any) ([]byte, error) {
	text, err := json.MarshalIndent(v, "", "  ")
	return append(text, '\n'), err
}

// WriteJSON writes a value into a folder that is made durable or published as a whole.
func WriteJSON(path string, v any) error {
	text, err := EncodeJSON(v)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// Latest is the name of the link that MarkLatest makes.
const Latest = "latest"

// MarkLatest points a link beside a folder at it. The link is a convenience,
// and some file systems have none, so a failure goes unreported.
func MarkLatest(dir string) {
	_ = renameio.Symlink(filepath.Base(dir), filepath.Join(filepath.Dir(dir), Latest))
}

// ErrLocked marks a file whose lock another holds.
var ErrLocked error = unix.EWOULDBLOCK

// Lock opens a file or a folder with the flags, and locks it without waiting.
func Lock(path string, flags int) (unlock func(), err error) {
	lock := flock.New(path, flock.SetFlag(flags), flock.SetPermissions(0o644))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or[error](err, &fs.PathError{Op: "lock", Path: path, Err: ErrLocked})
	}
	return func() { _ = lock.Unlock() }, nil
}

// Sync makes a file durable, or the names in a folder.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Publish is Replace with a durable name. Whatever the umask, a collector that
// runs as another user can read the file.
func Publish(path string, content []byte) error {
	if err := Replace(path, content); err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o644), Sync(filepath.Dir(path)))
}

// FindProgram gives the absolute path of the first candidate that can be run. A bare name is looked for on the PATH.
func FindProgram(candidates ...string) (path string, found bool) {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.Abs(path)
			return path, err == nil
		}
	}
	return "", false
}
