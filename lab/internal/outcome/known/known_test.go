package known

import (
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"powercut/guest"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/settings"
	"powercut/lab/internal/store"
	"powercut/verify"
)

func safe(flavor guest.Flavor, version, workload, cache string) Setup {
	trial := plan.Default()
	trial.Workload, trial.Cache = workload, cache
	return Setup{
		Header: &store.Header{Trial: trial, Server: guest.Server{Flavor: flavor, Version: version},
			Config: new(settings.Config)},
		Settings: map[string]string{
			"innodb_doublewrite": "ON", "innodb_flush_method": "O_DIRECT", "log_bin": "ON", "sync_binlog": "1",
		},
	}
}

type change func(*Setup, *Case)

func weak(name, value string) change {
	return func(s *Setup, _ *Case) {
		s.Settings[name] = value
		s.Config.Weak = append(s.Config.Weak, settings.Weakness{Setting: settings.Setting{Name: name, Value: value}})
	}
}

func set(name, value string) change { return func(s *Setup, _ *Case) { s.Settings[name] = value } }

func failed(signs store.Signs, findings ...verify.Finding) Case {
	return Case{
		Result:    verify.Result{Verdict: verify.Violated, Findings: findings},
		Recovered: verify.Recovered{Format: 1}, Signs: &signs,
	}
}

func causesOf(s Setup, c Case) map[string]string {
	causes, _ := Causes(s, c)
	return causes
}

func hiddenIn(s Setup, c Case) []string {
	_, hidden := Causes(s, c)
	return hidden
}

// expect holds the cause of a case's first finding, after each change, against
// the fault or against none.
func expect(t *testing.T, id string, build func() (Setup, Case), known, unknown map[string]change) {
	t.Helper()
	check := func(name, want string, change change) {
		s, c := build()
		change(&s, &c)
		assert.Equal(t, want, causesOf(s, c)[c.Result.Findings[0].Name], name)
		assert.True(t, want == "" || Suspect(s, c.Result), "%s would not be examined", name)
	}
	check("as it is", id, func(*Setup, *Case) {})
	for name, change := range known {
		check(name, id, change)
	}
	for name, change := range unknown {
		check(name, "", change)
	}
	for name, change := range map[string]change{
		"not examined":          func(_ *Setup, c *Case) { c.Signs = nil },
		"an unproven cut":       func(_ *Setup, c *Case) { c.Result.Verdict = verify.Inconclusive },
		"no settings":           func(s *Setup, _ *Case) { s.Settings = nil },
		"a lying disk":          func(s *Setup, _ *Case) { s.Trial.Cache = plan.Lying },
		"no barriers":           func(s *Setup, _ *Case) { s.Trial.MountOptions = "noatime,nobarrier" },
		"weakened under load":   func(s *Setup, _ *Case) { s.Trial.Persist = "innodb-doublewrite=DETECT_ONLY" },
		"doublewrite off":       set("innodb_doublewrite", "OFF"),
		"doublewrite detects":   set("innodb_doublewrite", "DETECT_ONLY"),
		"data files not synced": weak("innodb_flush_method", "O_DIRECT_NO_FSYNC"),
		"the server's choice":   set("innodb_flush_method", "O_DIRECT_NO_FSYNC"),
		"any other weakness":    weak("something_new", "OFF"),
	} {
		check(name, "", change)
	}
}

func torn(signs store.Signs, finding string) func() (Setup, Case) {
	return func() (Setup, Case) {
		c := failed(signs, verify.Finding{Name: finding, Count: 1, Log: []string{"Database page corruption on disk"}})
		c.Signs.Mended, c.Mended = &verify.Recovered{Format: 1}, &verify.Result{Verdict: verify.Held}
		c.Signs.Mended.Table.Complete = true
		return safe(guest.MySQL, "8.4.2", verify.Insert, plan.Torn), c
	}
}

