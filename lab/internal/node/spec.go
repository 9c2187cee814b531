package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"powercut/guest"
	"powercut/images"
	"powercut/lab/disk"
	"powercut/lab/internal/hardware/device"
	"powercut/lab/internal/plan"
	"powercut/lab/internal/store"
	"powercut/lab/internal/workload"
	"powercut/lab/internal/workload/sqlfile"
	"powercut/lab/vm"
)

// dirtyPages is the setting that keeps InnoDB writing pages when it is 0.
const dirtyPages = "innodb_max_dirty_pages_pct"

// Spec is a trial with all that it takes to start its server.
type Spec struct {
	Host   *Host
	Header *store.Header
	Trial  *plan.Trial // that of the header
	Root   *images.Root
	Layout guest.Layout
	Lane   Lane
	// isReplica is set in the spec that AsReplica gives, and shared is then the source's rig if both lose power.
	isReplica bool
	shared    *disk.Rig
	// cold makes this guest boot, whatever the host's options are.
	cold bool
	// Instant is set if the virtual disks are to ignore their profiles.
	Instant bool
	// ExtraArguments end the server's command line.
	ExtraArguments []string
	// MemoryMiB is that of the guests, or 0 for the usual.
	MemoryMiB int
	// Native is set if the server is only timed, and runs on the host. Its files then lie in
	// memory, or to check the model against a real disk, in Folder.
	Native bool
	Folder string

	// Blocks is nil unless the workload is blocks of SQL. Checks are the user's.
	Blocks *workload.Blocks
	Checks []sqlfile.Block
	// schemas are loaded into data, which is nil until it is first needed.
	schemas []images.Schema
	data    *images.Data

	Storage storage
	// real is the storage if that is a real disk, and otherwise nil.
	real *realDisk

	// These are set by PrepareBoot.
	Daemon *vm.Host
	kernel *images.Kernel
	kvm    bool
	Launch launcher
}

// Say names the trial if others report in turns with it.
func (s *Spec) Say(format string, args ...any) {
	if s.Lane.Count() > 1 {
		format, args = "%s: "+format, append([]any{s.Trial.Name}, args...)
	}
	s.Host.Say(format, args...)
}

// Resolve gives the spec of a trial that is to be run as it is given, with no
// regard to its risks. It boots nothing.
func (h *Host) Resolve(ctx context.Context, t plan.Trial) (*Spec, error) {
	s, err := h.NewSpec(ctx, t)
	if err != nil {
		return nil, err
	}
	return s, s.AddLoadOptions()
}

// NewSpec settles a trial's server, settings and disks, and refuses bad ones.
func (h *Host) NewSpec(ctx context.Context, t plan.Trial) (*Spec, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	if t.Seed == nil {
		seed := rand.Int64N(1_000_000_000)
		t.Seed = &seed
	}
	header := &store.Header{Trial: t.Fitted()}
	s := &Spec{Host: h, Header: header, Trial: &header.Trial, Storage: virtualDisks{}}
	if t.Real() {
		if err := s.useRealDisk(); err != nil {
			return nil, err
		}
	}
	if err := s.resolveSettings(ctx); err != nil {
		return nil, err
	}
	config := header.Config
	header.Layout = t.Layout()
	header.Layout.OwnBinlogDisk = t.BinlogDisk || config.OwnBinlogDisk
	header.Layout.OwnRedoDisk = t.RedoDisk || config.OwnRedoDisk
	s.Layout = header.Layout
	config.Caveats = append(config.Caveats, diskCaveats(s.Layout, header.Device)...)
	header.Options = slices.Clone(config.Options)
	return s, s.readUserSQL(ctx)
}

// AddLoadOptions adds what the trial's workload and cache need of the server.
func (s *Spec) AddLoadOptions() error {
	t := s.Trial
	for _, o := range workload.Options(s.Header.Workload()) {
		s.Override(o, "the "+t.Workload+" workload needs it")
	}
	const whyPages = "a cut can tear a page only while pages are being written"
	if s.keepsWritingPages() {
		adapt(s.Header.Config, dirtyPages, "0", whyPages)
	}
	if r := s.Header.Replica; r != nil && s.AsReplica().keepsWritingPages() {
		adapt(r.Config, dirtyPages, "0", whyPages)
	}
	if !guest.BinlogOn(s.Header.Options) && (t.Restore || t.Replica || s.Header.Workload().Traits().Purges) {
		return errors.New(
			"--restore, a replica and the rotate workload need the binary log, which these settings leave off; " +
				"add --set log_bin=ON",
		)
	}
	if server := s.Root.Server; t.Restore && (server.BinlogTool == "" || server.Client == "") {
		return fmt.Errorf("--restore needs the server's own mysqlbinlog and mysql, and %s lacks one of them; "+
			"add it to the build, or use --replica, which needs neither", s.Root.Name)
	}
	return nil
}

