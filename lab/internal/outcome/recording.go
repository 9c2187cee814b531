// Package outcome judges a stored run. It reads nothing but the run's folder,
// so a run and a later `powercut verify` reach their verdict the same way.
package outcome

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"powercut/lab/internal/outcome/known"
	"powercut/lab/internal/store"
	"powercut/verify"
)

// The kinds of cut.
const (
	Live     = "live"
	Replayed = "replayed"
)

// StateID names a live cut, or with State above 0 a cut replayed from it.
type StateID struct{ Cut, State int }

func (id StateID) String() string {
	if id.State == 0 {
		return strconv.Itoa(id.Cut)
	}
	return fmt.Sprintf("%d.%d", id.Cut, id.State)
}

// ParseID reads what String gives.
func ParseID(text string) (id StateID, err error) {
	cut, state, replayed := strings.Cut(text, ".")
	if id.Cut, err = strconv.Atoi(cut); err == nil && replayed {
		id.State, err = strconv.Atoi(state)
	}
	if err != nil || id.Cut < 1 || (replayed && id.State < 1) {
		return id, fmt.Errorf("%q names no cut; a live cut reads like 2, and one replayed from it like 2.17", text)
	}
	return id, nil
}

// Find gives the records of a cut. The state is nil for a live one.
func Find(run *store.Run, id StateID) (*store.Cut, *store.State, error) {
	missing := fmt.Errorf("the run has no cut %s; `powercut verify %s` lists those that it has", id, run.Dir)
	live, err := run.Record(id.Cut)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, missing
	} else if err != nil || id.State == 0 {
		return live, nil, err
	}
	states, err := run.Cut(id.Cut).States()
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(states, func(s store.State) bool { return s.Number == id.State })
	if i < 0 {
		return nil, nil, missing
	}
	return live, &states[i], nil
}

// Cut is the judgement of one cut.
type Cut struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	verify.Result
	// AtMS is the time from the start of the load to the cut. For a cut during
	// recovery it counts from power-on.
	AtMS      float64 `json:"at_ms"`
	TornPages int     `json:"torn_pages,omitempty"`
	// Load is the number of the live cut whose load this one ends.
	Load int `json:"-"`
	// Horizon is where it ends that load: the cut owes the OKs before its Order.
	Horizon verify.Instant `json:"-"`
	// FullEvidence is whether the cut was judged from raw rows and logs, and
	// not from a stored digest of them.
	FullEvidence bool `json:"full_evidence"`

	// Known gives the ID of the known server fault behind a finding, for those that
	// have one, and Signs what the disks showed of its cause.
	Known map[string]string `json:"known_faults,omitempty"`
	Signs *store.Signs      `json:"-"`
	// hidden are the findings that show only once the cause of a known fault is repaired.
	hidden []string

	Live     *LiveFacts   `json:"live,omitempty"`
	Replayed *ReplayFacts `json:"replayed,omitempty"`
}

// IsRecut reports a second cut, during the recovery from a live one.
func (c Cut) IsRecut() bool { return c.Replayed != nil && c.Replayed.Recut }

// Doubts keeps the reasons of a cut that is violated and unsure at once, since it may have
// lost more than it shows. A reason that restates a finding is no further doubt.
func (c Cut) Doubts() []string {
	return slices.DeleteFunc(slices.Clone(c.Reasons), func(reason string) bool {
		return c.Verdict == verify.Violated && slices.Contains(c.Implied, reason)
	})
}

// blamesSettings reports whether the cut has a finding that no known fault explains.
func (c Cut) blamesSettings() bool { return len(c.Findings) > len(c.Known) }

// LiveFacts are what only a live cut has.
type LiveFacts struct {
	// DirtyBytes and BinlogPosition are from shortly before the cut.
	DirtyBytes     int64  `json:"dirty_bytes"`
	BinlogPosition string `json:"binlog_position,omitempty"`
	FaultShown     string `json:"fault_shown,omitempty"`
	// Replica says what the replica did when it reconnected.
	Replica *verify.Reconnect `json:"replica,omitempty"`
	// StalledMS is when the link stalled, from the start of the load.
	StalledMS float64        `json:"stalled_ms,omitempty"`
	SemiSync  *SemiSyncFacts `json:"semi_sync,omitempty"`
	// Device is nil on the virtual disk.
	Device *DeviceFacts `json:"device,omitempty"`
}

