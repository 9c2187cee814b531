package known

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"powercut/guest"
	"powercut/lab/disk"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/verify"
)

// Setup is what a trial ran.
type Setup struct {
	*store.Header
	// Settings are all that the running server gave, or nil if they are not stored.
	Settings map[string]string
}

func (s Setup) is(name string, values ...string) bool {
	return slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, s.Settings[name]) })
}

func (s Setup) mysql(from ...int) bool {
	return s.Server.Flavor == guest.MySQL && s.Server.AtLeast(from...)
}

func (s Setup) mariadb(from ...int) bool {
	return s.Server.Flavor == guest.MariaDB && s.Server.AtLeast(from...)
}

func (s Setup) tears() bool { return s.Model().Cache == disk.Torn }

// keepsZeroedEvents reports whether a cut can leave zeros at the end of the binary log that recovery does not check.
func (s Setup) keepsZeroedEvents() bool {
	checks := s.is("source_verify_checksum", "ON") || s.is("master_verify_checksum", "ON")
	return s.Trial.Fault != plan.Kill && (!checks || !s.is("log_bin", "ON") || !s.is("sync_binlog", "1"))
}

// purges reports whether a cut can fall in a purge of binary logs, and lose its writes.
func (s Setup) purges() bool { return s.Trial.Workload == verify.Rotate && s.Trial.Fault != plan.Kill }

func (s Setup) steps() []sqlfile.Block {
	if s.User == nil || s.User.Blocks == nil {
		return nil
	}
	file, _ := sqlfile.Source{Text: s.User.Blocks.Text}.Parse() // one that does not parse has no steps
	return file.Steps
}

func (s Setup) doublewrites() bool { return s.is("innodb_doublewrite", "ON", "DETECT_AND_RECOVER") }

var (
	// harmless settings are listed as weak, and change nothing that a cut does to
	// the lab's tables.
	harmless = []string{"log_bin", "default_storage_engine"}
	// lazyLogs can lose commits, and cannot damage a data page.
	lazyLogs = []string{
		"sync_binlog", "innodb_flush_log_at_trx_commit", "innodb_flush_log_at_timeout", "binlog_error_action",
		"binlog_checksum",
	}
	// plainMountOptions leave a file system's flushes and their order alone.
	plainMountOptions = []string{
		"", "defaults", "rw", "noatime", "nodiratime", "relatime", "strictatime", "lazytime", "nodev", "nosuid",
		"noexec", "discard", "nodiscard", "barrier", "barrier=1", "data=ordered", "data=journal", "errors=remount-ro",
		"errors=panic", "inode64", "noquota",
	}
)

// sound reports whether the settings, the file system and the disk are safe.
// Whatever is not known to be harmless counts as unsafe.
func (s Setup) sound(despiteLazyLogs bool) bool {
	var changed []string
	weak := slices.Concat(s.Config.Weak, s.Config.WeakAsRun(s.Settings))
	if s.Replica != nil {
		weak = slices.Concat(weak, s.Replica.Config.Weak)
	}
	for _, w := range weak {
		if !w.OfReplication() {
			changed = append(changed, w.Name)
		}
	}
	if s.Trial.Persist != "" {
		name, _, _ := strings.Cut(s.Trial.Persist, "=")
		changed = append(changed, plan.SettingName(name))
	}
	for _, name := range changed {
		if !slices.Contains(harmless, name) && (!despiteLazyLogs || !slices.Contains(lazyLogs, name)) {
			return false
		}
	}
	return lo.Every(plainMountOptions, strings.Split(s.Trial.MountOptions, ",")) &&
		s.doublewrites() && s.Model().Cache != disk.Lying
}
