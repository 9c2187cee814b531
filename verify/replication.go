package verify

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
)

// Who can lose power, besides the source alone.
const (
	TargetReplica = "replica"
	TargetBoth    = "both"
)

// Replication is what happens to a source and its replica in a cut. After a failover the
// evidence at the top of a folder is the promoted replica's, and that in ReplicaDir the old source's.
type Replication struct {
	// Target is empty if only the source loses power.
	Target   string `json:"target,omitempty"`
	Failover bool   `json:"failover,omitempty"`
	Rejoin   bool   `json:"rejoin,omitempty"`
	// Unlogged is set if the promoted replica keeps what it has applied out of its binary log.
	Unlogged bool `json:"unlogged,omitempty"`
}

// MustFollow reports whether a server that lost power must then replicate, and come to equal its source.
func (r Replication) MustFollow() bool { return r.Rejoin || r.Target != "" && !r.Failover }

// Reconnect is what a replica did when it was left to replicate.
type Reconnect struct {
	Format int `json:"format"`
	// Stopped is false for a replica that carried on.
	Stopped bool   `json:"stopped"`
	Errno   int    `json:"errno,omitempty"`
	Message string `json:"message,omitempty"`
	// Unsure says where the lab gave up waiting for one that had not stopped.
	Unsure string `json:"unsure,omitempty"`
}

// Running reports a replica that did what it was left to do.
func (r Reconnect) Running() bool { return !r.Stopped && r.Unsure == "" }

func (r Reconnect) String() string {
	switch {
	case r.Stopped:
		return "on reconnecting the replica " + r.stop()
	case r.Unsure != "":
		return r.Unsure
	}
	return "on reconnecting the replica carried on without an error"
}

func (r Reconnect) stop() string {
	if r.Errno == 0 {
		return "stopped: " + r.Message
	}
	return fmt.Sprintf("stopped with error %d: %s", r.Errno, r.Message)
}

// Replica is what a replica held on its own, and what it did next.
type Replica struct {
	Down      *Down      `json:"no_recovery,omitempty"`
	Table     Table      `json:"table"`
	Reconnect *Reconnect `json:"reconnect,omitempty"`
	// Log is the lines of its own log that say why, if it stopped and gave no error.
	Log []string `json:"log,omitempty"`
	// CaughtUp is set once it said that it had all of its source's log, if it had to.
	CaughtUp *CaughtUp `json:"caught_up,omitempty"`
}

// CaughtUp is a replica and its source at one point of the log.
type CaughtUp struct {
	Replica Table `json:"replica"`
	Source  Table `json:"source"`
	// Tables names those of the user's tables that differ.
	Tables []string `json:"tables,omitempty"`
}

func readReconnect(fsys fs.FS, name string) (*Reconnect, error) {
	var r Reconnect
	if err := readJSON(fsys, name, ReconnectFormat, &r, &r.Format); err != nil {
		return nil, err
	}
	r.Message, r.Unsure = clip(r.Message), clip(r.Unsure)
	return &r, nil
}

// keptReplica is what the DigestFile says of a replica whose own log was left out with the user's rows.
func keptReplica(fsys fs.FS, w Workload) Replica {
	var kept Recovered
	if !w.UserTables || exists(fsys, path.Join(ReplicaDir, ServerLogFile)) ||
		readJSON(fsys, DigestFile, DigestFormat, &kept, &kept.Format) != nil || kept.Replica == nil {
		return Replica{}
	}
	return *kept.Replica
}

func readReplica(fsys fs.FS, w Workload, source Table) *Replica {
	sub, _ := fs.Sub(fsys, ReplicaDir) // the name is valid
	kept := keptReplica(fsys, w)
	if exists(sub, NoRecoveryFile) {
		return &Replica{Down: cmp.Or(kept.Down, readDown(sub, w))}
	}
	r := Replica{Table: readCopy(fsys, ReplicaDir, w), Log: kept.Log}
	var err error
	if r.Reconnect, err = readReconnect(fsys, path.Join(ReplicaDir, ReconnectFile)); err != nil {
		r.Table.Unread = append(r.Table.Unread, clip(err.Error()))
	} else if r.Reconnect.Stopped && r.Reconnect.Errno == 0 && r.Log == nil {
		r.Log = readDown(sub, w).Log
	}
	replicaDir, sourceDir := path.Join(ReplicaDir, CaughtUpDir), "."
	if !exists(fsys, replicaDir) {
		return &r
	}
	if followed := path.Join(ReplicaDir, FollowedDir); exists(fsys, followed) {
		sourceDir, source = followed, readCopy(fsys, followed, w)
	}
	r.CaughtUp = &CaughtUp{Replica: readCopy(fsys, replicaDir, w), Source: source}
	if w.UserTables && r.CaughtUp.Replica.Complete && source.Complete {
		r.CaughtUp.compareUserTables(fsys, replicaDir, sourceDir)
	}
	return &r
}

func (c *CaughtUp) compareUserTables(fsys fs.FS, replicaDir, sourceDir string) {
	have, haveErr := ReadUserTables(fsys, replicaDir)
	want, wantErr := ReadUserTables(fsys, sourceDir)
	if err := cmp.Or(haveErr, wantErr); err != nil {
		c.Replica.unread("your tables: %v", err)
		return
	}
	ref := new(Reference)
	_ = readJSON(fsys, ReferenceFile, ReferenceFormat, ref, &ref.Format) // without it no schema is let off
	for _, d := range ref.Differences(have.Tables, want.Tables) {
		c.Tables = note(c.Tables, "%s", d.Table)
	}
	c.Replica.readUserChecks(have.Tables)
}