func TestATornPageIsKnownOnlyIfWritingItsSectorsMendsTheState(t *testing.T) {
	mended := func(finding string) change {
		return func(_ *Setup, c *Case) { c.Mended.Findings = []verify.Finding{{Name: finding}} }
	}
	known := map[string]change{
		"an unsynced binlog": weak("sync_binlog", "0"),
		"noatime":            func(s *Setup, _ *Case) { s.Trial.MountOptions = "noatime" },
	}
	unknown := map[string]change{
		"corrupt, and no page torn": func(_ *Setup, c *Case) { c.Signs = &store.Signs{Mended: c.Signs.Mended} },
		"not tried again":           func(_ *Setup, c *Case) { c.Signs.Mended, c.Mended = nil, nil },
		"still down":                mended(verify.NoRecovery),
		"still corrupt":             mended(verify.TableCorrupt),
		"mended but not read":       func(_ *Setup, c *Case) { c.Signs.Mended.Table.Complete = false },
		"a digest of the future":    func(_ *Setup, c *Case) { c.Signs.Mended.Format = 99 },
		"5.7":                       func(s *Setup, _ *Case) { s.Server.Version = "5.7.20" },
		"MariaDB": func(s *Setup, _ *Case) {
			s.Server = guest.Server{Flavor: guest.MariaDB, Version: "10.11.19"}
		},
	}
	expect(t, "mysql-torn-page-5", torn(store.Signs{TornSystemPage: true}, verify.NoRecovery), known, unknown)
	expect(t, "mysql-torn-page-0", torn(store.Signs{NamelessSpaces: 1}, verify.NoRecovery), known, unknown)
	expect(t, "mysql-stale-doublewrite", torn(store.Signs{StaleCopies: 1}, verify.NoRecovery), known, unknown)
	expect(t, "mysql-stale-doublewrite", torn(store.Signs{StaleCopies: 1}, verify.AckedLost), nil, map[string]change{
		"a lazy redo log can lose commits": weak("innodb_flush_log_at_trx_commit", "2"),
		"doublewrite is off":               weak("innodb_doublewrite", "OFF"),
		"still lost":                       mended(verify.AckedLost),
	})
	unknown["the copy is synced"] = set("innodb_flush_method", "fsync")
	expect(t, "mysql-unsynced-doublewrite", torn(store.Signs{UnsyncedPages: 1}, verify.TableCorrupt), known, unknown)
	expect(t, "mysql-unsynced-doublewrite", torn(store.Signs{UnsyncedPages: 1}, verify.AckedLost), nil,
		map[string]change{
			"a lazy redo log can lose commits": weak("innodb_flush_log_at_trx_commit", "2"),
			"still lost":                       mended(verify.AckedLost),
		})
}

func TestAServerThatDoesNotStartHidesNoLoss(t *testing.T) {
	loses := func(_ *Setup, c *Case) {
		c.Mended.Verdict, c.Mended.Findings = verify.Violated, []verify.Finding{{Name: verify.AckedLost, Count: 1}}
	}
	build := torn(store.Signs{TornSystemPage: true}, verify.NoRecovery)
	expect(t, "mysql-torn-page-5", build, map[string]change{
		"lazy logs lose commits anyway": func(s *Setup, c *Case) { loses(s, c); weak("sync_binlog", "0")(s, c) },
		"another known fault": func(_ *Setup, c *Case) {
			c.Signs.ZeroedCommit = new(store.FilePlace)
			c.Mended.Verdict, c.Mended.Findings = verify.Violated, []verify.Finding{unlogged(verify.Attempt{Writer: 1})}
		},
	}, map[string]change{"the mended state loses a commit": loses})
	s, c := build()
	loses(&s, &c)
	assert.Equal(t, []string{verify.AckedLost}, hiddenIn(s, c))
}

func TestAMendedStateClearsOnlyWhatWasCheckedInIt(t *testing.T) {
	build := torn(store.Signs{UnsyncedPages: 1}, verify.WrongContent)
	content := func(r verify.Record) change {
		return func(_ *Setup, c *Case) {
			c.Recovered.Workload.UserTables, c.Signs.Mended.Workload.UserTables = true, true
			c.Signs.Mended.Content = &verify.Content{Record: r}
		}
	}
	expect(t, "mysql-unsynced-doublewrite", build, map[string]change{
		"the user's tables are right": content(verify.Record{Complete: true}),
	}, map[string]change{
		"they were not compared": content(verify.Record{}),
		"a check did not run":    content(verify.Record{Complete: true, Unread: []string{"it timed out"}}),
	})

	// A mended state has no restore, and no replica unless that lost power or took over.
	for _, finding := range []string{verify.RestoreDiffers, verify.ReplicaAhead} {
		s, c := torn(store.Signs{UnsyncedPages: 1}, finding)()
		c.Mended.NotChecked = verify.Judge(verify.Evidence{Recovered: *c.Signs.Mended}).NotChecked
		assert.Empty(t, causesOf(s, c), finding)
	}
}

