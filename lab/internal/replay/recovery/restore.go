package recovery

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"powercut/images"
	"powercut/internal/tail"
	"powercut/verify"
	"powercut/verify/binlog"
)

const (
	// logsMount is where mysqlbinlog finds the logs.
	logsMount = "/mnt/logs"
	// complaintBytes is how much is kept of what a tool prints.
	complaintBytes = 4 << 10
)

// Restore does a point-in-time recovery: it starts a server on a copy of the
// backup, which is the data that the source first started from, and pipes the
// logs in evidenceDir through the image's mysqlbinlog into the image's client.
// The tables, or the error that stopped the replay, go to verify.RestoredDir.
//
// The logs must reach back to the backup. So in a chain of cuts, earlier gives
// the evidence folders of the cuts before, for the logs that they purged.
func Restore(
	ctx context.Context, parent string, config Config, backup *images.Data, evidenceDir string, earlier ...string,
) error {
	logs, err := logsSinceBackup(evidenceDir, earlier)
	if err != nil {
		return fmt.Errorf("find the logs to restore: %w", err)
	}
	c, err := startConsumer(ctx, parent, config, backup, consumerOptions(config))
	if err != nil {
		return fmt.Errorf("start a server to restore into: %w", err)
	}
	defer c.close()

	staged := filepath.Join(c.disks.Path, "logs")
	keys, err := verify.ReadKeyring(os.DirFS(evidenceDir))
	if err != nil {
		return err
	}
	names, complaint, err := stageLogs(logs, keys, staged)
	if err == nil && complaint == "" {
		complaint, err = c.replay(ctx, staged, names)
	}
	if err != nil {
		return err
	}
	dir := filepath.Join(evidenceDir, verify.RestoredDir)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	if complaint != "" {
		return os.WriteFile(filepath.Join(dir, verify.RestoreErrorFile), []byte(config.Workload.WithoutValues(complaint)+"\n"), 0o644)
	}
	return c.collect(ctx, dir)
}

// logsSinceBackup gives the paths of the logs that are older than the index, and
// then of those in it. Copies of later logs are from after the cut.
func logsSinceBackup(evidenceDir string, earlier []string) ([]string, error) {
	recovered := filepath.Join(evidenceDir, verify.BinlogDir)
	index, err := binlog.ReadIndex(os.DirFS(recovered), verify.IndexFile)
	if err != nil {
		return nil, err
	}
	var listed []string
	for _, name := range index.Listed {
		if file := filepath.Join(recovered, name); slices.Contains(index.Present, name) &&
			!slices.Contains(listed, file) {
			listed = append(listed, file)
		}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("%s has none of the logs that its index lists", recovered)
	}

	// An interrupted purge leaves logs on the disk that the index has dropped.
	folders := []string{recovered}
	for _, dir := range append(slices.Clone(earlier), evidenceDir) {
		folders = append(folders, filepath.Join(dir, verify.PurgedDir))
	}
	older := map[string]string{}
	for _, folder := range folders {
		names, err := binlog.List(os.DirFS(folder), ".")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, name := range names {
			if verify.CompareLogNames(name, filepath.Base(listed[0])) < 0 {
				older[name] = filepath.Join(folder, name)
			}
		}
	}
	var logs []string
	for _, name := range slices.SortedFunc(maps.Keys(older), verify.CompareLogNames) {
		logs = append(logs, older[name])
	}
	return append(logs, listed...), nil
}

