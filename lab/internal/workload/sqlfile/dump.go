package sqlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"powercut/images"
	"powercut/internal/hostfs"
	"powercut/verify"
)

const (
	maxDumpBytes = 128 << 30
	// maxNames bounds the databases of a dump, and its definers.
	maxNames = 10_000
	// unnamedDatabase gets the tables of a dump that names none.
	unnamedDatabase = "app"
)

// SystemDatabases are the server's own. A dump's part for them is left out: it would replace the lab's accounts.
var SystemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

// Dump is a file for --schema, read through once.
type Dump struct {
	Name string
	// SHA256 is that of the SQL that is loaded.
	SHA256 string
	// Databases are those that it fills. The first is the default one of the user's SQL.
	Databases []string

	open     func() (io.ReadCloser, error)
	charset  string
	definers []string
	// made is the database that the lab makes, for a dump that selects none.
	made string
	// hasSQL is set by a line that is neither blank nor a comment.
	hasSQL bool
}

// ReadDump reads what mysqldump wrote, or SQL like it, plain or gzipped.
func ReadDump(ctx context.Context, path string) (*Dump, error) {
	return scan(ctx, filepath.Base(path), func() (io.ReadCloser, error) { return hostfs.OpenRegular(path) })
}

// DumpOf is ReadDump for a text.
func DumpOf(ctx context.Context, s Source) (*Dump, error) {
	return scan(ctx, s.Name, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(s.Text)), nil })
}

func scan(ctx context.Context, name string, open func() (io.ReadCloser, error)) (*Dump, error) {
	d := &Dump{Name: name, open: open}
	if err := d.copy(ctx, io.Discard); err != nil {
		return nil, err
	} else if !d.hasSQL {
		return nil, fmt.Errorf("%s has no statement to load; did its export fail?", name)
	}
	if len(d.Databases) > 0 {
		d.made = ""
	} else if d.made = cmp.Or(d.made, unnamedDatabase); slices.Contains(SystemDatabases, d.made) {
		return nil, fmt.Errorf("%s is a dump of the server's own database %s; give one of your tables", name, d.made)
	} else {
		d.Databases = []string{d.made}
	}
	if slices.Contains(d.Databases, verify.Database) {
		return nil, fmt.Errorf("%s uses the database %s, which is the lab's own; rename it", name, verify.Database)
	}
	return d, nil
}

// Schema gives the dump for a data image to load.
func (d *Dump) Schema() images.Schema {
	var prelude strings.Builder
	if d.made != "" {
		fmt.Fprintf(&prelude, "CREATE DATABASE %s;\n", Quote(d.made))
	}
	// A trigger or a view whose definer is missing fails when it is used.
	for _, definer := range d.definers {
		fmt.Fprintf(&prelude, "CREATE USER IF NOT EXISTS %s /*!50706 ACCOUNT LOCK */ /*M!100402 ACCOUNT LOCK */;\n"+
			"GRANT ALL ON *.* TO %[1]s;\n", definer)
	}
	return images.Schema{
		Name: d.Name, ID: d.SHA256, Prelude: prelude.String(), Database: d.made, Charset: cmp.Or(d.charset, "utf8mb4"),
		WriteTo: func(ctx context.Context, w io.Writer) error {
			again := &Dump{Name: d.Name, open: d.open}
			if err := again.copy(ctx, w); err != nil || again.SHA256 == d.SHA256 {
				return err
			}
			return fmt.Errorf("%s changed while it was being read", d.Name)
		},
	}
}

// Quote gives a name as SQL.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// otherArchive finds the formats that people pack a dump in, apart from gzip.
var otherArchive = [][]byte{[]byte("PK\x03\x04"), []byte("\xfd7zXZ"), []byte("\x28\xb5\x2f\xfd"), []byte("BZh")}