func unlogged(a verify.Attempt) verify.Finding {
	return verify.Finding{Name: verify.MissingFromBinlog, Count: 1,
		Examples: []verify.Example{{Attempt: a, Sent: new(verify.Instant)}}}
}

var notOneUnanswered = map[string]change{
	"it had its OK":      func(_ *Setup, c *Case) { c.Result.Findings[0].Examples[0].Acked = new(verify.Instant) },
	"two are missing":    func(_ *Setup, c *Case) { c.Result.Findings[0].Count = 2 },
	"an unsynced binlog": weak("sync_binlog", "0"),
}

func TestAZeroedChecksumExcusesOneUnansweredCommit(t *testing.T) {
	build := func() (Setup, Case) {
		return safe(guest.MySQL, "8.0.32", verify.Insert, plan.Drop),
			failed(store.Signs{ZeroedCommit: new(store.FilePlace)}, unlogged(verify.Attempt{Writer: 1}))
	}
	expect(t, "mysql-zeroed-checksum", build, nil, notOneUnanswered)
	expect(t, "mysql-zeroed-checksum", build, nil, map[string]change{
		"no such event":      func(_ *Setup, c *Case) { c.Signs.ZeroedCommit = nil },
		"checksums verified": set("source_verify_checksum", "ON"),
	})
}

func TestAZeroedCommitOnMariaDBExcusesOneGTIDOrOneUnansweredCommit(t *testing.T) {
	mariadb := func() Setup { return safe(guest.MariaDB, "10.11.19", verify.Insert, plan.Drop) }
	expect(t, "mariadb-zeroed-checksum", func() (Setup, Case) {
		return mariadb(), failed(store.Signs{ZeroedCommit: new(store.FilePlace)}, unlogged(verify.Attempt{Writer: 1}))
	}, nil, notOneUnanswered)
	expect(t, "mariadb-zeroed-checksum", func() (Setup, Case) {
		c := failed(store.Signs{ZeroedCommit: new(store.FilePlace)}, verify.Finding{Name: verify.GTIDMismatch, Count: 1})
		c.Recovered.GTID = &verify.GTIDState{OnlyServer: verify.GTIDs{Count: 1}}
		return mariadb(), c
	}, nil, map[string]change{
		"no such event":      func(_ *Setup, c *Case) { c.Signs.ZeroedCommit = nil },
		"checksums verified": set("master_verify_checksum", "ON"),
		"two GTIDs":          func(_ *Setup, c *Case) { c.Result.Findings[0].Count = 2 },
		"a GTID used twice":  func(_ *Setup, c *Case) { c.Recovered.GTID = &verify.GTIDState{Reused: verify.GTIDs{Count: 1}} },
		"the log lacks another commit": func(_ *Setup, c *Case) {
			c.Result.Findings = append(c.Result.Findings, verify.Finding{Name: verify.MissingFromBinlog, Count: 1})
		},
	})
}

func TestAZeroedXACommitExcusesOnlyTheStopAtItsXID(t *testing.T) {
	expect(t, "mysql-zeroed-checksum", func() (Setup, Case) {
		log := []string{"between positions 20291 and 20489: Query_log_event containing `XA COMMIT` holds an invalid XID."}
		return safe(guest.MySQL, "8.0.32", verify.XA, plan.Drop),
			failed(store.Signs{ZeroedCommit: new(store.FilePlace)}, verify.Finding{Name: verify.NoRecovery, Count: 1, Log: log})
	}, nil, map[string]change{
		"no such event": func(_ *Setup, c *Case) { c.Signs.ZeroedCommit = nil },
		"another error": func(_ *Setup, c *Case) { c.Result.Findings[0].Log = []string{"Database page corruption"} },
	})
}

func TestStaleRedoExcusesABrokenServer(t *testing.T) {
	expect(t, "mariadb-stale-redo", func() (Setup, Case) {
		return safe(guest.MariaDB, "10.11.19", verify.Insert, plan.Drop),
			failed(store.Signs{StaleRedo: new(store.StaleRedo)},
				verify.Finding{Name: verify.NoRecovery, Log: []string{"flst_add_first"}})
	}, nil, map[string]change{
		"the log ends properly": func(_ *Setup, c *Case) { c.Signs.StaleRedo = nil },
		"a loss":                func(_ *Setup, c *Case) { c.Result.Findings[0].Name = verify.AckedLost },
		"down without the tail": func(_ *Setup, c *Case) { c.Signs.Mended, c.Mended = &c.Recovered, &c.Result },
	})
}

