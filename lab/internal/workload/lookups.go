package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"powercut/guest"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// lookUpRows searches each of a table's B-trees for every one of its keys. A scan reads only the leaves,
// and MariaDB's CHECK TABLE passes a tree whose upper pages have lost their pointers to some. MySQL's does not.
// A table that did not pass that check is left alone, since it may no longer be readable.
func (c *collector) lookUpRows(ctx context.Context, t *userTable) error {
	passed := len(t.Check) > 0 && strings.EqualFold(t.Check[len(t.Check)-1], "status: OK")
	if c.state.Flavor != string(guest.MariaDB) || t.Engine != "InnoDB" || !passed {
		return nil
	}
	if t.columns == nil {
		if err := c.describe(ctx, t, true); err != nil {
			return err
		}
	}
	for _, i := range t.indexes {
		if i.partial || i.kind != "BTREE" || slices.ContainsFunc(i.columns, func(c column) bool { return c.virtual }) {
			continue
		}
		missed := verify.Unreachable{Table: t.String(), Index: i.name}
		err := c.query(ctx, lookupQuery(t, i), func(row []string) error {
			missed.Rows = number(row[0])
			return nil
		})
		if err != nil {
			return err
		} else if missed.Rows > 0 {
			c.state.Unreachable = append(c.state.Unreachable, missed)
		}
	}
	return nil
}

// lookupQuery counts the entries of an index that a search for their key does not find. With exists_to_in,
// the server could answer the searches from a second scan. Its cache saves the searches for a repeated key.
// A GROUP BY cannot do that: 10.11 then misses keys of type TIMESTAMP or INET6.
func lookupQuery(t *userTable, i *index) string {
	var same []string
	for _, c := range i.columns {
		same = append(same, fmt.Sprintf("found.%s <=> scanned.%[1]s", sqlfile.Quote(c.name)))
	}
	return fmt.Sprintf("SET STATEMENT optimizer_switch = 'exists_to_in=off,subquery_cache=on', time_zone = '+00:00' FOR"+
		" SELECT COUNT(*) FROM %s AS scanned FORCE INDEX (%s)"+
		" WHERE NOT EXISTS (SELECT 1 FROM %[1]s AS found FORCE INDEX (%[2]s) WHERE %[3]s)",
		t.sqlName(), sqlfile.Quote(i.name), strings.Join(same, " AND "))
}
