package workload

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"powercut/guest"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// userTable is a table outside the lab's database, with what it takes to read it.
type userTable struct {
	verify.TableContent
	columns []column
	indexes []*index
	// key is the primary key, or empty.
	key []column
}

// column has the SQL that gives its value exactly, whatever the session's character set.
type column struct {
	name, value string
	// virtual columns are not stored, and may depend on the time.
	virtual bool
}

type index struct {
	name, kind string
	columns    []column
	// partial is set if a query cannot read all of its entries: it has a prefix or an expression, or is not in use.
	partial bool
}

func (t *userTable) sqlName() string { return sqlfile.Quote(t.Schema) + "." + sqlfile.Quote(t.Name) }

var (
	// unsettled is what SHOW CREATE TABLE may print differently for one definition.
	unsettled = regexp.MustCompile(` AUTO_INCREMENT=\d+| (CHARACTER SET|COLLATE) \w+`)
	engineOf  = regexp.MustCompile(`(?m)^\).* ENGINE=(\w+)`)
	asBytes   = regexp.MustCompile(`^(bit|vector|geom|point|linestring|polygon|multi)`)
)

// userTables lists the tables with their definitions. It uses SHOW, since information_schema
// makes MariaDB open every table of the server.
func (s session) userTables(ctx context.Context) (tables []*userTable, err error) {
	schemas, err := s.rows(ctx, "SHOW DATABASES")
	if err != nil {
		return nil, err
	}
	for _, schema := range slices.Concat(schemas...) {
		if schema == verify.Database || slices.Contains(sqlfile.SystemDatabases, schema) {
			continue
		}
		rows, err := s.rows(ctx, "SHOW FULL TABLES FROM "+sqlfile.Quote(schema))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row[1] != "VIEW" && row[1] != "SEQUENCE" {
				tables = append(tables, &userTable{TableContent: verify.TableContent{Schema: schema, Name: row[0]}})
			}
		}
	}
	for _, t := range tables {
		rows, err := s.rows(ctx, "SHOW CREATE TABLE "+t.sqlName())
		if err != nil {
			return tables, err
		}
		for _, row := range rows {
			t.Definition = fmt.Sprintf("%.8x", sha256.Sum256([]byte(unsettled.ReplaceAllString(row[1], ""))))
			if m := engineOf.FindStringSubmatch(row[1]); m != nil {
				t.Engine = m[1]
			}
		}
	}
	return tables, nil
}

// describe reads a table's columns and indexes.
func (s session) describe(ctx context.Context, t *userTable, mariadb bool) error {
	byName := map[string]column{}
	err := s.query(ctx, "SHOW COLUMNS FROM "+t.sqlName(), func(row []string) error {
		c := column{row[0], sqlfile.Quote(row[0]), strings.Contains(row[5], "VIRTUAL")}
		if strings.HasPrefix(row[1], "float") {
			c.value += " + 0e0" // as text, a FLOAT has only six digits
		} else if asBytes.MatchString(row[1]) {
			c.value = "HEX(" + c.value + ")"
		}
		if byName[c.name] = c; !c.virtual {
			t.columns = append(t.columns, c)
		}
		return nil
	})
	if err != nil {
		return err
	}
	const name, columnName, prefix, kind, comment, visible = 2, 4, 7, 10, 11, 13
	return s.query(ctx, "SHOW INDEX FROM "+t.sqlName(), func(row []string) error {
		if n := len(t.indexes); n == 0 || t.indexes[n-1].name != row[name] {
			t.indexes = append(t.indexes, &index{name: row[name], kind: row[kind]})
		}
		i := t.indexes[len(t.indexes)-1]
		c, plain := byName[row[columnName]]
		// MySQL says whether an index is visible, and MariaDB whether it is ignored.
		unused := row[comment] == "disabled" || len(row) > visible && (row[visible] == "YES") == mariadb
		if i.partial = i.partial || !plain || unused || row[prefix] != ""; plain {
			i.columns = append(i.columns, c)
		}
		if i.name == "PRIMARY" {
			t.key = i.columns
		}
		return nil
	})
}

// crcOf gives the SQL for a CRC of the columns of one row.
func crcOf(columns []column) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = "IFNULL(CRC32(" + c.value + "), -1)"
	}
	return "CRC32(CONCAT_WS(',', " + strings.Join(parts, ", ") + "))"
}

