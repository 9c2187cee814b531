package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"powercut/internal/hostfs"
)

// ErrNewer marks a format that this program does not know.
var ErrNewer = errors.New("use a newer powercut")

// WriteJSON stores a record, whole or not at all.
func WriteJSON(path string, v any) error {
	text, err := hostfs.EncodeJSON(v)
	if err != nil {
		return err
	}
	return hostfs.Replace(path, text)
}

// ReadJSON reads a record whose "format" is from 1 up to newest.
func ReadJSON(path string, newest int, v any) error {
	text, err := readBounded(path)
	if err != nil {
		return err
	}
	return DecodeJSON(path, text, newest, v)
}

// DecodeJSON is ReadJSON for the text of a named file.
func DecodeJSON(name string, text []byte, newest int, v any) error {
	// A newer record may not fit v, and is the better thing to report.
	var version struct{ Format int }
	err := json.Unmarshal(text, &version)
	switch {
	case err != nil:
	case version.Format > newest:
		return fmt.Errorf("%s has format %d, and this powercut reads up to %d; %w", name, version.Format, newest,
			ErrNewer)
	case version.Format < 1:
		err = errors.New("it names no format")
	default:
		err = json.Unmarshal(text, v)
	}
	if err != nil {
		return Damaged(name, err)
	}
	return nil
}

// Damaged is the error for a stored file that makes no sense, and why.
func Damaged(name string, why error) error { return fmt.Errorf("%s is damaged: %w", name, why) }

// maxFileBytes bounds a record or a journal that is read.
const maxFileBytes = 512 << 20

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than a stored file may be (%s)", path, Size(maxFileBytes))
	}
	return text, err
}
