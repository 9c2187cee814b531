package workload

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"powercut/guest"
	"powercut/internal/hostfs"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// LostError is a connection that Collect could not make, or that broke. Only the
// lab can tell whether the server died or the way to it did. Until Blame is
// called, the folder is incomplete and judges as inconclusive.
type LostError struct {
	err error
	c   *collector
}

func (e *LostError) Error() string {
	return "lost the server while reading its tables: " + e.err.Error()
}

func (e *LostError) Unwrap() error { return e.err }

// Blame completes the evidence with the fact that the server died of reading
// its tables, which judges as table-corrupt.
func (e *LostError) Blame() error {
	e.c.state.Failures = append(e.c.state.Failures, "the server died while reading its tables: "+e.err.Error())
	return e.c.save()
}

// Collect writes what a server holds into dir, which it creates, as the row
// files and server.json of verify.Read. The server's own failure to read a
// table is evidence and no error. A broken connection is a *LostError.
func Collect(
	ctx context.Context, admin *sql.DB, server guest.Server, w verify.Workload, dir string, checks ...sqlfile.Block,
) error {
	if err := w.Validate(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// An older server.json would vouch for row files that we fail to finish.
	if err := os.Remove(filepath.Join(dir, verify.ServerFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	state := verify.ServerState{Format: verify.ServerFormat, Flavor: string(server.Flavor)}
	c := &collector{w: w, dir: dir, state: state}
	var err error
	if c.session, err = openSession(ctx, admin); err != nil {
		return c.lostOr(ctx, fmt.Errorf("connect to collect the evidence: %w", err))
	}
	defer c.Close()
	if err := c.describeServer(ctx, server); err != nil {
		return c.lostOr(ctx, fmt.Errorf("read the server's state: %w", err))
	}
	if err := c.readTables(ctx); err != nil {
		return err
	}
	if w.UserTables && len(c.state.Failures) == 0 {
		if err := c.readUserTables(ctx, server, checks); err != nil {
			return err
		}
	}
	return c.save()
}

type collector struct {
	session
	w     verify.Workload
	dir   string
	state verify.ServerState
}

func (c *collector) describeServer(ctx context.Context, server guest.Server) error {
	d := server.Dialect()
	rows, err := c.rows(ctx, fmt.Sprintf("SELECT VERSION(), @@GLOBAL.log_bin + 0, %s, %s", d.GTIDsOn, d.LoggedGTIDs))
	for _, row := range rows {
		c.state.Version, c.state.LogBin, c.state.GTIDOn, c.state.GTIDs = row[0], row[1] == "1", row[2] == "1", row[3]
	}
	if err == nil && c.w.Traits().Prepares {
		c.state.Prepared, err = c.prepared(ctx)
	}
	return err
}

// readTables stops at the first failure. CHECK TABLE comes last because it can
// mark an index as corrupt, after which the table cannot be read.
func (c *collector) readTables(ctx context.Context) (err error) {
	if c.state.Tables, err = c.tables(ctx); err != nil {
		return c.failed(ctx, "list the tables", err)
	}
	for _, d := range append([]dump{marksDump}, definitions[c.w.Name].dumps...) {
		if err := c.dump(ctx, d.file, d.query); err != nil {
			return c.failed(ctx, "read the rows for "+d.file, err)
		}
	}
	var names []string
	for i := range c.state.Tables {
		t := &c.state.Tables[i]
		names = append(names, qualified(t.Name))
		if describe := definitions[c.w.Name].describe; describe != nil && t.Name != verify.MarksTable {
			if err := describe(ctx, c.session, t); err != nil {
				return c.failed(ctx, "read "+t.Name, err)
			}
		}
	}
	err = c.query(ctx, "CHECK TABLE "+strings.Join(names, ", "), func(row []string) error {
		for i := range c.state.Tables {
			if t := &c.state.Tables[i]; row[0] == verify.Database+"."+t.Name {
				t.Check = append(t.Check, row[2]+": "+row[3])
			}
		}
		return nil
	})
	if err != nil {
		return c.failed(ctx, "check the tables", err)
	}
	for _, t := range c.state.Tables {
		own := verify.TableContent{Schema: verify.Database, Name: t.Name, Engine: t.Engine, Check: t.Check}
		if err := c.lookUpRows(ctx, &userTable{TableContent: own}); err != nil {
			return c.failed(ctx, "search "+t.Name, err)
		}
	}
	return nil
}

// readUserTables runs the checks last, so that nothing they do bears on the rest.
func (c *collector) readUserTables(ctx context.Context, server guest.Server, checks []sqlfile.Block) error {
	defer c.discard()
	tables, err := c.content(ctx, server.Flavor == guest.MariaDB, c.checkUserTable)
	if err != nil {
		return c.failed(ctx, "read your tables", err)
	}
	c.state.User = &verify.UserTables{Tables: tables}
	var wrong []Row
	for _, b := range checks {
		result := verify.CheckResult{Name: b.Name}
		var shown []Row
		if result.Rows, shown, err = c.runCheck(ctx, b); errors.As(err, new(*mysql.MySQLError)) {
			result.Error = c.w.WithoutValues(err.Error())
		} else if err != nil {
			return c.lostOr(ctx, err)
		}
		c.state.User.Checks, wrong = append(c.state.User.Checks, result), append(wrong, shown...)
	}
	return SaveRows(c.dir, wrong)
}

func (c *collector) checkUserTable(ctx context.Context, t *userTable) error {
	err := c.query(ctx, "CHECK TABLE "+t.sqlName(), func(row []string) error {
		t.Check = append(t.Check, row[2]+": "+c.w.WithoutValues(row[3]))
		return nil
	})
	if err != nil {
		return err
	}
	return c.lookUpRows(ctx, t)
}

func (c *collector) dump(ctx context.Context, file, query string) error {
	f, err := os.Create(filepath.Join(c.dir, file))
	if err != nil {
		return err
	}
	rows := verify.NewRowWriter(f, file)
	err = c.query(ctx, query, func(row []string) error { return rows.Write(row...) })
	if err == nil {
		err = rows.Close()
	}
	return errors.Join(err, f.Close())
}

// labErrors are the server's errors that say nothing about its tables: want of
// memory, threads, files, space or rights, bad SQL, time-outs, and being told
// to stop.
var labErrors = []uint16{
	1021, 1037, 1038, 1040, 1041, 1044, 1045, 1053, 1064, 1114, 1135, 1142, 1143, 1153,
	1205, 1227, 1305, 1317, 1927, 1969, 3024, 3170,
}

// connectionClass starts the SQLSTATE of an error that is about the connection.
const connectionClass = "08"

// failed keeps as evidence an error that is the server's fault, and returns any
// other.
func (c *collector) failed(ctx context.Context, what string, err error) error {
	err = fmt.Errorf("%s: %w", what, err)
	var answer *mysql.MySQLError
	if !errors.As(err, &answer) || slices.Contains(labErrors, answer.Number) ||
		string(answer.SQLState[:2]) == connectionClass {
		return c.lostOr(ctx, err)
	}
	c.state.Failures = append(c.state.Failures, "the server could not "+c.w.WithoutValues(err.Error()))
	return nil
}

// lostOr makes a LostError of an error that only the connection can explain.
func (c *collector) lostOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if errors.As(err, new(*mysql.MySQLError)) || errors.As(err, new(*fs.PathError)) {
		return err
	}
	return &LostError{err, c}
}

func (c *collector) save() error {
	return hostfs.WriteJSON(filepath.Join(c.dir, verify.ServerFile), c.state)
}