func TestASecondKnownFaultMayBreakTheMendedState(t *testing.T) {
	const alter = 4
	orphan := verify.Finding{Name: verify.TableCorrupt, Count: 1,
		Detail: "Error 1932 (42S02): Table 'powercut.ddl_1_1_new' doesn't exist in engine"}
	mendedShows := func(findings ...verify.Finding) change {
		return func(_ *Setup, c *Case) {
			c.Signs.Mended.Table.Complete = false
			c.Mended.Verdict, c.Mended.Findings = verify.Violated, findings
		}
	}
	build := func() (Setup, Case) {
		_, c := torn(store.Signs{StaleRedo: new(store.StaleRedo)}, verify.NoRecovery)()
		c.Ledger = []verify.Entry{
			{Event: verify.Sent, Attempt: verify.Attempt{Cut: 1, Writer: verify.SideWriter, Seq: alter}},
		}
		mendedShows(orphan)(nil, &c)
		return safe(guest.MariaDB, "11.8.10", verify.DDL, plan.Drop), c
	}
	expect(t, "mariadb-stale-redo", build, nil, map[string]change{
		"no statement was under way": func(_ *Setup, c *Case) { c.Ledger = nil },
		"and a loss":                 mendedShows(orphan, verify.Finding{Name: verify.AckedLost, Count: 1}),
		"down for no known reason":   mendedShows(orphan, verify.Finding{Name: verify.NoRecovery}),
		"wrong data, not checked":    func(_ *Setup, c *Case) { c.Result.Findings[0].Name = verify.Gap },
	})
	s, c := build()
	c.Result.Findings = c.Mended.Findings
	assert.Equal(t, "mariadb-ddl-orphan", causesOf(s, c)[verify.TableCorrupt], "the stale redo made no difference")

	expect(t, "mysql-torn-page-5", func() (Setup, Case) {
		s, c := torn(store.Signs{TornSystemPage: true}, verify.NoRecovery)()
		s.Trial.Workload = verify.Undo
		mendedShows(verify.Finding{Name: verify.NoRecovery, Count: 1, Log: []string{
			"at offset 0, but was only able to read 0", "File ./undo_2_trunc.log: 'read' returned OS error 71.",
		}})(nil, &c)
		return s, c
	}, nil, map[string]change{"no truncation": func(s *Setup, _ *Case) { s.Trial.Workload = verify.Insert }})
}

func TestStaleRedoExcusesWrongDataThatGoesWithIt(t *testing.T) {
	expect(t, "mariadb-stale-redo", func() (Setup, Case) {
		_, c := torn(store.Signs{StaleRedo: new(store.StaleRedo)}, verify.WrongContent)()
		return safe(guest.MariaDB, "10.11.19", verify.SQL, plan.Drop), c
	}, nil, map[string]change{
		"the log ends properly": func(_ *Setup, c *Case) { c.Signs.StaleRedo = nil },
		"not tried again":       func(_ *Setup, c *Case) { c.Signs.Mended, c.Mended = nil, nil },
		"still wrong":           func(_ *Setup, c *Case) { c.Mended.Findings = c.Result.Findings },
	})
}

func TestAnUnsyncedCheckpointIsKnownOnlyIfTheCopiesMendTheState(t *testing.T) {
	expect(t, "mariadb-unsynced-checkpoint", func() (Setup, Case) {
		_, c := torn(store.Signs{NewerCopies: 3}, verify.TableCorrupt)()
		return safe(guest.MariaDB, "10.11.19", verify.Insert, plan.Drop), c
	}, nil, map[string]change{
		"no newer copy":   func(_ *Setup, c *Case) { c.Signs.NewerCopies = 0 },
		"not tried again": func(_ *Setup, c *Case) { c.Signs.Mended, c.Mended = nil, nil },
		"still corrupt":   func(_ *Setup, c *Case) { c.Mended.Findings = c.Result.Findings },
		"no syncs":        weak("innodb_flush_method", "O_DIRECT_NO_FSYNC"),
	})
}