// stageLogs copies logs into a new folder without their torn tails, as whoever
// restores after an outage would: mysqlbinlog stops at one, and would never
// reach the logs after it. Other damage stays for mysqlbinlog to find. It cannot
// decrypt, so it gets an encrypted log as a server would send it, and damage in
// one is a complaint at once.
func stageLogs(logs []string, keys binlog.Keyring, dir string) (names []string, complaint string, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, "", err
	}
	for _, log := range logs {
		name := filepath.Base(log)
		staged := filepath.Join(dir, name)
		summary, err := decryptLog(log, staged, keys)
		switch {
		case err != nil && !errors.Is(err, binlog.ErrNotBinlog):
			return nil, "", err
		case summary.End == binlog.Encrypted:
			return nil, "", fmt.Errorf("cannot decrypt %s for mysqlbinlog: %s", name, summary.Encryption.Problem)
		case summary.End == binlog.Torn && summary.Transactions == 0:
			continue
		case summary.End == binlog.Torn:
			err = os.Truncate(staged, summary.ValidBytes)
		case summary.End == binlog.Damaged && summary.Encryption != nil:
			d := summary.Damage
			return nil, fmt.Sprintf("%s is damaged at byte %d: %s", name, d.Offset, d.Detail), nil
		case summary.End != binlog.Whole:
			err = copyFile(log, staged)
		}
		if err != nil {
			return nil, "", err
		}
		names = append(names, name)
	}
	return names, "", nil
}

// decryptLog copies a log as far as it can be read. A plain one stays as it is.
func decryptLog(from, to string, keys binlog.Keyring) (binlog.Summary, error) {
	in, err := os.Open(from)
	if err != nil {
		return binlog.Summary{}, err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return binlog.Summary{}, err
	}
	plain := bufio.NewWriter(out)
	summary, err := binlog.Options{Keyring: keys}.Read(in, binlog.Handler{Plain: plain})
	return summary, cmp.Or(errors.Join(plain.Flush(), out.Close()), err)
}

var (
	// The client's own errors, such as a lost connection, are numbered 2xxx.
	serverRefusal = regexp.MustCompile(`(?m)^ERROR [13-9]\d{3,}\b.*`)
	logRefusal    = regexp.MustCompile(`(?m)^ERROR: .*`)
)

// replay gives what mysqlbinlog or the server had against the logs, if anything.
func (c *consumer) replay(ctx context.Context, dir string, names []string) (complaint string, err error) {
	if len(names) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.limit)
	defer cancel()
	root := c.config.Root
	argv := []string{root.Server.BinlogTool, "--no-defaults", "--verify-binlog-checksum"}
	for _, name := range names {
		argv = append(argv, path.Join(logsMount, name))
	}
	reader := root.Confine(ctx, images.Jail{ReadOnly: map[string]string{logsMount: dir}}, argv...)
	client := root.Client(ctx, c.run.Path)
	// The end is kept, since MariaDB's client prints the whole statement before its error.
	readerSaid, clientSaid := &tail.Buffer{Limit: complaintBytes}, &tail.Buffer{Limit: complaintBytes}
	reader.Stderr, client.Stderr = readerSaid, clientSaid

	in, out, err := os.Pipe()
	if err != nil {
		return "", err
	}
	reader.Stdout, client.Stdin = out, in
	readerErr, clientErr := reader.Start(), client.Start()
	in.Close()
	out.Close()
	if readerErr == nil {
		readerErr = reader.Wait()
	}
	if clientErr == nil {
		clientErr = client.Wait()
	}

	// mysqlbinlog exits 0 after damage in a log that is marked as in use, and MariaDB 11.8 leaves that mark.
	skipped := readerErr == nil && logRefusal.MatchString(readerSaid.String())
	switch {
	case readerErr == nil && clientErr == nil && !skipped:
		return "", nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("waiting %s for the restore to replay the logs: %w; try a shorter --load", c.config.limit,
			ctx.Err())
	case clientErr != nil && !skipped:
		complaint = serverRefusal.FindString(clientSaid.String())
	default:
		complaint = logRefusal.FindString(readerSaid.String())
	}
	if complaint == "" || shortageIn(complaint) != "" {
		return "", fmt.Errorf("replay the logs: %w: %s", errors.Join(readerErr, clientErr),
			strings.TrimSpace(readerSaid.String()+clientSaid.String()))
	}
	return complaint, nil
}
