package images

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"powercut/guest"
	"powercut/internal/hostfs"
)

const (
	// recipe is part of every key. Raise it when the same packages should give
	// a different image.
	recipe = 1
	// recordFormat is the version of recordFile.
	recordFormat = 1
	recordFile   = "manifest.json"
)

// Package is one input of an image.
type Package struct {
	// Source is "debian", "conda-forge", "local" for the user's own files, or
	// "container" for a container image, whose SHA256 is its digest.
	Source  string `json:"source"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256"`
}

// Manifest says what an image was built from.
type Manifest struct {
	Packages []Package `json:"packages"`
}

// Digest is that of the container image among the packages, or "".
func (m Manifest) Digest() string {
	for _, p := range m.Packages {
		if p.Source == containerSource {
			return "sha256:" + p.SHA256
		}
	}
	return ""
}

func newManifest(packages []Package) Manifest {
	slices.SortFunc(packages, func(a, b Package) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name), cmp.Compare(a.SHA256, b.SHA256))
	})
	return Manifest{slices.Compact(packages)}
}

// record describes a cached image. Its paths are relative to the entry.
type record struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	About  string `json:"about"`
	Manifest

	Server *guest.Server `json:"server,omitempty"`

	Release   string              `json:"release,omitempty"`
	Modules   []string            `json:"modules,omitempty"`
	FSModules map[string][]string `json:"fs_modules,omitempty"`
}

func (r record) write(dir string) error {
	r.Format = recordFormat
	return hostfs.WriteJSON(filepath.Join(dir, recordFile), r)
}

// readRecord also makes sure that the named files of the entry are there.
func readRecord(dir string, files ...string) (record, error) {
	var r record
	text, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if r.Format > recordFormat {
		return r, fmt.Errorf("the cached image %s has format %d, and this powercut reads format %d: upgrade, "+
			"or set POWERCUT_CACHE to another folder", dir, r.Format, recordFormat)
	}
	if err == nil && r.Format < 1 {
		err = errors.New("its manifest has no format")
	}
	if err == nil && !r.staysInside() {
		err = errors.New("its manifest names a path outside it")
	}
	for _, name := range files {
		if err == nil {
			_, err = os.Stat(filepath.Join(dir, name))
		}
	}
	if err != nil {
		return r, damaged(dir, err)
	}
	return r, nil
}

// staysInside matters for an imported image.
func (r record) staysInside() bool {
	paths := slices.Concat(slices.Concat(slices.Collect(maps.Values(r.FSModules))...), r.Modules)
	if r.Server != nil {
		paths = append(paths, "."+r.Server.MessagesDir, "."+r.Server.PluginDir)
	}
	return !slices.ContainsFunc(paths, func(path string) bool { return !filepath.IsLocal(path) })
}

func damaged(dir string, cause error) error {
	return fmt.Errorf("the cached image %s is damaged: %w; run `powercut image prune --all`", dir, cause)
}