func TestLazyLogsExplainOnlyTheLostEndOfALog(t *testing.T) {
	for finding, want := range map[string]string{
		verify.UnexpectedRow: "mariadb-stale-redo", verify.Gap: "mariadb-stale-redo",
		verify.AckedLost: "", verify.GTIDMismatch: "", verify.BinlogDamaged: "",
	} {
		_, c := torn(store.Signs{StaleRedo: new(store.StaleRedo)}, finding)()
		s := safe(guest.MariaDB, "11.8.10", verify.Insert, plan.Drop)
		weak("sync_binlog", "0")(&s, &c)
		assert.Equal(t, want, causesOf(s, c)[finding], finding)
		assert.Equal(t, want != "", Suspect(s, c.Result), finding)

		c.Mended.Findings = c.Result.Findings
		assert.Empty(t, causesOf(s, c), "%s is there without the stale records", finding)
		c.Result.Findings = []verify.Finding{{Name: verify.NoRecovery}}
		assert.Equal(t, want != "", len(hiddenIn(s, c)) > 0, finding)
	}
}

func TestARowThatStaleRedoRemovesIsKnownUnderLazyLogs(t *testing.T) {
	const stale = "mariadb-stale-redo"
	_, c := torn(store.Signs{StaleRedo: new(store.StaleRedo)}, verify.Gap)()
	c.Result.Findings = append(c.Result.Findings,
		verify.Finding{Name: verify.MissingFromTable}, verify.Finding{Name: verify.MissingFromBinlog})
	c.Mended.Findings = []verify.Finding{{Name: verify.MissingFromBinlog}}
	s := safe(guest.MariaDB, "11.8.10", verify.Insert, plan.Drop)
	weak("sync_binlog", "0")(&s, &c)
	assert.Equal(t, map[string]string{verify.Gap: stale, verify.MissingFromTable: stale}, causesOf(s, c))

	c.Mended.Findings = []verify.Finding{{Name: verify.Gap}}
	assert.Empty(t, causesOf(s, c), "the gap has another cause")

	c.Mended.Findings = nil
	weak("innodb_flush_method", "O_DIRECT_NO_FSYNC")(&s, &c)
	assert.Empty(t, causesOf(s, c), "a setting that can damage pages")
}

func TestAnXAPrepareIsExcusedOnlyWithoutItsOK(t *testing.T) {
	a := verify.Attempt{Cut: 1, Writer: 2, Seq: 3}
	expect(t, "mariadb-xa-prepare", func() (Setup, Case) {
		one := verify.Set{{Cut: 1, Writer: 2, First: 3, Last: 3}}
		c := failed(store.Signs{}, verify.Finding{Name: verify.MissingFromTable, Count: 1, Ranges: one})
		c.Ledger, c.Recovered.Binlog.Prepared = []verify.Entry{{Event: verify.Sent, Attempt: a}}, one
		return safe(guest.MariaDB, "10.11.19", verify.XA, plan.Drop), c
	}, nil, map[string]change{
		"answered": func(_ *Setup, c *Case) {
			c.Ledger = append(c.Ledger, verify.Entry{Event: verify.Prepared, Attempt: a})
		},
		"no prepare":      func(_ *Setup, c *Case) { c.Recovered.Binlog.Prepared = nil },
		"one more":        func(_ *Setup, c *Case) { c.Result.Findings[0].Count++ },
		"a lazy redo log": weak("innodb_flush_log_at_trx_commit", "2"),
	})
}

// bothDown makes the finding that of a source and its replica. It quotes the log of only one.
func bothDown(_ *Setup, c *Case) { c.Result.Findings[0].Count = 2 }

