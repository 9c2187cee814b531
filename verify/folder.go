package verify

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
)

// The names in a folder of raw evidence.
const (
	// ServerFile holds a ServerState. It is written after the row files.
	ServerFile = "server.json"
	// RowsFile holds the marks. A payload of more than MaxPlainPayload bytes
	// is given as "sha256:" and its hash in hexadecimal.
	RowsFile        = "rows.tsv"
	MaxPlainPayload = 64
	// The transfer workload's tables, by primary key and by secondary index.
	AccountsFile       = "accounts.tsv"
	AccountsIndexFile  = "accounts-index.tsv"
	TransfersFile      = "transfers.tsv"
	TransfersIndexFile = "transfers-index.tsv"

	// BinlogDir holds the logs and their IndexFile after recovery.
	BinlogDir = "binlog"
	IndexFile = "binlog.index"
	// BinlogBeforeDir, if there, holds the same from before recovery.
	BinlogBeforeDir = "binlog-before"
	// PurgedDir holds copies of the logs that this cut's load purged.
	PurgedDir = "purged"
	// KeyringFile, if there, is the server's key file, which decrypts the logs.
	KeyringFile = "keyring"

	// ServerLogFile is the recovering server's error log.
	ServerLogFile = "server.log"
	// NoRecoveryFile, if there, says in plain text what did not come back.
	NoRecoveryFile = "no-recovery"

	// RestoredDir holds the ServerFile and row files of a server restored from
	// backup and logs, or a RestoreErrorFile with the replay's error as text.
	RestoredDir      = "restored"
	RestoreErrorFile = "error"
	// ReplicaDir holds the ServerFile and row files of the replica before it
	// reconnected, and a ReconnectFile with a Reconnect.
	ReplicaDir    = "replica"
	ReconnectFile = "reconnect.json"
	// In ReplicaDir, CaughtUpDir holds the same once the replica has caught up, and FollowedDir
	// its source's of that moment, if that has taken writes since its own were saved.
	CaughtUpDir = "caught-up"
	FollowedDir = "source"
	// PromotionFile holds a Reconnect: whether a promoted replica applied its relay log and took writes.
	PromotionFile = "promotion.json"

	// ReferenceFile holds a Reference, for a workload with the user's tables.
	ReferenceFile = "reference.json"
	// DigestFile holds a Recovered. It stands for the logs in a folder from which all
	// that can hold the user's rows was left out.
	DigestFile = "digest.json"
)

var rowColumns = map[string][]string{
	RowsFile:           {"cut", "writer", "seq", "part", "payload"},
	AccountsFile:       {"id", "balance"},
	AccountsIndexFile:  {"id", "balance"},
	TransfersFile:      {"cut", "writer", "seq", "amount"},
	TransfersIndexFile: {"cut", "writer", "seq", "amount"},
}

// NewRowWriter starts the row file of the given name, such as RowsFile.
func NewRowWriter(w io.Writer, file string) *TSVWriter {
	return newTSVWriter(w, rowsKind, rowColumns[file])
}

// ServerState is what a recovered server said about itself.
type ServerState struct {
	Format int `json:"format"`
	// Flavor is "mysql" or "mariadb".
	Flavor  string `json:"flavor"`
	Version string `json:"version"`
	LogBin  bool   `json:"log_bin"`
	// GTIDOn is whether the server gives each logged transaction a GTID.
	GTIDOn bool `json:"gtid_on"`
	// GTIDs is MySQL's gtid_executed or MariaDB's gtid_binlog_state.
	GTIDs string `json:"gtids"`
	// Tables is every table in the Database.
	Tables []TableState `json:"tables"`
	// Prepared is the data column of XA RECOVER.
	Prepared []string `json:"prepared,omitempty"`
	// Failures are the server's own failures to read the tables.
	Failures []string `json:"failures,omitempty"`
	// Unreachable are the indexes that hold rows which a search does not find.
	Unreachable []Unreachable `json:"unreachable,omitempty"`
	// User is set for a workload with the user's tables.
	User *UserTables `json:"user,omitempty"`
}

// Unreachable counts the rows that a scan of an index gives, and a search for their key does not.
type Unreachable struct {
	Table string `json:"table"`
	Index string `json:"index"`
	Rows  int64  `json:"rows"`
}

// TableState describes one table.
type TableState struct {
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// Check is the answer to CHECK TABLE, each line as "type: text".
	Check []string `json:"check"`
	// Columns, Rows and the Sum of column v are given for the tables of steps.
	Columns int64 `json:"columns,omitempty"`
	Rows    int64 `json:"rows,omitempty"`
	Sum     int64 `json:"sum,omitempty"`
}

const maxJSONBytes = 16 << 20

// readHead reads a file up to a limit.
func readHead(fsys fs.FS, name string, limit int64) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// readJSON reads a file into v, of which format is a field.
func readJSON(fsys fs.FS, name string, newest int, v any, format *int) error {
	data, err := readHead(fsys, name, maxJSONBytes)
	if err != nil {
		return err
	}
	// A newer format may not fit v, and is the better thing to report.
	if err = json.Unmarshal(data, v); err == nil || *format > newest {
		err = checkFormat(*format, newest)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
