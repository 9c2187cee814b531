package known

import (
	"regexp"
	"slices"

	"powercut/lab/internal/plan"
	"powercut/verify"
)

// Without direct I/O, the kernel can write out a page that the server has only begun to replace.
const untornDisk = "O_DIRECT on a disk that cannot tear a 16 KiB write"

// table is tried in order. A setup without a binary log has what the faults of
// the log lead to, so those are open to it too.
var table = []Fault{
	{
		ID: "mysql-torn-page-5", Summary: "MySQL reads page 5 of ibdata1 before it can mend a torn one",
		Avoid: untornDisk, open: mysqlTears, ofPages: true,
		findings: []string{verify.NoRecovery},
		caused:   func(c Case, f verify.Finding) bool { return c.Signs.TornSystemPage && c.mends(f) },
	},
	{
		ID:      "mysql-torn-page-0",
		Summary: "MySQL cannot mend page 0 of a small tablespace if its other pages are torn too", Avoid: untornDisk,
		open: mysqlTears, ofPages: true,
		findings: verify.FindingNames(verify.Unusable),
		caused:   func(c Case, f verify.Finding) bool { return c.Signs.NamelessSpaces > 0 && c.mends(f) },
	},
	{
		ID:      "mysql-unsynced-doublewrite",
		Summary: "under O_DIRECT, MySQL writes a page before its doublewrite copy is flushed",
		Avoid:   "innodb_flush_method=fsync",
		open: func(s Setup) bool {
			return mysqlTears(s) && (!s.doublewrites() || !s.is("innodb_flush_method", "fsync", "O_DSYNC"))
		},
		ofPages: true,
		caused:  func(c Case, f verify.Finding) bool { return c.Signs.UnsyncedPages > 0 && c.mends(f) },
	},
	{
		ID:      "mysql-stale-doublewrite",
		Summary: "MySQL restores a torn page from its first doublewrite copy, even if that is torn or out of date",
		Avoid:   untornDisk, open: mysqlTears, ofPages: true,
		caused: func(c Case, f verify.Finding) bool { return c.Signs.StaleCopies > 0 && c.mends(f) },
	},
	{
		ID: "mysql-zeroed-checksum", Summary: "MySQL's recovery keeps a commit event whose checksum is zeros",
		Avoid:    "source_verify_checksum=ON",
		open:     func(s Setup) bool { return s.mysql(8) && s.keepsZeroedEvents() },
		findings: []string{verify.MissingFromBinlog, verify.GTIDMismatch, verify.NoRecovery},
		caused: func(c Case, f verify.Finding) bool {
			if f.Name == verify.NoRecovery {
				return c.Signs.ZeroedCommit != nil && stoppedAt(f, invalidXID)
			}
			_, one := c.onlyUnlogged()
			return c.Signs.ZeroedCommit != nil && one && f.Size() == 1
		},
	},
	{
		ID:       "mysql-ddl-tablespace",
		Summary:  "after MySQL undoes a rename, it cannot open a table with a special character in its name",
		Avoid:    "naming tables and databases with only ASCII letters, digits and underscores",
		open:     func(s Setup) bool { return s.mysql(8) && len(s.steps()) > 0 },
		findings: []string{verify.TableCorrupt},
		caused: func(c Case, f verify.Finding) bool {
			return lostTableOf(c.pending(), renamers, f, noTablespace) && !plainTable.MatchString(f.Detail)
		},
	},
	{
		ID:       "mysql-empty-truncate-log",
		Summary:  "MySQL does not start if a cut leaves the log of an undo truncation empty",
		open:     func(s Setup) bool { return s.mysql(8) && s.Trial.Workload == verify.Undo },
		findings: []string{verify.NoRecovery},
		caused:   func(_ Case, f verify.Finding) bool { return stoppedAt(f, emptyTruncateLog) },
	},
	{
		ID:       "mysql-purge-empty-index",
		Summary:  "a cut in a purge of binary logs leaves MySQL an empty index, so it rolls back its last commits",
		open:     func(s Setup) bool { return s.mysql(8) && s.purges() },
		findings: ofUnlistedLogs,
		caused:   func(c Case, f verify.Finding) bool { return c.Signs.EmptyIndex && c.fitsUnlistedLogs(f) },
	},
	{
		ID:      "mariadb-stale-redo",
		Summary: "MariaDB leaves stale records behind the end of its redo log, and applies them",
		open:    func(s Setup) bool { return s.mariadb(10, 8) }, ofPages: true,
		caused: func(c Case, f verify.Finding) bool {
			stillBroken := c.Mended != nil && c.Mended.Has(verify.Unusable)
			return c.Signs.StaleRedo != nil && (breaks(f.Name) && !stillBroken || c.mends(f))
		},
	},
	{
		ID:      "mariadb-unsynced-checkpoint",
		Summary: "MariaDB can write a checkpoint before the pages that it covers are synced",
		open:    func(s Setup) bool { return s.mariadb(10, 5) && s.Trial.Fault != plan.Kill }, ofPages: true,
		caused: func(c Case, f verify.Finding) bool { return c.Signs.NewerCopies > 0 && c.mends(f) },
	},
	{
		ID: "mariadb-zeroed-checksum", Summary: "MariaDB's recovery keeps the GTID of a commit event that ends in zeros",
		Avoid:    "master_verify_checksum=ON",
		open:     func(s Setup) bool { return s.mariadb() && s.keepsZeroedEvents() },
		findings: []string{verify.GTIDMismatch, verify.MissingFromBinlog},
		caused: func(c Case, f verify.Finding) bool {
			// With zeros in the XID too, the transaction is rolled back, and only its GTID is left.
			_, one := c.onlyUnlogged()
			g := c.Recovered.GTID
			rolledBack := !c.Result.Shows(verify.MissingFromBinlog) && g != nil && g.OnlyServer.Count == 1
			return c.Signs.ZeroedCommit != nil && (one || rolledBack) && f.Size() == 1
		},
	},
	{
		ID: "mariadb-xa-prepare", Summary: "MariaDB logs an XA PREPARE before InnoDB has it",
		open:     func(s Setup) bool { return s.mariadb() && s.Trial.Workload == verify.XA },
		findings: []string{verify.MissingFromTable, verify.GTIDMismatch},
		caused:   Case.onlyUnansweredPrepares,
	},
	{
		ID:       "mariadb-truncate-unlogged",
		Summary:  "MariaDB can finish a TRUNCATE TABLE and keep it out of the binary log",
		open:     mariadbDDL,
		findings: []string{verify.MissingFromBinlog, verify.GTIDMismatch, verify.WrongContent},
		caused:   unloggedStatement(verify.Truncate, emptyTable),
	},
	{
		ID:       "mariadb-drop-unlogged",
		Summary:  "MariaDB can finish a DROP TABLE and keep it out of the binary log",
		open:     func(s Setup) bool { return mariadbDDL(s) && s.Trial.Fault != plan.Kill },
		findings: []string{verify.MissingFromBinlog, verify.GTIDMismatch, verify.WrongContent},
		caused:   unloggedStatement(verify.Drop, goneTable),
	},
	{
		ID:       "mariadb-ddl-rename",
		Summary:  "MariaDB does not start if a cut in a DDL statement loses the rename of a file",
		open:     mariadbDDL,
		findings: []string{verify.NoRecovery},
		caused: func(c Case, f verify.Finding) bool {
			return anyNames(c.pending(), renamers, "") && stoppedAt(f, missingFile)
		},
	},
	{
		ID:       "mariadb-ddl-orphan",
		Summary:  "MariaDB's recovery of a DDL statement can leave its table listed but not in InnoDB",
		open:     mariadbDDL,
		findings: []string{verify.TableCorrupt},
		caused: func(c Case, f verify.Finding) bool {
			verbs := slices.Concat(renamers, []verify.Verb{verify.Create, verify.Drop})
			return lostTableOf(c.pending(), verbs, f, notInEngine)
		},
	},
	{
		ID:       "mariadb-swap-loses-table",
		Summary:  "MariaDB's recovery of a RENAME TABLE that reuses a name can overwrite a table's .frm file",
		open:     func(s Setup) bool { return s.mariadb() && len(s.steps()) > 0 && s.Trial.Fault != plan.Kill },
		findings: []string{verify.WrongContent},
		caused: func(c Case, f verify.Finding) bool {
			several := slices.DeleteFunc(c.pending(), func(s statement) bool { return !severalRenames.MatchString(s.text) })
			return lostTableOf(several, []verify.Verb{verify.Rename}, f, goneTable)
		},
	},
	{
		ID:      "mariadb-unsynced-frm",
		Summary: "MariaDB acknowledges DDL before it has synced the rename or deletion of the table's .frm file",
		Avoid:   "a binary log on the data's file system",
		open: func(s Setup) bool {
			return mariadbDDL(s) && s.Trial.Fault != plan.Kill && (s.Layout.OwnBinlogDisk || !s.is("log_bin", "ON"))
		},
		findings: []string{verify.TableCorrupt},
		caused: func(c Case, f verify.Finding) bool {
			recent := c.sinceFolderSync()
			return lostTableOf(recent, []verify.Verb{verify.Alter}, f, otherColumns) ||
				lostTableOf(recent, []verify.Verb{verify.Alter, verify.Rename, verify.Drop}, f, notInEngine)
		},
	},
	{
		ID:       "mariadb-purge-short-index",
		Summary:  "a cut in a purge of binary logs drops the newest from MariaDB's index, so it rolls back its last commits",
		open:     func(s Setup) bool { return s.mariadb() && s.purges() },
		findings: ofUnlistedLogs,
		caused:   func(c Case, f verify.Finding) bool { return c.Signs.ShortIndex && c.fitsUnlistedLogs(f) },
	},
	{
		ID:       "purge-nul-index",
		Summary:  "a cut in a purge of binary logs leaves NUL bytes or an old line at the end of their index",
		open:     func(s Setup) bool { return !s.mysql(8) && s.purges() },
		findings: []string{verify.BinlogDamaged},
		caused: func(c Case, f verify.Finding) bool {
			oldLength := c.Signs.NULsInIndex || c.Signs.RepeatInIndex
			return oldLength && c.purged() && f.Size() == 1 && len(c.Result.Findings) == 1
		},
	},
}

