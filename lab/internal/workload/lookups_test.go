package workload_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/guest"
	"powercut/lab/internal/workload"
	"powercut/verify"
)

// double runs an INSERT of the rows of a table again, with IDs that are higher by the table's size.
func (r *rig) double(insert string, from, to int) {
	for rows := from; rows < to; rows *= 2 {
		r.exec(fmt.Sprintf(insert, rows))
	}
}

// corruption collects the evidence, and gives what it says of a corrupt table.
func (r *rig) corruption() string {
	dir := r.t.TempDir()
	err := workload.Collect(r.t.Context(), r.server.DB(r.t), r.server.Root.Server, r.w, dir)
	if lost, ok := errors.AsType[*workload.LostError](err); ok {
		err = lost.Blame()
	}
	require.NoError(r.t, err)
	got := verify.Read(os.DirFS(dir), r.w)
	if d, corrupt := got.Table.Corruption(); corrupt {
		return d.String()
	}
	var state verify.ServerState
	data, err := os.ReadFile(filepath.Join(dir, verify.ServerFile))
	require.NoError(r.t, errors.Join(err, json.Unmarshal(data, &state)))
	for _, table := range state.User.Tables {
		if check := strings.Join(table.Check, "; "); check != "status: OK" {
			return check
		}
	}
	return ""
}

func TestRowsThatOnlyAScanFindsAreACorruptTable(t *testing.T) { eachServer(t, oldRootPage) }

// oldRootPage puts an earlier root page back into a B-tree. All rows are still in its leaves.
func oldRootPage(t *testing.T, server string) {
	const pageBytes, indexPage = 16 << 10, 17855
	for name, c := range map[string]struct {
		database string
		root     int
		index    string
	}{
		"a table of the lab": {verify.Database, 0, "PRIMARY"},
		"a user's index":     {"shop", 1, "v"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, server, verify.Insert)
			r.w.UserTables = true
			r.prepare()
			table := c.database + ".t"
			path := filepath.Join(r.server.HostPath(guest.DataDir), c.database, "t.ibd")
			grow := func(from, to int) []byte {
				r.double("INSERT INTO "+table+" SELECT id + %d, LPAD(id + %[1]d, 100, '0') FROM "+table, from, to)
				require.Empty(t, r.corruption())
				r.exec("SET GLOBAL innodb_fast_shutdown = 0")
				require.NoError(t, r.server.Shutdown(t.Context()))
				file, err := os.ReadFile(path)
				require.NoError(t, err)
				return file
			}
			r.exec("CREATE DATABASE IF NOT EXISTS "+c.database,
				"CREATE TABLE "+table+" (id INT PRIMARY KEY, v CHAR(100) NOT NULL, KEY (v)) CHARSET latin1",
				"INSERT INTO "+table+" VALUES (1, '0')")
			earlier := grow(1, 512)
			r.server.Restart(t)
			file := grow(512, 2048)

			at := 0
			for binary.BigEndian.Uint16(file[at+24:]) != indexPage {
				at += pageBytes
			}
			at += c.root * pageBytes
			copy(file[at:at+pageBytes], earlier[at:])
			require.NoError(t, os.WriteFile(path, file, 0o600))
			r.server.Restart(t)
			got := r.corruption()
			t.Log(got)
			require.NotEmpty(t, got)
			if r.server.Root.Server.Flavor == guest.MariaDB {
				assert.Contains(t, got, "of the rows in the index "+c.index+" of "+table)
			}
		})
	}
}

func TestASearchFindsKeysOfEveryType(t *testing.T) { onMariaDB(t, keysOfEveryType) }

func keysOfEveryType(t *testing.T, server string) {
	r := newRig(t, server, verify.Insert, "default_time_zone=+05:30")
	r.w.UserTables = true
	r.prepare()
	statements := []string{"CREATE DATABASE shop", "SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'"}
	for kind, values := range map[string]string{
		"BIGINT UNSIGNED": "(0), (18446744073709551615)", "DECIMAL(65, 30)": "(-1e-30), (1e34)",
		"FLOAT": "(0.1), (-0e0), (3e38)", "FLOAT(7, 2)": "(0.1), (9.999)", "DOUBLE": "(0.1), (1e-300)",
		"BIT(1)": "(0), (1)", "BIT(13)": "(0), (8191), (5)", "BIT(64)": "(18446744073709551615), (1)",
		"ENUM('b', 'a', '1')": "('a'), ('1'), ('none')", "SET('b', 'a')": "(''), ('a,b')",
		"DATE": "('0000-00-00'), ('2020-02-31'), ('2020-00-01')", "DATETIME(6)": "(0), ('2020-02-31 1:2:3.4')",
		"TIMESTAMP(3) NULL": "(0), ('2020-10-25 02:30:00.5')", "TIME(2)": "('-838:59:59'), ('-0:0:0.5')",
		"YEAR": "(0), (2155)", "CHAR(4)": "(''), ('a '), ('A'), ('a\\t')", "BINARY(4)": "(''), ('a\\0'), ('a ')",
		"VARCHAR(9) CHARSET utf8mb4": "('ß'), ('ss'), ('😀'), ('a  ')", "VARBINARY(9)": "(''), ('a '), (0xff)",
		"CHAR(4) CHARSET utf8mb4 COLLATE utf8mb4_nopad_bin": "('a '), ('a\\t'), ('é')",
		"UUID": "(UUID()), ('00000000-0000-0000-0000-000000000000')", "INET6": "('::'), ('::1')",
		"TEXT": "('a'), ('b')", "POINT": "(POINT(1, 2))",
	} {
		table := "shop.`" + kind + "`"
		statements = append(statements, "CREATE TABLE "+table+" (v "+kind+", w INT, KEY (v), UNIQUE both_ (w DESC, v))",
			"INSERT IGNORE INTO "+table+" (v) VALUES (NULL), (NULL), "+values,
			"INSERT IGNORE INTO "+table+" SELECT v, 1 FROM "+table)
	}
	r.exec(append(statements,
		"CREATE TABLE shop.history (id INT PRIMARY KEY, v INT, g INT AS (v + 1), KEY (v), KEY (g)) WITH SYSTEM VERSIONING",
		"INSERT INTO shop.history (id, v) VALUES (1, 1), (2, 2)", "UPDATE shop.history SET v = 3",
		"CREATE TABLE shop.parts (id INT AUTO_INCREMENT PRIMARY KEY, v INT, KEY (v)) PARTITION BY HASH (id) PARTITIONS 3",
		"INSERT INTO shop.parts VALUES (0, NULL), (1, 1), (2, 1)", "CREATE TABLE shop.empty (id INT PRIMARY KEY)")...)
	assert.Empty(t, r.corruption())
}