// SemiSyncFacts show that semi-synchronous replication was on, and when it fell back.
type SemiSyncFacts struct {
	Confirmed  int64   `json:"confirmed"`
	FellBackMS float64 `json:"fell_back_ms,omitempty"`
}

// ReplayFacts are what only a replayed cut has.
type ReplayFacts struct {
	ID  StateID `json:"-"`
	Aim string  `json:"aim"`
	// Signature says what kind of state the cut left.
	Signature string `json:"signature,omitempty"`
	// Recut is a second cut, during the recovery from the live one.
	Recut bool `json:"recut,omitempty"`
	// Recovery names the cut whose recovery this one shares, which may be itself.
	Recovery string `json:"recovery"`
	// InGuest is a state that a guest recovered because the host could not.
	InGuest    bool        `json:"in_guest,omitempty"`
	GuestCheck *GuestCheck `json:"guest_check,omitempty"`
	// recovery is the number of the state that Recovery names.
	recovery int
}

// Recording is a live cut with its ledger, against which that cut and all
// that are replayed from it are judged.
type Recording struct {
	run      *store.Run
	dir      store.CutDir
	record   *store.Cut
	evidence verify.Evidence
	setup    known.Setup
	// noLedger says why the evidence has none.
	noLedger error
	// signs, unless nil, stand for the stored ones.
	signs *store.Signs
}

// OpenRecording reads a finished live cut.
func OpenRecording(run *store.Run, number int) (*Recording, error) {
	dir := run.Cut(number)
	record, err := run.Record(number)
	if err != nil {
		return nil, err
	}
	record.Conditions.Unproven = cmp.Or(deviceFacts(run.Header, record).unproven(), record.Conditions.Unproven)
	r := &Recording{run: run, dir: dir, record: record, setup: setupOf(run), evidence: verify.Evidence{
		Workload: run.Header.Workload(), Cut: number, Instant: record.Instant, Live: true,
		Conditions: record.Conditions,
	}}
	if r.evidence.Ledger, r.noLedger = dir.Ledger(); r.noLedger != nil {
		r.evidence.Ledger = nil
		r.evidence.Conditions.Doubts = append(r.evidence.Conditions.Doubts, r.noLedger.Error())
	}
	if record.Follows > 0 {
		before := verify.Read(os.DirFS(string(run.Cut(record.Follows))), r.evidence.Workload)
		r.evidence.Before = &before
	}
	return r, nil
}

// Ledger is that of the live cut's load.
func (r *Recording) Ledger() (*verify.Ledger, error) { return r.evidence.Ledger, r.noLedger }

// Record is that of the live cut.
func (r *Recording) Record() *store.Cut { return r.record }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// live judges the live cut.
func (r *Recording) live() Cut {
	e := r.evidence
	e.Recovered = r.Read(string(r.dir))
	c := Cut{
		ID: StateID{Cut: e.Cut}.String(), Kind: Live, Result: verify.Judge(e), FullEvidence: true,
		AtMS: milliseconds(e.Instant.At - r.record.LoadStart), TornPages: r.record.TornPages,
		Load: e.Cut, Horizon: r.horizon(liveState),
		Live: &LiveFacts{
			DirtyBytes: r.record.DirtyBytes, BinlogPosition: r.record.BinlogPosition, FaultShown: r.record.FaultShown,
			Device: deviceFacts(r.run.Header, r.record),
		},
	}
	sinceLoad := func(at time.Duration) float64 { return milliseconds(max(0, at-r.record.LoadStart)) }
	if c.Live.StalledMS = sinceLoad(r.record.Stalled); r.record.SemiSync != nil {
		c.Live.SemiSync = &SemiSyncFacts{r.record.SemiSync.Confirmed, sinceLoad(r.record.SemiSync.FellBack)}
	}
	c.Live.Device.qualify(&c.Result)
	if replica := e.Recovered.Replica; replica != nil {
		c.Live.Replica = replica.Reconnect
	}
	c.Signs = cmp.Or(r.signs, r.record.Signs)
	r.attribute(&c, liveState, e.Recovered)
	return c
}

