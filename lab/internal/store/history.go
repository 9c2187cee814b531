package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"powercut/internal/hostfs"
)

// HistoryFile lies beside the nights, and keeps a summary of each when its folder is deleted.
const HistoryFile = "history.json"

type history struct {
	Format int            `json:"format"`
	Nights []NightSummary `json:"nights"`
}

// NightSummary is what the history keeps of a night.
type NightSummary struct {
	// Name is that of the night's folder.
	Name     string    `json:"name"`
	Started  time.Time `json:"started"`
	Updated  time.Time `json:"updated"`
	Seconds  float64   `json:"seconds"`
	Ended    string    `json:"ended"`
	ExitCode int       `json:"exit_code"`
	Seed     int64     `json:"seed"`
	Merged   bool      `json:"merged,omitempty"`

	Trials       int `json:"trials"`
	Live         int `json:"live_cuts"`
	Replayed     int `json:"replayed_cuts"`
	Tried        int `json:"combinations_tried"`
	Combinations int `json:"combinations"`
	// These count the signatures of crash states. New ones were judged for the first time.
	SignaturesSeen   int `json:"signatures_seen,omitempty"`
	SignaturesJudged int `json:"signatures_judged,omitempty"`
	SignaturesNew    int `json:"signatures_new,omitempty"`

	Powercut string `json:"powercut"`
	// Plan is a hash of the trials, the accept rules, and the settings and SQL that were read.
	Plan string `json:"plan_hash"`
	// Versions has what ran, by the plan's name for the server.
	Versions map[string]string `json:"server_versions,omitempty"`
	Setups   []NightSetup      `json:"setups,omitempty"`
	// Causes has the kinds of failure of each cause, the accepted ones too.
	Causes [][]FailureKind `json:"causes,omitempty"`
}

// NightSetup is some durability settings that a server reported.
type NightSetup struct {
	Server   string `json:"server"`
	Settings string `json:"settings"`
	// Parts name the parts of the plan that ran with them.
	Parts []string `json:"parts"`
}

// FailureKind is what a failure is known by from night to night.
type FailureKind struct {
	Signature
	// Error is the number of the server's error, if the failure has one.
	Error    string `json:"error,omitempty"`
	Known    string `json:"known_fault,omitempty"`
	Accepted bool   `json:"accepted,omitempty"`
}

// Seen says in which nights something showed, by the times at which they began.
type Seen struct {
	First  time.Time `json:"first_seen"`
	Last   time.Time `json:"last_seen"`
	Nights int       `json:"nights"`
}

// Sighting says in which nights a kind of failure showed.
type Sighting struct {
	FailureKind
	Seen
}

// ReadHistory gives the summaries in a folder of nights, which are none if it has no history yet.
func ReadHistory(root string) ([]NightSummary, error) {
	var h history
	err := ReadJSON(filepath.Join(root, HistoryFile), historyFormat, &h)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return h.Nights, nil
}

// WriteHistory stores the summaries durably. The folder must be locked.
func WriteHistory(root string, nights []NightSummary) error {
	text, err := hostfs.EncodeJSON(history{historyFormat, nights})
	if err != nil {
		return err
	}
	return hostfs.Publish(filepath.Join(root, HistoryFile), text)
}
