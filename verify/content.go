package verify

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
)

// UserTables is what a server showed of the tables outside the lab's Database.
type UserTables struct {
	Tables []TableContent `json:"tables"`
	Checks []CheckResult  `json:"checks,omitempty"`
}

// TableContent is the digest of one such table. It holds none of its values.
type TableContent struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// Definition is a hash of SHOW CREATE TABLE.
	Definition string `json:"definition"`
	RowDigest
	// FullText is what each full-text index found for words of the newest rows.
	FullText map[string]RowDigest `json:"full_text,omitempty"`
	// Check is the answer to CHECK TABLE, and BadIndexes are those that hold other
	// entries than the rows imply. A reference server is asked for neither.
	Check      []string `json:"check,omitempty"`
	BadIndexes []string `json:"bad_indexes,omitempty"`
}

func (t TableContent) String() string { return t.Schema + "." + t.Name }

// RowDigest stands for rows in any order: their number, and the sum of their CRCs.
type RowDigest struct {
	Rows int64  `json:"rows"`
	Sum  string `json:"sum"`
}

// CheckResult is the answer to one of the user's checks, which must have no rows.
type CheckResult struct {
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Error string `json:"error,omitempty"`
}

// Reference is what a server held that was given the survivors of a cut, from the
// binary log as it was written.
type Reference struct {
	Format    int `json:"format"`
	Cut       int `json:"cut"`
	Survivors Set `json:"survivors,omitempty"`
	// States differ in how far they go into the unmarked transactions after the
	// last survivor, such as a DDL statement that was under way. Any is right.
	States []ReferenceState `json:"states,omitempty"`
	// Missing says why there are no states, or why the right one may be absent.
	Missing string `json:"missing,omitempty"`
	// Unlogged are the schemas that the binary log's filters leave out.
	Unlogged []string `json:"unlogged,omitempty"`
}

// ReferenceState is the tables after the survivors and so many unmarked transactions.
type ReferenceState struct {
	Unmarked int            `json:"unmarked"`
	Tables   []TableContent `json:"tables"`
}

// ContentDifference is a table that is not as expected.
type ContentDifference struct {
	Table   TableContent
	Finding string
	Detail  string
	// OfRows is set if both sides have the table with one definition, and other rows.
	OfRows bool
}

// Differences holds tables against the expected ones, apart from the unlogged schemas.
func (ref *Reference) Differences(have, want []TableContent) (all []ContentDifference) {
	expected := map[[2]string]TableContent{}
	for _, w := range want {
		expected[[2]string{w.Schema, w.Name}] = w
	}
	add := func(t TableContent, finding string, ofRows bool, format string, args ...any) {
		if !slices.Contains(ref.Unlogged, t.Schema) {
			all = append(all, ContentDifference{t, finding, t.String() + " " + fmt.Sprintf(format, args...), ofRows})
		}
	}
	for _, h := range have {
		w, there := expected[[2]string{h.Schema, h.Name}]
		delete(expected, [2]string{h.Schema, h.Name})
		switch {
		case !there:
			add(h, WrongContent, false, "is there, and no surviving statement made it")
		case h.Definition != w.Definition:
			add(h, WrongContent, false, "has another definition than the surviving statements give it")
		case h.Rows != w.Rows:
			add(h, WrongContent, true, "has %s where the surviving transactions leave %d",
				plural(int(h.Rows), "row"), w.Rows)
		case h.Sum != w.Sum:
			add(h, WrongContent, true, "has other values than the surviving transactions leave")
		case !maps.Equal(h.FullText, w.FullText):
			add(h, TableCorrupt, false, "has the right rows, but a full-text index finds others than it should")
		}
	}
	for _, w := range want {
		if _, absent := expected[[2]string{w.Schema, w.Name}]; absent {
			add(w, WrongContent, false, "is gone")
		}
	}
	return all
}

// Survivors are the attempts of a cut of which the table has a mark.
func (r *Recovered) Survivors(cut int) Set { return r.Table.committed().of(cut) }

// Unmarked gives how many unmarked transactions the tables must hold after the
// last survivor, if the binary log can tell.
func (r *Recovered) Unmarked(cut int) (n int, known bool) {
	survivors := r.Survivors(cut)
	known = r.Binlog.Complete && len(survivors) > 0 && slices.Equal(survivors, r.Binlog.committed().of(cut))
	if !known {
		return 0, false
	}
	return r.Binlog.Unmarked, true
}

// ReadUserTables gives the user's tables in a folder of raw evidence.
func ReadUserTables(fsys fs.FS, dir string) (*UserTables, error) {
	var server ServerState
	err := readJSON(fsys, path.Join(dir, ServerFile), ServerFormat, &server, &server.Format)
	if err == nil && server.User == nil {
		err = fmt.Errorf("%s does not describe them", ServerFile)
	}
	return server.User, err
}

