package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Hazard is a way in which a weak setting loses data. Each needs its own load
// and cuts to show.
type Hazard string

// The hazards.
const (
	// LostCommits is a commit whose log was not flushed.
	LostCommits Hazard = "lost-commits"
	// TornPages is a half-written page that cannot be detected or repaired.
	TornPages Hazard = "torn-pages"
	// UnsyncedData is a page that was not flushed before its redo was given up.
	UnsyncedData Hazard = "unsynced-data"
	// UnsyncedDDL is a table definition that was not flushed.
	UnsyncedDDL Hazard = "unsynced-ddl"
	// LostPosition is a replica that no longer knows how far it has got.
	LostPosition Hazard = "lost-position"
	// Unreplicated is an acknowledged commit, and EarlyReads one that a reader saw, which the
	// replica does not have. They need a failover.
	Unreplicated Hazard = "unreplicated-commits"
	EarlyReads   Hazard = "early-reads"
	// DiskErrors and LogDamage need more than a power cut.
	DiskErrors Hazard = "disk-errors"
	LogDamage  Hazard = "log-damage"
)

// InPowerCut reports whether a power cut alone can show the hazard.
func (h Hazard) InPowerCut() bool { return h != DiskErrors && h != LogDamage && !h.InFailover() }

// InFailover reports whether it takes a failover.
func (h Hazard) InFailover() bool { return h == Unreplicated || h == EarlyReads }

// Weakness is a setting that weakens durability.
type Weakness struct {
	Setting
	// Risk is a sentence.
	Risk    string   `json:"risk"`
	Hazards []Hazard `json:"hazards,omitempty"`
}

// OfReplication reports a weakness that a server alone does not have.
func (w Weakness) OfReplication() bool {
	return slices.ContainsFunc(w.Hazards, func(h Hazard) bool { return h.InFailover() || h == LostPosition })
}

// Hazards are those of all the weak settings.
func (c *Config) Hazards() []Hazard {
	return lo.FlatMap(c.Weak, func(w Weakness, _ int) []Hazard { return w.Hazards })
}

// PageBytes is InnoDB's page size.
func (c *Config) PageBytes() int {
	n, _ := parseSize(cmp.Or(c.Settings[pageSize], usual[pageSize]))
	return int(n)
}

// WeakAsRun gives the weak settings of the server that ran, whose variables are
// readBack. It also finds those that the server chose by itself.
func (c *Config) WeakAsRun(readBack map[string]string) []Weakness {
	alone := weaknesses(func(name string) string { return cmp.Or(readBack[name], c.Expected[name]) })
	return append(alone, lo.Filter(c.Weak, func(w Weakness, _ int) bool { return w.OfReplication() })...)
}

func weaknesses(valueOf func(name string) string) []Weakness {
	found := []Weakness{}
	for _, name := range slices.Concat(durability, []string{defaultEngine}) {
		value := valueOf(name)
		if risk, hazards := riskOf(name, value, valueOf); risk != "" && value != "" {
			found = append(found, Weakness{Setting{name, shown(name, value, true)}, risk, hazards})
		}
	}
	return found
}

// losesInPowerCut reports whether one setting, on a server that keeps a binary
// log and is otherwise safe, lets a power cut lose data.
func losesInPowerCut(name, value string) bool {
	_, hazards := riskOf(name, value, func(other string) string { return usual[other] })
	return slices.ContainsFunc(hazards, Hazard.InPowerCut)
}

// riskOf says what one setting risks, given the others. It is empty for a safe one.
func riskOf(name, value string, other func(name string) string) (string, []Hazard) {
	is := func(n string, values ...string) bool {
		return name == n && slices.ContainsFunc(values, func(v string) bool { return same(value, v) })
	}
	binlog := active(other(logBin))
	lazyRedo := same(other(flushAtCommit), "0") || same(other(flushAtCommit), "2")
	// At flush 2 every commit writes the redo log, and such a write is durable.
	syncedWrites := same(other(flushAtCommit), "2") &&
		(same(other(flushMethod), "O_DSYNC") || active(other("innodb_log_file_write_through")))
	// MariaDB 11 has this setting. There nosync and littlesync are other names for fsync.
	alwaysSyncs := other("innodb_data_file_write_through") != ""
	lost, torn := []Hazard{LostCommits}, []Hazard{TornPages}
	switch {
	case is(logBin, off):
		return "With no binary log there is nothing to replicate from, or to restore to a point in time.", nil
	case is(syncBinlog, "0") && binlog:
		return "Commits never flush the binary log, " +
			"so a power cut can leave rows in the table that replicas and restores never get.", lost
	case name == syncBinlog && !same(value, "1") && binlog:
		return "The binary log is flushed once in " + value + " commit groups, " +
			"so a power cut can take those since the last flush from it.", lost
	case is(flushAtCommit, "0"):
		return "Commits neither write nor flush the redo log, " +
			"so a power cut, or a crash of the server alone, can lose acknowledged commits.", lost
	case is(flushAtCommit, "2") && syncedWrites:
		return "Commits do not flush the redo log, " +
			"and are durable only because it is opened for synchronous writes.", nil
	case is(flushAtCommit, "2"):
		return "Commits do not flush the redo log, so a power cut can lose acknowledged commits.", lost
	case name == flushTimeout && lazyRedo && !syncedWrites && active(value) && !same(value, "1"):
		return fmt.Sprintf("The redo log may stay unflushed for %s seconds, not one.", value), lost
	case is(replicaRole, "SLAVE") && binlog:
		return "Recovery cuts the binary log back to the last commit that InnoDB flushed, " +
			"which rolls back acknowledged commits.", lost
	case is(doublewrite, off, "DETECT_ONLY"):
		return "A page that a power cut tears cannot be repaired, " +
			"unless direct I/O is used and the storage writes whole pages atomically.", torn
	case is(doublewrite, "fast") && other(flushMethod) == "O_DIRECT_NO_FSYNC":
		return "", nil // it follows from the flush method, which is named instead
	case is(doublewrite, "fast"), is(flushMethod, "O_DIRECT_NO_FSYNC"):
		return "Data files are not flushed after a write, which is unsafe on a disk with a volatile cache.",
			[]Hazard{TornPages, UnsyncedData}
	case is(flushMethod, "nosync", "littlesync") && !alwaysSyncs:
		return "This method is meant for benchmarks, and skips flushes that recovery relies on.", []Hazard{UnsyncedData}
	case is(pageChecksums, "none", "strict_none"), is("innodb_checksums", off):
		return "A page that a power cut tears can pass for whole, and is then not repaired.", torn
	case is("sync_frm", off):
		return "Table definitions are not flushed, so a power cut after DDL can leave a table that cannot be opened.",
			[]Hazard{UnsyncedDDL}
	case is("debug_no_sync", on):
		return "The server skips its own flushes, those of the binary log and of table definitions included.",
			[]Hazard{LostCommits, UnsyncedDDL}
	case is("binlog_error_action", "IGNORE_ERROR") && binlog:
		return "If the binary log cannot be written, the server goes on committing without it.", []Hazard{DiskErrors}
	case is("binlog_checksum", "NONE") && binlog, is("innodb_log_checksums", off):
		return "Damage to this log can go unnoticed.", []Hazard{LogDamage}
	case name == defaultEngine && !strings.EqualFold(value, "InnoDB"):
		return "New tables are not InnoDB unless they say so, and InnoDB's guarantees do not cover them.", nil
	}
	return "", nil
}