func TestDDLFaultsNeedTheirStatementUnderWay(t *testing.T) {
	const alter, truncate, drop = 4, 5, 7
	step := func(seq int64) verify.Attempt { return verify.Attempt{Cut: 1, Writer: verify.SideWriter, Seq: seq} }
	during := func(seq int64, f func() verify.Finding) func() (Setup, Case) {
		return func() (Setup, Case) {
			c := failed(store.Signs{}, f())
			c.Ledger = []verify.Entry{{Event: verify.Sent, Attempt: step(seq)}}
			return safe(guest.MariaDB, "10.11.19", verify.DDL, plan.Drop), c
		}
	}
	answered := func(_ *Setup, c *Case) { c.Ledger[0].Event = verify.Acked }

	emptied := during(truncate, func() verify.Finding { return unlogged(step(truncate)) })
	expect(t, "mariadb-truncate-unlogged", emptied, nil, notOneUnanswered)
	expect(t, "mariadb-truncate-unlogged", emptied, nil, map[string]change{
		"another statement": func(_ *Setup, c *Case) { c.Result.Findings[0] = unlogged(step(alter)) },
	})
	dropped := during(drop, func() verify.Finding { return unlogged(step(drop)) })
	expect(t, "mariadb-drop-unlogged", dropped, nil, notOneUnanswered)
	expect(t, "mariadb-drop-unlogged", dropped, nil, map[string]change{
		"another statement":           func(_ *Setup, c *Case) { c.Result.Findings[0] = unlogged(step(alter)) },
		"a kill loses no write to it": func(s *Setup, _ *Case) { s.Trial.Fault = plan.Kill },
	})
	expect(t, "mariadb-ddl-rename", during(truncate, func() verify.Finding {
		return verify.Finding{Name: verify.NoRecovery, Count: 1,
			Log: []string{"Missing FILE_CREATE, FILE_DELETE or FILE_MODIFY before FILE_CHECKPOINT"}}
	}), nil, map[string]change{
		"answered": answered, "both are down": bothDown,
		"another error": func(_ *Setup, c *Case) { c.Result.Findings[0].Log = nil },
	})
	expect(t, "mariadb-ddl-orphan", during(alter, func() verify.Finding {
		return verify.Finding{Name: verify.TableCorrupt, Count: 1,
			Detail: "Error 1932 (42S02): Table 'powercut.ddl_1_1_new' doesn't exist in engine"}
	}), nil, map[string]change{"answered": answered, "another table": func(_ *Setup, c *Case) {
		c.Ledger[0].Attempt.Seq += 6
	}})
}

func TestAnUnsyncedFrmNeedsARecentStatementAndTheBinlogElsewhere(t *testing.T) {
	const alter, rename, drop, nextCreate = 4, 6, 7, 8
	answeredUpTo := func(last int64) (ledger []verify.Entry) {
		for seq := int64(1); seq <= last; seq++ {
			a := verify.Attempt{Cut: 1, Writer: verify.SideWriter, Seq: seq}
			ledger = append(ledger,
				verify.Entry{Event: verify.Sent, Attempt: a}, verify.Entry{Event: verify.Acked, Attempt: a})
		}
		return ledger
	}
	for step, detail := range map[int64]string{
		alter:  "Error 1194 (HY000): Table 'ddl_1_1_new' is marked as crashed and should be repaired",
		drop:   "Error 1932 (42S02): Table 'powercut.ddl_1_0_old' doesn't exist in engine",
		rename: "Error 1932 (42S02): Table 'powercut.ddl_1_1_new' doesn't exist in engine",
	} {
		expect(t, "mariadb-unsynced-frm", func() (Setup, Case) {
			s := safe(guest.MariaDB, "10.11.19", verify.DDL, plan.Drop)
			c := failed(store.Signs{}, verify.Finding{Name: verify.TableCorrupt, Count: 1, Detail: detail})
			s.Layout.OwnBinlogDisk, c.Ledger = true, answeredUpTo(step)
			return s, c
		}, map[string]change{
			"the next CREATE is under way": func(_ *Setup, c *Case) {
				c.Ledger = answeredUpTo(nextCreate)[:2*nextCreate-1]
			},
			"no binlog": func(s *Setup, _ *Case) { s.Layout.OwnBinlogDisk, s.Settings["log_bin"] = false, "OFF" },
		}, map[string]change{
			"the binlog's sync commits the folder": func(s *Setup, _ *Case) { s.Layout.OwnBinlogDisk = false },
			"a later CREATE has synced the folder": func(_ *Setup, c *Case) { c.Ledger = answeredUpTo(nextCreate) },
			"before any such statement":            func(_ *Setup, c *Case) { c.Ledger = answeredUpTo(alter - 1) },
			"a kill":                               func(s *Setup, _ *Case) { s.Trial.Fault = plan.Kill },
		})
	}
}