// digests gives a digest of the rows of from for each list of columns.
func (s session) digests(ctx context.Context, from string, lists ...[]column) (all []verify.RowDigest, err error) {
	query := "SELECT COUNT(*)"
	for _, columns := range lists {
		query += ", SUM(" + crcOf(columns) + ")"
	}
	err = s.query(ctx, query+" FROM "+from, func(row []string) error {
		rows, err := strconv.ParseInt(row[0], 10, 64)
		for _, sum := range row[1:] {
			all = append(all, verify.RowDigest{Rows: rows, Sum: sum})
		}
		return err
	})
	return all, err
}

// digest reads a table's rows. With indexes, it also reads each B-tree by itself and holds it against them.
func (s session) digest(ctx context.Context, t *userTable, indexes bool) error {
	lists, names := [][]column{t.columns}, []string{""}
	for _, i := range t.indexes {
		// An InnoDB table is its primary key, and its other indexes hold that too.
		clustered := t.Engine == "InnoDB" && len(t.key) > 0
		if !indexes || i.partial || i.kind != "BTREE" || clustered && i.name == "PRIMARY" {
			continue
		}
		columns := i.columns
		if clustered && !t.indexes[0].partial {
			columns = slices.Concat(columns, t.key)
		}
		lists, names = append(lists, columns), append(names, i.name)
	}
	implied, err := s.digests(ctx, t.sqlName()+" USE INDEX ()", lists...)
	if err != nil {
		return err
	}
	t.RowDigest = implied[0]
	for n := 1; n < len(lists); n++ {
		held, err := s.digests(ctx, t.sqlName()+" FORCE INDEX ("+sqlfile.Quote(names[n])+")", lists[n])
		if err != nil {
			return err
		} else if held[0] != implied[n] {
			t.BadIndexes = append(t.BadIndexes, names[n])
		}
	}
	for _, i := range t.indexes {
		if i.kind == "FULLTEXT" && !i.partial {
			if err := s.search(ctx, t, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// searchedRows is how many rows give a word to look for in a full-text index.
const searchedRows = 300

var word = regexp.MustCompile(`[\pL\pN]{3,80}`)

// search asks a full-text index for the longest word of each of the newest rows. Which
// rows it must find depends on its parser and stop words, so the reference server says.
func (s session) search(ctx context.Context, t *userTable, i *index) error {
	var columns, order, words []string
	for _, c := range i.columns {
		columns = append(columns, c.value)
	}
	for _, c := range t.key {
		order = append(order, sqlfile.Quote(c.name)+" DESC")
	}
	if order == nil {
		order = []string{crcOf(t.columns)}
	}
	indexed := strings.Join(columns, ", ")
	err := s.query(ctx, fmt.Sprintf("SELECT LEFT(CONCAT_WS(' ', %s), 400) FROM %s ORDER BY %s LIMIT %d", indexed,
		t.sqlName(), strings.Join(order, ", "), searchedRows), func(row []string) error {
		if found := word.FindAllString(row[0], -1); found != nil {
			words = append(words, slices.MaxFunc(found, func(a, b string) int { return len(a) - len(b) }))
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.Sort(words)
	found, err := s.digests(ctx, fmt.Sprintf("%s WHERE MATCH (%s) AGAINST ('%s' IN BOOLEAN MODE)", t.sqlName(), indexed,
		strings.Join(slices.Compact(words), " ")), t.columns)
	if err != nil {
		return err
	}
	if t.FullText == nil {
		t.FullText = map[string]verify.RowDigest{}
	}
	t.FullText[i.name] = found[0]
	return nil
}

// exactValues makes two servers print the same values and definitions alike.
const exactValues = "SET NAMES utf8mb4, time_zone = '+00:00', sql_quote_show_create = 1"

// content digests every one of the user's tables. With a check, it also reads their indexes, and then checks each.
func (s session) content(
	ctx context.Context, mariadb bool, check func(context.Context, *userTable) error,
) (all []verify.TableContent, err error) {
	if err := s.exec(ctx, exactValues); err != nil {
		return nil, err
	}
	tables, err := s.userTables(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if err = s.describe(ctx, t, mariadb); err == nil {
			err = s.digest(ctx, t, check != nil)
		}
		if err == nil && check != nil {
			err = check(ctx, t)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t, err)
		}
		all = append(all, t.TableContent)
	}
	return all, nil
}

// Content digests the user's tables on a server that has not crashed.
func Content(ctx context.Context, admin *sql.DB, server guest.Server) (all []verify.TableContent, err error) {
	err = inSession(ctx, admin, func(s session) (err error) {
		all, err = s.content(ctx, server.Flavor == guest.MariaDB, nil)
		return err
	})
	return all, err
}