// liveState stands for the live cut, which owes what a second cut during its recovery does.
var liveState = store.State{Recut: true}

// sourceLivedOn reports that only the replica lost power.
func (r *Recording) sourceLivedOn() bool { return r.record.Conditions.Target == verify.TargetReplica }

// horizon is a state's own instant, unless it owes every OK, even one that came after the freeze. A second
// cut does, and so does a replica whose source lived on with all of the load.
func (r *Recording) horizon(state store.State) verify.Instant {
	if state.Recut || r.sourceLivedOn() {
		return verify.Instant{Order: math.MaxInt64, At: r.record.Instant.At}
	}
	return state.Instant
}

// Judge judges what a recovery showed of a replayed state.
func (r *Recording) Judge(state store.State, recovered verify.Recovered) verify.Result {
	e := r.evidence
	e.Recovered = recovered
	e.Conditions.Restore, e.Conditions.Replica = false, false
	if horizon := r.horizon(state); horizon.Order < math.MaxInt64 {
		e.Live, e.Instant = false, horizon
	}
	result := verify.Judge(e)
	if r.sourceLivedOn() {
		result.Promotion = nil
	}
	return result
}

// states judges the stored states that keep accepts.
func (r *Recording) states(keep func(store.State) bool) ([]Cut, error) {
	states, err := r.dir.States()
	if err != nil {
		return nil, err
	}
	stored, err := r.dir.Recoveries()
	if err != nil {
		return nil, err
	}
	recoveries := map[int]store.Recovery{}
	for _, recovery := range stored {
		recovery.Recovered = r.recovered(recovery)
		recoveries[recovery.Number] = recovery
	}
	// A recovery that is missing has no digest, and that never holds.
	return lo.Map(slices.DeleteFunc(states, func(s store.State) bool { return !keep(s) }),
		func(s store.State, _ int) Cut { return r.replayed(s, recoveries[s.Recovery]) }), nil
}

// recovered prefers a recovery's raw evidence to its stored digest.
func (r *Recording) recovered(recovery store.Recovery) verify.Recovered {
	if recovery.Raw {
		return r.Read(r.dir.RawRecovery(recovery.Number))
	}
	return recovery.Recovered
}

// Recovered gives what one of the recording's cuts was judged by.
func (r *Recording) Recovered(c Cut) (verify.Recovered, error) {
	if c.Kind == Live {
		return r.Read(string(r.dir)), nil
	}
	all, err := r.dir.Recoveries()
	own, _, _ := lo.FindLastIndexOf(all, func(v store.Recovery) bool { return v.Number == c.Replayed.recovery })
	return r.recovered(own), err
}

func (r *Recording) replayed(state store.State, recovery store.Recovery) Cut {
	id := StateID{r.evidence.Cut, state.Number}
	c := Cut{
		ID: id.String(), Kind: Replayed, Result: r.Judge(state, recovery.Recovered), FullEvidence: recovery.Raw,
		AtMS: milliseconds(state.Instant.At - r.record.LoadStart), TornPages: state.TornPages,
		Load: id.Cut, Horizon: r.horizon(state),
		Replayed: &ReplayFacts{
			ID: id, Aim: state.Aim, Signature: state.Signature, Recut: state.Recut, InGuest: recovery.InGuest,
			Recovery: StateID{id.Cut, state.Recovery}.String(), recovery: state.Recovery,
		},
	}
	c.Signs = cmp.Or(r.signs, state.Signs)
	r.attribute(&c, state, recovery.Recovered)
	if state.Recut {
		c.AtMS = milliseconds(state.Instant.At)
	}
	if _, err := os.Stat(r.dir.GuestCheck(state.Number)); err == nil {
		c.Replayed.GuestCheck = r.compare(state, recovery.Recovered, r.Read(r.dir.GuestCheck(state.Number)))
	}
	return c
}