// keepsWritingPages reports whether the lab must keep the server's pages moving, for the torn cache.
func (s *Spec) keepsWritingPages() bool {
	return s.Trial.Cache == plan.Torn && s.Header.Config.Origins[dirtyPages] != "--set" &&
		(!s.isReplica || s.Trial.CutsReplica())
}

// diskCaveats say where the guest's disks are not what the trial suggests.
func diskCaveats(layout guest.Layout, drive *device.Identity) (caveats []string) {
	if slices.Contains(strings.Split(layout.MountOptions, ","), "discard") {
		caveats = append(caveats, "the guest's discards never reached the disk, so TRIM was not tested")
	}
	if drive != nil && drive.LogicalSector > 512 {
		caveats = append(
			caveats,
			fmt.Sprintf("the guest saw sectors of 512 bytes, and its smaller writes were padded to the drive's %d",
				drive.LogicalSector),
		)
	}
	return caveats
}

// Reopen gives the spec of a stored run, always on virtual disks.
func (h *Host) Reopen(ctx context.Context, run *store.Run) (*Spec, error) {
	stored := run.Header
	s := &Spec{
		Host: h, Header: stored, Trial: &stored.Trial, Layout: stored.Layout, Instant: true, Storage: virtualDisks{},
	}
	err := s.parseUserSQL()
	if err != nil {
		return nil, err
	}
	server, was := s.Trial.Server, stored.Server
	if s.Root, err = h.cache.RootOfVersion(ctx, server, was.Version); err != nil {
		return nil, err
	}
	if have := s.Root.Server; have.Flavor != was.Flavor || have.Version != was.Version {
		return nil, fmt.Errorf("the run was recorded on %s %s, and %s is now %s; "+
			"only the same server may recover its files, so record again with `powercut run %s`",
			was.Flavor, was.Version, server, have.Version, run.PlanFile())
	}
	if image := (images.Manifest{Packages: stored.Versions.Packages}).Digest(); image != s.Root.Digest() {
		return nil, fmt.Errorf("the run was recorded on the image %s, and %s now holds another; "+
			"put that image back, or record again with `powercut run %s`", image, server, run.PlanFile())
	}
	return s, s.PrepareBoot(ctx)
}

// PrepareBoot gets what it takes to boot guests.
func (s *Spec) PrepareBoot(ctx context.Context) (err error) {
	if _, err := guest.Agent(); err != nil {
		return err
	}
	if s.Daemon, err = s.Host.connectDaemon(ctx, s.Lane); err != nil {
		return err
	}
	s.Launch = s.Daemon.Boot
	if s.kernel, err = s.Host.cache.Kernel(ctx); err != nil {
		return err
	}
	accelerator, err := s.Host.Accelerator(ctx, false)
	s.kvm = accelerator.KVM
	return err
}

// RecordVersions puts the time and the versions into the header.
func (s *Spec) RecordVersions() {
	if s.Header.Started = time.Now().UTC().Truncate(time.Second); s.Native {
		s.Header.Versions = store.Versions{Powercut: s.Host.options.Version, Packages: s.Root.Packages}
		return
	}
	host := s.Daemon.Versions()
	s.Header.Versions = store.Versions{
		Powercut: s.Host.options.Version, Libvirt: host.Libvirt, QEMU: host.QEMU, KVM: s.kvm,
		Kernel: s.kernel.Release, Packages: slices.Concat(s.kernel.Packages, s.Root.Packages),
	}
}

// GuestSize is that of each guest.
func (s *Spec) GuestSize() (cpus, memoryMiB int) {
	return max(s.Trial.GuestCPUs, 1), cmp.Or(s.Trial.GuestMemoryMiB(), s.MemoryMiB, MemoryMiB)
}

// command is the server's command line.
func (s *Spec) command() []string {
	return slices.Concat(s.Root.Server.Command(s.Layout, s.Header.Options), s.ExtraArguments)
}