// copy writes the SQL to load, with every line in its place, and notes what the dump needs.
func (d *Dump) copy(ctx context.Context, to io.Writer) error {
	f, err := d.open()
	if err != nil {
		return err
	}
	defer f.Close()
	raw := bufio.NewReader(f)
	var unpacked io.Reader = raw
	head, _ := raw.Peek(8) // a shorter file is no archive
	if slices.ContainsFunc(otherArchive, func(magic []byte) bool { return bytes.HasPrefix(head, magic) }) {
		return fmt.Errorf("%s is packed in another way than gzip; unpack it first", d.Name)
	} else if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		if unpacked, err = gzip.NewReader(raw); err != nil {
			return fmt.Errorf("read %s: %w", d.Name, err)
		}
	}
	// The bytes of a dump are in whatever character sets it names, so only a byte order mark changes them.
	in := bufio.NewReaderSize(transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop)), 64<<10)
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(to, sum), 64<<10)
	var lines lineFilter
	var total int64
	for start, keep := true, true; ; {
		part, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("read %s: %w", d.Name, err)
		}
		if total += int64(len(part)); total > maxDumpBytes || len(d.Databases)+len(d.definers) > maxNames {
			return fmt.Errorf("%s has more than %d GiB of SQL, or %d databases and definers; give a part of it", d.Name,
				maxDumpBytes>>30, maxNames)
		}
		text, ends := bytes.CutSuffix(part, []byte("\n"))
		if ends {
			text = bytes.TrimSuffix(text, []byte("\r"))
		}
		if start {
			keep = lines.keep(d, text)
		}
		if start = ends; !keep {
			text = nil
		}
		if _, err := out.Write(text); err != nil || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if ends {
			_ = out.WriteByte('\n') // the error sticks
		}
		if errors.Is(err, io.EOF) {
			err = out.Flush()
			d.SHA256 = hex.EncodeToString(sum.Sum(nil))
			return err
		}
	}
}

// namePattern turns case folding off, which over all of Unicode would add 10 ms to each start of the program.
const namePattern = "((?-i)`(?:[^`]|``)+`|\"[^\"]+\"|'[^']*'|[\\w$\\x{80}-\\x{10ffff}]+)"

var (
	// ofTopology are the statements that tie a dump to its source's log.
	ofTopology = regexp.MustCompile(`(?i)^(/\*M?!\d* )?(SET (@@)?GLOBAL[. ](GTID_PURGED|GTID_SLAVE_POS)|` +
		`CHANGE (MASTER|REPLICATION SOURCE)\b|(START|STOP) (ALL )?(SLAVE|REPLICA)S?\b)`)
	selects = regexp.MustCompile(`(?i)(?:^|;)\s*(USE|CREATE (?:OR REPLACE )?(?:DATABASE|SCHEMA))\s+` +
		`(?:(?:/\*!\d+ )?IF NOT EXISTS(?:\*/)?\s+)?` + namePattern)
	// indexHint can start a line in the body of a routine or a trigger.
	indexHint = regexp.MustCompile(`(?i)USE\s+(INDEX|KEY)$`)
	header    = regexp.MustCompile(`^-- Host: .*\sDatabase: (.+)`)
	setNames  = regexp.MustCompile(`(?i)^(?:/\*!\d+ +)?SET NAMES '?(\w+)`)
	definer   = regexp.MustCompile(`(?i)\bDEFINER\s*=\s*` + namePattern + `@` + namePattern)
)

// lineFilter goes by lines, since a dump escapes the line ends in its data.
type lineFilter struct {
	// inSystem is set within the part for a system database, and inTopology within such a statement.
	inSystem, inTopology bool
}

// keep reads the start of a line, and reports whether the line is loaded.
func (f *lineFilter) keep(d *Dump, line []byte) bool {
	d.hasSQL = d.hasSQL || len(bytes.TrimSpace(line)) > 0 && !bytes.HasPrefix(line, []byte("--"))
	if f.inTopology || ofTopology.Match(line[:min(len(line), 80)]) {
		f.inTopology = !bytes.HasSuffix(bytes.TrimSpace(line), []byte(";"))
		return false
	}
	if word := bytes.ToUpper(line[:min(len(line), 7)]); bytes.HasPrefix(word, []byte("INSERT ")) ||
		bytes.HasPrefix(word, []byte("REPLACE")) || bytes.HasPrefix(word, []byte("(")) {
		return !f.inSystem
	}
	if bytes.HasPrefix(line, []byte("--")) {
		if m := header.FindSubmatch(line); m != nil {
			d.made = strings.TrimSpace(string(m[1]))
		}
		return true
	}
	for _, m := range selects.FindAllSubmatch(line, -1) {
		if indexHint.Match(m[0]) {
			continue
		}
		name := unquote(string(m[2]))
		if f.inSystem = slices.Contains(SystemDatabases, name); !f.inSystem && !slices.Contains(d.Databases, name) {
			d.Databases = append(d.Databases, name)
		}
	}
	if m := setNames.FindSubmatch(line); m != nil && d.charset == "" {
		d.charset = string(m[1])
	}
	for _, m := range definer.FindAllSubmatch(line, -1) {
		account := Quote(unquote(string(m[1]))) + "@" + Quote(unquote(string(m[2])))
		if !f.inSystem && account != "`root`@`localhost`" && !slices.Contains(d.definers, account) {
			d.definers = append(d.definers, account)
		}
	}
	return !f.inSystem
}

func unquote(name string) string {
	if quote := name[:1]; strings.Contains("`\"'", quote) {
		return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	return name
}