func TestDDLFaultsAreKnownInTheUsersSteps(t *testing.T) {
	during := func(flavor guest.Flavor, version, step string, f verify.Finding) func() (Setup, Case) {
		return func() (Setup, Case) {
			s, c := safe(flavor, version, verify.SQL, plan.Drop), failed(store.Signs{}, f)
			s.User = &store.UserSQL{Blocks: &store.SQLFile{Text: "-- step: empty\nTRUNCATE `old orders`;\n" +
				"-- step: swap\nRENAME TABLE a TO app.orders;\n-- step: fill\nINSERT INTO orders SELECT 1;\n" +
				"-- step: refill\nTRUNCATE app.orders;\nINSERT INTO totals SELECT 1;\n" +
				"-- step: renew\nDROP TABLE orders;\nCREATE TABLE totals (id INT);\n" +
				"-- step: forget\nDROP VIEW recent;\n" +
				"-- step: exchange\nRENAME TABLE orders TO old, fresh TO orders;"}}
			c.Ledger = []verify.Entry{{Event: verify.Sent, Detail: `step "` + step + `"`}}
			return s, c
		}
	}
	unknown := map[string]change{
		"answered": func(_ *Setup, c *Case) { c.Ledger[0].Event = verify.Acked },
		"no DDL":   func(_ *Setup, c *Case) { c.Ledger[0].Detail = `step "fill"` },
	}
	expect(t, "mariadb-truncate-unlogged", during(guest.MariaDB, "10.11.19", "empty",
		verify.Finding{Name: verify.MissingFromBinlog, Count: 1}), nil, unknown)
	expect(t, "mariadb-ddl-rename", during(guest.MariaDB, "10.11.19", "swap", verify.Finding{
		Name: verify.NoRecovery, Count: 1, Log: []string{"Missing FILE_CREATE, FILE_DELETE or FILE_MODIFY"},
	}), nil, unknown)
	reword := func(from, to string) change {
		return func(_ *Setup, c *Case) {
			c.Result.Findings[0].Detail = strings.Replace(c.Result.Findings[0].Detail, from, to, 1)
		}
	}
	unknown["another table"] = reword("orders", "order")
	const emptied = "app.orders has 0 rows where the surviving transactions leave 6"
	for name, detail := range map[string]string{
		verify.WrongContent: emptied, verify.MissingFromBinlog: "a statement is not in the binlog: " + emptied,
	} {
		expect(t, "mariadb-truncate-unlogged", during(guest.MariaDB, "10.11.19", "refill",
			verify.Finding{Name: name, Count: 1, Detail: detail}), nil, lo.Assign(unknown, map[string]change{
			"some rows are left":             reword("0 rows", "10 rows"),
			"the table of another statement": reword("orders", "totals"),
			"more is wrong":                  func(_ *Setup, c *Case) { c.Result.Findings[0].Count++ },
		}))
	}
	for name, detail := range map[string]string{
		verify.WrongContent:      "app.orders is gone",
		verify.MissingFromBinlog: "a statement is not in the binlog: app.orders is gone",
	} {
		expect(t, "mariadb-drop-unlogged", during(guest.MariaDB, "10.11.19", "renew",
			verify.Finding{Name: name, Count: 1, Detail: detail}), nil, lo.Assign(unknown, map[string]change{
			"other rows":                     reword("is gone", "has other values"),
			"a DROP of no table":             func(_ *Setup, c *Case) { c.Ledger[0].Detail = `step "forget"` },
			"the table of another statement": reword("orders", "totals"),
			"more is wrong":                  func(_ *Setup, c *Case) { c.Result.Findings[0].Count++ },
		}))
	}
	expect(t, "mariadb-swap-loses-table", during(guest.MariaDB, "10.11.19", "exchange", verify.Finding{
		Name: verify.WrongContent, Count: 1, Detail: "app.orders is gone",
	}), nil, lo.Assign(unknown, map[string]change{
		"a single rename": func(_ *Setup, c *Case) { c.Ledger[0].Detail = `step "swap"` },
		"other rows":      reword("is gone", "has other values"),
	}))
	expect(t, "mariadb-ddl-orphan", during(guest.MariaDB, "10.11.19", "swap", verify.Finding{
		Name: verify.TableCorrupt, Count: 1, Detail: "Error 1932 (42S02): Table 'app.orders' doesn't exist in engine",
	}), nil, unknown)
	expect(t, "mysql-ddl-tablespace", during(guest.MySQL, "8.4.2", "empty", verify.Finding{
		Name: verify.TableCorrupt, Count: 1,
		Detail: "Error 1812 (HY000): Tablespace is missing for table `app`.`old orders`.",
	}), nil, unknown)
	expect(t, "mysql-ddl-tablespace", during(guest.MySQL, "8.4.2", "swap", verify.Finding{
		Name: verify.TableCorrupt, Count: 1,
		Detail: "Error 1812 (HY000): Tablespace is missing for table `my-app`.`orders`.",
	}), nil, map[string]change{"plain names": reword("my-app", "my_app")})
}