// ReadContent fills in Content from a folder of raw evidence. Read does so too, and
// this is for a folder that has got its ReferenceFile since.
func (r *Recovered) ReadContent(fsys fs.FS) {
	if r.Content = nil; !r.Workload.UserTables || r.Down != nil || !r.Table.Complete {
		return
	}
	r.Content = new(Content)
	c := r.Content
	have, err := ReadUserTables(fsys, ".")
	if err != nil {
		c.unread("%v", err)
		return
	}
	c.Tables, c.Checks = len(have.Tables), len(have.Checks)
	for _, check := range have.Checks {
		if check.Error != "" {
			c.Unread = note(c.Unread, "the check %q did not run: %s", check.Name, check.Error)
		} else if check.Rows > 0 {
			c.defect(CheckFailed, "%q returned %s", check.Name, plural(int(check.Rows), "row"))
		}
	}
	c.readUserChecks(have.Tables)
	ref := new(Reference)
	switch err := readJSON(fsys, ReferenceFile, ReferenceFormat, ref, &ref.Format); {
	case r.Workload.Traits().Blocks && !r.Table.LogBin:
		c.Complete, c.NotCompared = true, "the content of your tables (the binlog is off)"
	case err != nil:
		c.unread("%v", err)
	case !slices.Equal(ref.Survivors, r.Survivors(ref.Cut)):
		c.unread("%s is for other transactions than those that survived", ReferenceFile)
	default:
		r.compareContent(have.Tables, ref)
	}
	if r.Restored != nil && r.Restored.Table.Complete {
		restored, err := ReadUserTables(fsys, RestoredDir)
		if err != nil {
			c.unread("after the restore: %v", err)
			return
		}
		for _, d := range ref.Differences(restored.Tables, have.Tables) {
			c.defect(RestoreDiffers, "%s is not restored as it was recovered", d.Table)
		}
	}
}

func (r *Recovered) compareContent(have []TableContent, ref *Reference) {
	c := r.Content
	c.Complete = true
	if len(ref.Unlogged) > 0 {
		c.NotCompared = clip(fmt.Sprintf("the content of %q (the binlog filters leave that out)", ref.Unlogged))
	}
	var closest []ContentDifference
	var matches []int
	// only names the table that differs from the state that the binlog gives, if just one does.
	var only string
	logged, known := r.Unmarked(ref.Cut)
	asLogged := slices.IndexFunc(ref.States, func(s ReferenceState) bool { return s.Unmarked == logged })
	for i, state := range ref.States {
		differences := ref.Differences(have, state.Tables)
		if i == asLogged && len(differences) == 1 {
			only = ": " + differences[0].Detail
		}
		if len(differences) == 0 {
			matches = append(matches, state.Unmarked)
		} else if closest == nil || len(differences) < len(closest) {
			closest = differences
		}
	}
	const statement = "a statement that commits by itself, such as DDL,"
	switch {
	case len(matches) > 0 && (!known || slices.Contains(matches, logged)):
	case ref.Missing != "" || len(ref.States) == 0:
		c.unread("%s", cmp.Or(ref.Missing, "the reference server gave no state"))
	case len(matches) == 0:
		for _, d := range closest {
			c.defect(d.Finding, "%s", d.Detail)
		}
	case matches[0] < logged:
		c.defect(MissingFromTable, "%s is in the binlog, but the tables are as before it", statement)
	default:
		c.defect(MissingFromBinlog, "%s changed the tables, but is not in the binlog%s", statement, only)
	}
}

// quotedValues are the parts of a server's message that can hold the values of a row. A value
// may have line ends in it, and lacks its closing quote if the message was cut short.
var quotedValues = regexp.MustCompile(`(?i)(duplicate entry |value:? )'(?:(?s:.*)'|.*)|` +
	`(tuple|record)( ?\(info_bits|: n_fields).*|\b(hex|asc) [^;]*;.*`)

// WithoutValues gives a server's message without the values that it quotes of the user's rows.
func (w Workload) WithoutValues(message string) string {
	if !w.UserTables {
		return message
	}
	return quotedValues.ReplaceAllString(message, "$1$2(...)")
}

// readUserChecks takes what the server found when it checked the user's tables and their indexes.
func (r *Record) readUserChecks(tables []TableContent) {
	for _, t := range tables {
		r.readCheck(t.String(), t.Check)
		for _, index := range t.BadIndexes {
			r.defect(TableCorrupt, "the index %s of %s holds other entries than its rows imply", index, t)
		}
	}
}