// ofUnlistedLogs are the findings of a server that starts without its newest binary log.
var ofUnlistedLogs = []string{
	verify.BinlogDamaged, verify.MissingFromBinlog, verify.GTIDMismatch, verify.AckedLost, verify.ReadLost,
}

var (
	invalidXID       = regexp.MustCompile("`XA COMMIT` holds an invalid XID")
	emptyTruncateLog = regexp.MustCompile(
		`(?s)at offset 0, but was only able to read 0\n.*/undo_\d+_trunc\.log: 'read' returned OS error`)
	missingFile = regexp.MustCompile(`Missing FILE_CREATE, FILE_DELETE or FILE_MODIFY`)

	notInEngine    = regexp.MustCompile(`Error 1932 .*?: Table '[^.]*\.([^']+)'`)
	otherColumns   = regexp.MustCompile(`Error 1194 .*?: Table '([^']+)'`)
	noTablespace   = regexp.MustCompile("Error 1812 .*?: Tablespace is missing for table `[^`]*`\\.`([^`]+)`")
	emptyTable     = regexp.MustCompile(`(?:^|: )[^.:]*\.(.+) has 0 rows where the surviving transactions leave \d+$`)
	goneTable      = regexp.MustCompile(`(?:^|: )[^.:]*\.(.+) is gone$`)
	severalRenames = regexp.MustCompile(`(?is)\bTO\b.*,.*\bTO\b`)
	// plainTable is a table whose name, and whose database's, are the same in the name of its file.
	plainTable = regexp.MustCompile("for table `\\w+`\\.`\\w+`")
)

// mysqlTears is a MySQL that has doublewrite files, on a disk that tears pages.
func mysqlTears(s Setup) bool { return s.mysql(8, 0, 20) && s.tears() }

func mariadbDDL(s Setup) bool {
	return s.mariadb() && (s.Trial.Workload == verify.DDL || len(s.steps()) > 0)
}
