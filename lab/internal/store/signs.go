package store

import "powercut/verify"

// Signs are what the lab found on the disks of a cut when it looked there for
// the causes of known server faults. They let a verdict name such a fault
// without the recording. A cut that has none was not examined.
type Signs struct {
	// TornSystemPage is set if the cut tore page 5 of the system tablespace.
	TornSystemPage bool `json:"torn_system_page,omitempty"`
	// NamelessSpaces counts the tablespaces of which it tore page 0, and left no
	// other page whole among the first 64.
	NamelessSpaces int `json:"nameless_spaces,omitempty"`
	// UnsyncedPages counts the pages that the cut tore while an earlier write to
	// the doublewrite file was not yet flushed, and lost in part.
	UnsyncedPages int `json:"unsynced_pages,omitempty"`
	// StaleCopies counts the pages that it tore whose first doublewrite copy is torn while a
	// later one is whole, or is older than the checkpoint and than a later one.
	StaleCopies int `json:"stale_copies,omitempty"`
	// Mended is the recovery of the same state, but with the lost sectors of that page 5,
	// page 0, doublewrite file and stale page written. Every other loss stays. With
	// StaleRedo, it is that of the state with the log ended where the old records begin,
	// and with NewerCopies that of the state with those copies written home.
	Mended *verify.Recovered `json:"mended,omitempty"`

	// ZeroedCommit is a commit event whose last bytes are zeros.
	ZeroedCommit *FilePlace `json:"zeroed_commit,omitempty"`
	// StaleRedo is where old records follow the end of the redo log.
	StaleRedo *StaleRedo `json:"stale_redo,omitempty"`
	// NewerCopies counts MariaDB's pages that are older than their doublewrite copy, or are torn with
	// a copy that is older than the checkpoint. It is left out beside StaleRedo.
	NewerCopies int `json:"newer_copies,omitempty"`
	// NULsInIndex is set if the index of the binary logs has NUL bytes.
	NULsInIndex bool `json:"nuls_in_index,omitempty"`
	// RepeatInIndex is set if that index ends in the same line twice.
	RepeatInIndex bool `json:"repeat_in_index,omitempty"`
	// EmptyIndex is set if that index, or without one the copy that takes its place, names no log.
	EmptyIndex bool `json:"empty_index,omitempty"`
	// ShortIndex is set if that index still begins with a log that is being purged, and has lost the newest.
	ShortIndex bool `json:"short_index,omitempty"`
}

// Mendable reports whether the cut tore a page in one of the ways that Mended undoes.
func (s *Signs) Mendable() bool {
	return s != nil && (s.TornSystemPage || s.NamelessSpaces > 0 || s.UnsyncedPages > 0 || s.StaleCopies > 0)
}

// FilePlace is a byte of a file.
type FilePlace struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
}

// StaleRedo is a run of mini-transactions at LSN that repeats those at From.
type StaleRedo struct {
	FilePlace
	LSN     int64 `json:"lsn"`
	From    int64 `json:"from"`
	Records int   `json:"records"`
}
