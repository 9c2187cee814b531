package workload

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"powercut/guest"
	"powercut/internal/hostfs"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// RowsFile, in a folder of raw evidence, lists Rows as JSON. No verdict rests on it.
const RowsFile = "wrong-rows.json"

const (
	// keptRows bounds the rows that are kept of one table or check.
	keptRows = 20
	// valueChars is how much of a value is kept.
	valueChars = 80
	// bucketRows is about how many rows are fetched for each that differs.
	bucketRows = 100
)

// Row is one of the user's rows that is wrong. It holds their data.
type Row struct {
	// Table or Check says where it is from.
	Table string `json:"table,omitempty"`
	Check string `json:"check,omitempty"`
	// Key is the primary key, or empty for a table that has none.
	Key string `json:"key,omitempty"`
	// Recovered and Expected are the columns that differ, or empty where there is no such row.
	Recovered string `json:"recovered"`
	Expected  string `json:"expected"`
}

// ReadRows gives the rows that a folder of raw evidence keeps.
func ReadRows(dir string) (rows []Row, err error) {
	text, err := os.ReadFile(filepath.Join(dir, RowsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &rows)
	return rows, err
}

// SaveRows keeps rows in such a folder, in place of any that it had.
func SaveRows(dir string, rows []Row) error {
	if len(rows) == 0 {
		return os.RemoveAll(filepath.Join(dir, RowsFile))
	}
	return hostfs.WriteJSON(filepath.Join(dir, RowsFile), rows)
}

func assignment(name, value string, null bool) string {
	if null {
		return name + "=NULL"
	} else if _, err := strconv.ParseFloat(value, 64); err == nil {
		return name + "=" + value
	}
	return fmt.Sprintf("%s=%.*q", name, valueChars, value)
}

// runCheck gives the number of rows that a check returns, and the first of them. It
// leaves the session read-only.
func (s session) runCheck(ctx context.Context, b sqlfile.Block) (count int64, shown []Row, err error) {
	if err := s.exec(ctx, userSession, "SET SESSION TRANSACTION READ ONLY"); err != nil {
		return 0, nil, err
	}
	for _, statement := range b.Statements {
		err := s.queryNamed(ctx, statement.Text, func(names []string, row []sql.RawBytes) error {
			if count++; count <= keptRows {
				var values []string
				for i, value := range row {
					values = append(values, assignment(names[i], string(value), value == nil))
				}
				shown = append(shown, Row{Check: b.Name, Recovered: strings.Join(values, ", ")})
			}
			return nil
		})
		if err != nil {
			return 0, nil, &statementError{statement.Place, err}
		}
	}
	return count, shown, nil
}

// DifferingRows gives some of the rows in which a table differs on two servers. It compares
// the digests of buckets first, so that it fetches few rows of a large table.
func DifferingRows(
	ctx context.Context, recovered, reference *sql.DB, server guest.Server, table verify.TableContent,
) (rows []Row, err error) {
	t := &userTable{TableContent: table}
	both := func(work func(side int, s session) error) error {
		for side, db := range []*sql.DB{recovered, reference} {
			err := inSession(ctx, db, func(s session) error {
				if err := s.exec(ctx, exactValues); err != nil {
					return err
				}
				return work(side, s)
			})
			if err != nil {
				return fmt.Errorf("find the rows of %s that differ: %w", t, err)
			}
		}
		return nil
	}
	var identity, bucket string
	sums := [2]map[string]string{{}, {}}
	err = both(func(side int, s session) error {
		if side == 0 {
			if err := s.describe(ctx, t, server.Flavor == guest.MariaDB); err != nil {
				return err
			}
			if identity = crcOf(t.columns); len(t.key) > 0 {
				identity = crcOf(t.key)
			}
			bucket = fmt.Sprintf("%s %% %d", identity, table.Rows/bucketRows+101)
		}
		return s.query(ctx, fmt.Sprintf("SELECT %s, COUNT(*), SUM(%s) FROM %s USE INDEX () GROUP BY 1", bucket,
			crcOf(t.columns), t.sqlName()), func(row []string) error {
			sums[side][row[0]] = row[1] + " " + row[2]
			return nil
		})
	})
	buckets := differingKeys(sums, func(a, b string) bool { return a == b })
	if err != nil || len(buckets) == 0 {
		return nil, err
	}
	fetched := [2]map[string][]cell{{}, {}}
	err = both(func(side int, s session) error {
		return s.fetch(ctx, t, identity, bucket+" IN ("+strings.Join(buckets, ",")+")", fetched[side])
	})
	for _, id := range differingKeys(fetched, slices.Equal) {
		rows = append(rows, t.difference(fetched[0][id], fetched[1][id]))
	}
	return rows, err
}

// differingKeys gives the first few keys whose values differ.
func differingKeys[V any](sides [2]map[string]V, equal func(a, b V) bool) []string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(sides[:]...))),
		func(key string) bool { return equal(sides[0][key], sides[1][key]) })
	return keys[:min(len(keys), keptRows)]
}

// cell is the start of a value, and a CRC of all of it.
type cell struct{ text, crc string }

// fetch reads rows by their identity. Equal rows of a table without a key are numbered.
func (s session) fetch(ctx context.Context, t *userTable, identity, where string, into map[string][]cell) error {
	query, copies := "SELECT "+identity, map[string]int{}
	for _, c := range t.columns {
		query += fmt.Sprintf(", LEFT(%s, %d), CRC32(%[1]s)", c.value, valueChars)
	}
	query += fmt.Sprintf(" FROM %s USE INDEX () WHERE %s LIMIT 100000", t.sqlName(), where)
	return s.query(ctx, query, func(row []string) error {
		copies[row[0]]++
		id := fmt.Sprint(row[0], " ", copies[row[0]])
		for i, c := range t.columns {
			text, crc := row[1+2*i], row[2+2*i]
			into[id] = append(into[id], cell{assignment(c.name, text, crc == ""), crc})
		}
		return nil
	})
}

func (t *userTable) difference(recovered, expected []cell) Row {
	var key []string
	var sides [2][]string
	for i, c := range t.columns {
		for side, cells := range [2][]cell{recovered, expected} {
			if cells == nil {
				continue
			}
			if recovered == nil || expected == nil || recovered[i] != expected[i] {
				sides[side] = append(sides[side], cells[i].text)
			}
			if slices.Contains(t.key, c) && !slices.Contains(key, cells[i].text) {
				key = append(key, cells[i].text)
			}
		}
	}
	return Row{
		Table: t.String(), Key: strings.Join(key, ", "),
		Recovered: strings.Join(sides[0], ", "), Expected: strings.Join(sides[1], ", "),
	}
}