func TestOnlyAnEmptyLogOfATruncationIsKnown(t *testing.T) {
	reword := func(from, to string) change {
		return func(_ *Setup, c *Case) {
			for i, line := range c.Result.Findings[0].Log {
				c.Result.Findings[0].Log[i] = strings.Replace(line, from, to, 1)
			}
		}
	}
	expect(t, "mysql-empty-truncate-log", func() (Setup, Case) {
		f := verify.Finding{Name: verify.NoRecovery, Count: 1, Log: []string{
			"[InnoDB] Tried to read 16384 bytes at offset 0, but was only able to read 0",
			"[InnoDB] Operating system error number 2 in a file operation.",
			"[InnoDB] File ./undo_2_trunc.log: 'read' returned OS error 71. Cannot continue operation",
		}}
		return safe(guest.MySQL, "9.7.4", verify.Undo, plan.Drop), failed(store.Signs{}, f)
	}, nil, map[string]change{
		"both are down": bothDown,
		"another file":  reword("undo_2_trunc.log", "undo_002"),
		"not empty":     reword("to read 0", "to read 4096"),
	})
}

func TestNULsInTheIndexNeedAPurgeAndNoLoss(t *testing.T) {
	expect(t, "purge-nul-index", func() (Setup, Case) {
		c := failed(store.Signs{NULsInIndex: true}, verify.Finding{Name: verify.BinlogDamaged, Count: 1})
		c.Ledger = []verify.Entry{{Event: verify.Purge}}
		return safe(guest.MariaDB, "10.11.19", verify.Rotate, plan.Drop), c
	}, map[string]change{
		"the old last line, as on XFS": func(_ *Setup, c *Case) { c.Signs = &store.Signs{RepeatInIndex: true} },
	}, map[string]change{
		"no purge": func(_ *Setup, c *Case) { c.Ledger = nil },
		"no NULs":  func(_ *Setup, c *Case) { c.Signs.NULsInIndex = false },
		"a loss": func(_ *Setup, c *Case) {
			c.Result.Findings = append(c.Result.Findings, verify.Finding{Name: verify.AckedLost})
		},
	})
}

func TestAnIndexWithoutTheNewestLogExcusesOnlyEachWritersLastCommit(t *testing.T) {
	expectUnlistedLogs(t, "mysql-purge-empty-index", guest.MySQL, "8.4.2", store.Signs{EmptyIndex: true})
	expectUnlistedLogs(t, "mariadb-purge-short-index", guest.MariaDB, "10.11.19", store.Signs{ShortIndex: true})
}

func expectUnlistedLogs(t *testing.T, id string, flavor guest.Flavor, version string, signs store.Signs) {
	t.Helper()
	expect(t, id, func() (Setup, Case) {
		s := safe(flavor, version, verify.Rotate, plan.Drop)
		c := failed(signs, verify.Finding{Name: verify.AckedLost, Count: 2, Ranges: verify.Set{
			{Cut: 1, Writer: 1, First: 7, Last: 7}, {Cut: 1, Writer: 2, First: 9, Last: 9},
		}})
		s.Trial.Writers, c.Ledger = 3, []verify.Entry{{Event: verify.Purge}}
		return s, c
	}, map[string]change{
		"all of the logs are lost": func(_ *Setup, c *Case) {
			c.Result.Findings[0] = verify.Finding{Name: verify.MissingFromBinlog, Count: 60}
		},
	}, map[string]change{
		"no purge":              func(_ *Setup, c *Case) { c.Ledger = nil },
		"the index is whole":    func(_ *Setup, c *Case) { c.Signs = new(store.Signs) },
		"two of one writer":     func(_ *Setup, c *Case) { c.Result.Findings[0].Ranges[0].First-- },
		"more than the writers": func(s *Setup, _ *Case) { s.Trial.Writers = 1 },
		"a lazy redo log":       weak("innodb_flush_log_at_trx_commit", "2"),
	})
}

func TestTheManualHasEveryFault(t *testing.T) {
	text, err := os.ReadFile("../../../../docs/server-faults.md")
	require.NoError(t, err)
	for _, f := range table {
		assert.Contains(t, string(text), "| `"+f.ID+"` |")
	}
}
