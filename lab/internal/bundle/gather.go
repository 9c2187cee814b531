package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"powercut/images"
	"powercut/internal/hostfs"
	"powercut/lab/internal/settings"
	"powercut/lab/internal/store"
)

// A stored folder can gain files of its user's, so only known kinds go in.
var (
	evidenceName = regexp.MustCompile(
		`(\.(json|jsonl|tsv|toml|log)|/binlog\.(\d+|index)|/no-recovery|/restored/error|` +
			`trace/events|/cuts/\d+(/(recoveries|guest-checks)/\d+)?(/replica)?/keyring)$`,
	)
	recordingName = regexp.MustCompile(`(\.base|trace/data)$`)
	// inRun is all that lies at the top of a run's folder.
	inRun = regexp.MustCompile(`^(run\.json|settings\.json|cuts|bases)$`)
	// ownHeader is what a night, a benchmark or the like says of itself.
	ownHeader = regexp.MustCompile(`^((cost/)?[^/]+\.jsonl?|trials/[^/]+/bench\.json)$`)
	// derivedName is what powercut works out from the evidence, and a bundle has afresh.
	derivedName = regexp.MustCompile(
		`/(verdict\.json|plan\.toml|report\.(html|md)|profile[a-z-]*\.txt|reserve)$|\.(svg|csv|xml|prom)$`)
)

// gather copies a stored folder's evidence into the tree, and names what it
// did not know.
func (t *tree) gather(ctx context.Context, source string, recordings, rows bool) (leftOut []string, err error) {
	var private privateRun
	err = fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("read %s: %w", source, err)
		}
		target, file := path.Join(evidenceDir, name), filepath.Join(source, name)
		ofRun := name != "." && store.Started(filepath.Dir(file))
		if entry.IsDir() && !rows {
			if err := private.enter(ctx, t, file, target); err != nil {
				return err
			}
		}
		switch {
		case name == ".":
		case private.holdsRows(target):
		case !entry.IsDir() && derivedName.MatchString(target) && (ofRun || entry.Name() != store.PlanFile):
		case recordingName.MatchString(target) && !recordings:
		case ofRun && !inRun.MatchString(entry.Name()), entry.Name()[0] == '.':
			leftOut = append(leftOut, name)
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case !entry.Type().IsRegular() || !isEvidence(target):
			leftOut = append(leftOut, name)
		case ofRun && entry.Name() == store.HeaderFile:
			text, err := withoutHostPaths(filepath.Dir(file))
			if err != nil {
				return err
			}
			return t.addBytes(ctx, target, text)
		case ownHeader.MatchString(name) && !ofRun:
			text, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return t.addBytes(ctx, target, elideFolders(text))
		default:
			return t.addFile(ctx, target, file)
		}
		return nil
	})
	return leftOut, err
}

func isEvidence(name string) bool {
	return strings.HasPrefix(name, evidenceDir+"/") && path.Base(name) != verdictFile &&
		(evidenceName.MatchString(name) || recordingName.MatchString(name))
}

// elided stands for a folder of the host on which a run was made.
const elided = ".../"

// withoutHostPaths gives a run's header with only the last part of each path
// of the lab's host. A device's name says which disk was tested, and stays.
func withoutHostPaths(dir string) ([]byte, error) {
	run, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	trial, configs := &run.Header.Trial, []*settings.Config{run.Header.Config}
	if replica := run.Header.Replica; replica != nil {
		configs = append(configs, replica.Config)
	}
	serverPrefix, serverPath := images.ServerPath(trial.Server)
	paths := append(trial.Files(), &serverPath)
	if !strings.HasPrefix(trial.Disk, "/dev/") {
		paths = append(paths, &trial.Disk)
	}
	if device := run.Header.Device; device != nil && !strings.HasPrefix(device.Path, "/dev/") {
		paths = append(paths, &device.Path)
	}
	for _, config := range configs {
		for i := range config.Files {
			paths = append(paths, &config.Files[i])
		}
	}
	var folders []string
	for _, p := range paths {
		if folder, name := path.Split(*p); len(folder) > 1 {
			folders, *p = append(folders, folder), elided+name
		}
	}
	trial.Server = serverPrefix + serverPath
	if len(folders) == 0 {
		return os.ReadFile(filepath.Join(dir, store.HeaderFile))
	}
	// The name must stay the one that its group lists, where a quote comes before it.
	trial.Name = string(elideFolders([]byte(`"` + trial.Name))[1:])
	slices.SortFunc(folders, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, folder := range folders {
		pairs = append(pairs, folder, elided)
	}
	elide := strings.NewReplacer(pairs...)
	for _, config := range configs {
		for name, origin := range config.Origins {
			config.Origins[name] = elide.Replace(origin)
		}
		for i, warning := range config.Warnings {
			config.Warnings[i] = elide.Replace(warning)
		}
	}
	return hostfs.EncodeJSON(run.Header)
}

var (
	absoluteFolder = regexp.MustCompile(`([ "'=(]|\\n|-archive:)(/[^\s/"'\\]+)+/`)
	// sharedFolder is one of the guest's, or of devices.
	sharedFolder = regexp.MustCompile(`^[^/]*/(dev|disk|usr)/`)
)

// elideFolders does the same for JSON of any shape, where a path can also be
// part of a command or an error.
func elideFolders(text []byte) []byte {
	return absoluteFolder.ReplaceAllFunc(text, func(match []byte) []byte {
		if sharedFolder.Match(match) {
			return match
		}
		return absoluteFolder.ReplaceAll(match, []byte("${1}"+elided))
	})
}
