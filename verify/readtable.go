package verify

import (
	"io/fs"
	"slices"
	"strings"
)

// HasCorruptTable reports whether the evidence of one server has a corrupt table.
func HasCorruptTable(fsys fs.FS, w Workload) bool {
	t, _ := readTable(fsys, w)
	_, corrupt := t.Corruption()
	return corrupt
}

// readTable reads what workload collection wrote. The state is zero if it
// could not be read.
func readTable(fsys fs.FS, w Workload) (Table, ServerState) {
	var t Table
	var server ServerState
	if err := readJSON(fsys, ServerFile, ServerFormat, &server, &server.Format); err != nil {
		t.unread("%v", err)
		return t, ServerState{}
	}
	t.LogBin = server.LogBin
	for _, failure := range server.Failures {
		t.defect(TableCorrupt, "%s", failure)
	}
	if len(server.Failures) > 0 {
		return t, server
	}
	t.Complete = true
	t.readMarks(fsys, w, server.Prepared)
	w.oracle().checkTables(&t, fsys, w, server)
	t.checkTables(w, server.Tables)
	for _, u := range server.Unreachable {
		t.defect(TableCorrupt, "a search by key does not find %d of the rows in the index %s of %s", u.Rows, u.Index, u.Table)
	}
	return t, server
}

func (t *Table) readMarks(fsys fs.FS, w Workload, prepared []string) {
	m := marker{Workload: w}
	var marks []mark
	whole := t.readRows(fsys, RowsFile, func(fields [][]byte) error {
		var key [4]int64
		if err := numbers(fields, key[:]); err != nil {
			return err
		}
		if found, ok := m.check(key, fields[4]); ok {
			marks = append(marks, found)
		} else {
			t.defect(UnexpectedRow, "the table has the mark %v, which no attempt writes", key)
		}
		return nil
	})
	if !whole {
		// The last attempt of a file that is cut short would look partial.
		return
	}
	seen := m.occurrences(make([]occurrence, 0, len(marks)), marks)
	for _, xid := range prepared {
		if a, ok := ParseXID(xid); ok && w.Traits().Prepares {
			seen = append(seen, occurrence{Attempt: a, prepared: true})
		} else {
			t.defect(UnexpectedRow, "the server holds the prepared transaction %q, which no attempt began", xid)
		}
	}
	t.tally(seen)
}

func (t *Table) readRows(fsys fs.FS, file string, row func([][]byte) error) bool {
	f, err := fsys.Open(file)
	if err != nil {
		t.unread("%v", err)
		return false
	}
	defer f.Close()
	if err := readTSV(f, rowsKind, rowColumns[file], row); err != nil {
		t.unread("%s: %v", file, err)
		return false
	}
	return true
}

func (t *Table) checkTables(w Workload, tables []TableState) {
	for _, name := range w.Tables() {
		if !slices.ContainsFunc(tables, func(s TableState) bool { return s.Name == name }) {
			t.Unread = note(t.Unread, "%s does not describe the table %s", ServerFile, name)
		}
	}
	for _, table := range tables {
		if engine := clip(table.Engine); !slices.Contains(t.Engines, engine) && len(t.Engines) < maxNotes {
			t.Engines = append(t.Engines, engine)
		}
		t.readCheck(table.Name, table.Check)
	}
}

// readCheck takes the answer to CHECK TABLE. Some engines, such as MEMORY, have no check.
func (r *Record) readCheck(table string, answer []string) {
	failed, passed := false, false
	for _, line := range answer {
		kind, text, _ := strings.Cut(strings.ToLower(line), ": ")
		failed = failed || kind == "error" || kind == "status" && text != "ok"
		passed = passed || kind == "status" || kind == "note" && strings.Contains(text, "doesn't support check")
	}
	if failed {
		r.defect(TableCorrupt, "CHECK TABLE %s says %s", table, strings.Join(answer, "; "))
	} else if !passed {
		r.Unread = note(r.Unread, "CHECK TABLE %s gave no status", table)
	}
}
