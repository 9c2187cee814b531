package verify

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const onlyBlock = `transaction "a"`

func orders(sum string) []TableContent {
	return []TableContent{{Schema: "shop", Name: "orders", RowDigest: RowDigest{3, sum}, Check: []string{"status: OK"}}}
}

// withUserTables is a sound cut of the user's SQL, whose reference server agrees until change has been called.
func withUserTables(change func(*scene, *Reference)) *scene {
	s := sound(SQL)
	s.Workload.UserTables, s.Conditions.Blocks = true, []string{onlyBlock}
	for i := range s.entries {
		s.entries[i].Detail = onlyBlock
	}
	s.server.User = &UserTables{Tables: orders("1"), Checks: []CheckResult{{Name: "totals"}}}
	ref := &Reference{
		Format: ReferenceFormat, Cut: 1, Survivors: Set{{1, 1, 1, 5}, {1, 2, 1, 5}}, States: []ReferenceState{{0, orders("1")}},
	}
	s.tamper = func(files fstest.MapFS) { files[ReferenceFile] = jsonFile(ref) }
	change(s, ref)
	return s
}

func TestUserTables(t *testing.T) {
	for name, c := range map[string]struct {
		change          func(*scene, *Reference)
		finding, reason string
	}{
		"sound":         {change: func(*scene, *Reference) {}},
		"changed value": {func(s *scene, _ *Reference) { s.server.User.Tables[0].Sum = "2" }, WrongContent, ""},
		"lost table":    {func(s *scene, _ *Reference) { s.server.User.Tables = nil }, WrongContent, ""},
		"other columns": {func(s *scene, _ *Reference) { s.server.User.Tables[0].Definition = "x" }, WrongContent, ""},
		"bad index":     {func(s *scene, _ *Reference) { s.server.User.Tables[0].BadIndexes = []string{"i"} }, TableCorrupt, ""},
		"bad full-text index": {func(s *scene, _ *Reference) {
			s.server.User.Tables[0].FullText = map[string]RowDigest{"i": {}}
		}, TableCorrupt, ""},
		"check with rows": {func(s *scene, _ *Reference) { s.server.User.Checks[0].Rows = 2 }, CheckFailed, ""},
		"DDL under way that took effect": {change: func(s *scene, r *Reference) {
			s.logStatements("ALTER TABLE accounts FORCE")
			r.States = []ReferenceState{{1, orders("1")}}
		}},
		"DDL in the binlog alone": {func(s *scene, r *Reference) {
			s.logStatements("TRUNCATE orders")
			r.States = append(r.States, ReferenceState{1, orders("0")})
		}, MissingFromTable, ""},
		"DDL in the tables alone": {func(_ *scene, r *Reference) {
			r.States = []ReferenceState{{0, orders("0")}, {1, orders("1")}}
		}, MissingFromBinlog, ""},
		"filtered out": {change: func(s *scene, r *Reference) { s.server.User.Tables[0].Sum, r.Unlogged = "2", []string{"shop"} }},

		"no reference":     {func(s *scene, _ *Reference) { s.tamper = nil }, "", ReferenceFile},
		"empty reference":  {func(_ *scene, r *Reference) { r.States = nil }, "", "no state"},
		"other survivors":  {func(_ *scene, r *Reference) { r.Survivors[0].Last = 4 }, "", "other transactions"},
		"tables not read":  {func(s *scene, _ *Reference) { s.server.User = nil }, "", "does not describe"},
		"check not run":    {func(s *scene, _ *Reference) { s.server.User.Checks[0].Error = "Error 1146" }, "", "did not run"},
		"block without OK": {func(s *scene, _ *Reference) { s.Conditions.Blocks = append(s.Conditions.Blocks, "step b") }, "", "step b never"},
		"inexact log": {func(s *scene, r *Reference) {
			s.server.User.Tables[0].Sum, r.Missing = "2", "unsafe statements"
		}, "", "unsafe statements"},
	} {
		t.Run(name, func(t *testing.T) {
			r := withUserTables(c.change).judge(t)
			switch {
			case c.finding != "":
				assert.Equal(t, map[string]int{c.finding: 1}, counts(r))
			case c.reason != "":
				require.Equal(t, Inconclusive, r.Verdict, "%+v", r)
				assert.Contains(t, r.Reasons[0], c.reason)
			default:
				assert.Equal(t, Held, r.Verdict, "%+v", r)
			}
		})
	}
}

func TestAStatementThatTheBinlogLacksNamesItsTable(t *testing.T) {
	r := withUserTables(func(_ *scene, r *Reference) {
		r.States = []ReferenceState{{0, orders("0")}, {1, orders("1")}}
	}).judge(t)
	f, _ := r.Finding(MissingFromBinlog)
	assert.Contains(t, f.Detail, "is not in the binlog: shop.orders has other values")
}

func TestContentIsNamedAsNotCheckedWithoutABinlog(t *testing.T) {
	r := withUserTables(func(s *scene, _ *Reference) {
		s.tamper, s.server.LogBin, s.Conditions.BinlogOff = nil, false, true
	}).judge(t)
	assert.Equal(t, Held, r.Verdict, "%+v", r)
	assert.Contains(t, r.NotChecked, "the content of your tables (the binlog is off)")
}

func TestWhatAReaderSawIsOwed(t *testing.T) {
	s := sound(Insert)
	s.Conditions.Readers = 1
	assert.Contains(t, s.judge(t).Reasons, "no reader saw a transaction, so none could be lost to one")
	s.record(at(2, 5), Seen)
	assert.Equal(t, Held, s.judge(t).Verdict)

	// The attempt has had no OK, so only the reader makes it owed.
	before := s.Instant
	s.record(at(1, 6), Seen)
	assert.Equal(t, map[string]int{ReadLost: 1}, counts(s.judge(t)))
	s.Live, s.Instant = false, before
	assert.Equal(t, Held, s.judge(t).Verdict)

	s.record(at(1, 7), Seen)
	_, err := NewLedger(s.entries)
	assert.ErrorContains(t, err, "was not sent")
}

func TestMessagesLoseTheUsersValues(t *testing.T) {
	for _, message := range []string{
		"Duplicate entry 'secret's' for key 'email'", "Incorrect integer value: 'secret' for column 'n' at row 1",
		"Record in index `i` was not found on update: TUPLE (info_bits=0, 2 fields): {[6]secret(0x73)}",
		" 0: len 6; hex 736563726574; asc secret;;",
		"Duplicate entry 'secret\nsecret' for key 'address'", "Duplicate entry 'a long secret...",
	} {
		assert.NotRegexp(t, "secret|7365", Workload{UserTables: true}.WithoutValues(message))
	}
}
