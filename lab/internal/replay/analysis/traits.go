package analysis

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"powercut/guest"
	"powercut/lab/disk"
	"powercut/lab/disk/files"
)

// content is a set of things that writes hold.
type content uint16

const (
	ofRedo content = 1 << iota
	ofBinlog
	ofRelay
	ofIndex
	ofPages
	ofCopies
	ofOther
	ofMetadata
	// ofNames is metadata that holds a folder of the server's.
	ofNames
	// ofCommit is the record that makes the file system's journal count.
	ofCommit
)

var contentNames = []string{
	"redo", "binlog", "relay", "index", "pages", "doublewrite", "other", "metadata", "names", "journal-commit",
}

var contentOfKind = map[files.Kind]content{
	files.Redo: ofRedo, files.Binlog: ofBinlog, files.Relay: ofRelay, files.Index: ofIndex, files.Tablespace: ofPages,
	files.Doublewrite: ofCopies, files.Other: ofOther, files.Journal: ofMetadata, files.Metadata: ofMetadata,
}

func (c content) has(any content) bool { return c&any != 0 }

func (c content) String() string {
	var names []string
	for bit, name := range contentNames {
		if c.has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

const (
	blockBytes = 4096
	// mostReadBytes bounds how much of one write is searched.
	mostReadBytes = 4 << 20
	// manyChanges is where a count in a signature stops.
	manyChanges = 6
	// doubtfulCommits is for how many commits of the journal a change to a log stays doubtful.
	doubtfulCommits = 3
)

// A walker follows a trace from one interval to the next, and reads each write once.
type walker struct {
	*Recording
	clues Clues
	began time.Duration
	// cached are the writes that are not yet durable, and cachedOf counts them by their content.
	cached      map[int64]cachedWrite
	cachedOf    map[content]int
	cachedBytes int64
	saved       content
	// uncommitted is durable, and the journal has had no commit since.
	uncommitted content
	doubt       int
	owing       bool

	// open are the attempts that have had no answer, by writer, and step is the verb of a step among them.
	open map[int]*attempt
	step string
	// renamings counts the changes to folders that are durable since the step began, and namedInRedo the
	// names of files that the redo log has gained since the last of them.
	renamings, namedInRedo int
	// justRenamed is set while such a change is the last thing that became durable.
	justRenamed bool
	// namesAt counts the names in each block of the redo log, which is written again as it fills.
	namesAt map[redoBlock]int
	// redoIsPlain is set once a row has been found in the redo log.
	redoIsPlain bool
	// redoFlushes counts the steps that made redo durable. With answeredSince, a commit that is not in the
	// binlog has been acknowledged on the last of them alone, which may hold only its prepare.
	redoFlushes   int
	answeredSince bool
	buffer        []byte
}

type attempt struct {
	// halves are of its payload. One is whole wherever a block's end divides it.
	halves [][]byte
	// redoFlush is the number of the first that held the row, or 0.
	redoFlush int
	// A row is in the binlog once the file's size takes it in, and only written until then.
	writtenToBinlog, inBinlog bool
}

func (a *attempt) inRedo() bool { return a.redoFlush > 0 }

type cachedWrite struct {
	length           int64
	content          content
	names            int
	toRedo, toBinlog []*attempt
}

func newWalker(r *Recording, clues Clues) *walker {
	return &walker{
		Recording: r, clues: clues, began: r.trace.Start.At, cached: map[int64]cachedWrite{},
		cachedOf: map[content]int{}, open: map[int]*attempt{}, namesAt: map[redoBlock]int{},
	}
}

func (w *walker) note(n disk.Note) {
	if n.Kind == disk.Mark {
		return
	}
	w.owing = w.owing || n.Kind == disk.Acknowledged
	if a := w.open[n.Writer]; a != nil && n.Kind == disk.Acknowledged && a.inRedo() && !a.writtenToBinlog {
		w.answeredSince = w.answeredSince || a.redoFlush == w.redoFlushes
	}
	delete(w.open, n.Writer)
	var verb string
	var payload []byte
	if w.clues.Describe != nil {
		verb, payload = w.clues.Describe(n)
	}
	switch half := min(len(payload), 32) / 2; {
	case n.Kind == disk.Sent && verb != "":
		w.step, w.renamings, w.namedInRedo, w.justRenamed = verb, 0, 0, false
	case verb != "":
		w.step = ""
	case n.Kind == disk.Sent && half > 0:
		w.open[n.Writer] = &attempt{halves: [][]byte{payload[:half], payload[half : 2*half]}}
	}
}

func (w *walker) arrive(e disk.Event) error {
	write := cachedWrite{length: e.Length}
	if len(w.places) > 0 {
		for _, place := range w.maps[e.Disk].Range(e.Offset, e.Length) {
			write.content |= contentOfKind[place.Kind]
			if contentOfKind[place.Kind].has(ofPages | ofCopies | ofRelay) {
				continue
			}
			n := int(min(place.Length, mostReadBytes))
			w.buffer = slices.Grow(w.buffer[:0], n)[:n]
			if err := files.ReadFull(w.trace.Data(e), w.buffer, place.DiskOffset-e.Offset); err != nil {
				return err
			}
			w.read(&write, e.Disk, place, w.buffer)
		}
	}
	w.cached[e.Arrived] = write
	w.cachedOf[write.content]++
	w.cachedBytes += e.Length
	return nil
}

// read notes what one place of a write holds.
func (w *walker) read(write *cachedWrite, diskIndex int, place files.Place, data []byte) {
	switch place.Kind {
	case files.Redo:
		write.toRedo = append(write.toRedo, w.attemptsIn(data)...)
		number := place.DiskOffset / sectorBytes
		for sector := range slices.Chunk(data, sectorBytes) {
			at, names := redoBlock{diskIndex, number}, bytes.Count(sector, []byte(".ibd"))
			if before := w.namesAt[at]; names != before {
				write.names, w.namesAt[at] = write.names+max(0, names-before), names
			}
			number++
		}
	case files.Binlog:
		write.toBinlog = append(write.toBinlog, w.attemptsIn(data)...)
		if splitsCommit(data) {
			w.doubt = doubtfulCommits
		}
	case files.Index:
		w.doubt = doubtfulCommits
	case files.Journal, files.Metadata:
		// ext4 ends a transaction with a block of its own. Where the journal is not known, any write may.
		if place.Kind == files.Journal && place.Length <= blockBytes || !w.knowsJournal {
			write.content |= ofCommit
		}
		// Names tell a folder on any file system, and a false match only makes a signature less exact.
		if containsAny(data, guest.BinlogName+".") {
			write.content, w.doubt = write.content|ofNames, doubtfulCommits
		} else if containsAny(data, ".ibd", ".frm", "#sql", "#ib_redo", guest.RelayName+".") {
			write.content |= ofNames
		}
	}
}

func containsAny(data []byte, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(data, []byte(text)) })
}

func (w *walker) attemptsIn(data []byte) (found []*attempt) {
	for _, a := range w.open {
		if slices.ContainsFunc(a.halves, func(half []byte) bool { return bytes.Contains(data, half) }) {
			found = append(found, a)
		}
	}
	return found
}

// splitsCommit reports whether some block of a binlog ends inside an Xid or XA_prepare event.
func splitsCommit(data []byte) bool {
	const typeAt, lengthAt, endAt, headerBytes, xid, xaPrepare, longest = 4, 9, 13, 17, 16, 38, 256
	le := binary.LittleEndian
	for ; len(data) >= blockBytes; data = data[blockBytes:] {
		for at := blockBytes - longest; at+headerBytes <= blockBytes; at++ {
			if kind := data[at+typeAt]; kind != xid && kind != xaPrepare {
				continue
			}
			over := int64(at) + int64(le.Uint32(data[at+lengthAt:])) - blockBytes
			if over > 0 && over < longest && int64(le.Uint32(data[at+endAt:])%blockBytes) == over {
				return true
			}
		}
	}
	return false
}

func (w *walker) settle(arrived int64) cachedWrite {
	write := w.cached[arrived]
	delete(w.cached, arrived)
	if w.cachedOf[write.content]--; w.cachedOf[write.content] <= 0 {
		delete(w.cachedOf, write.content)
	}
	w.cachedBytes -= write.length
	return write
}

// save takes in a step that ends an interval.
func (w *walker) save(step disk.Step) {
	w.began, w.saved = step.At, 0
	var writes []cachedWrite
	for _, arrived := range step.Durable {
		write := w.settle(arrived)
		w.saved, writes = w.saved|write.content, append(writes, write)
	}
	if w.saved.has(ofRedo) {
		w.redoFlushes, w.answeredSince = w.redoFlushes+1, false
	}
	for _, write := range writes {
		w.namedInRedo += write.names
		for _, a := range write.toRedo {
			a.redoFlush, w.redoIsPlain = cmp.Or(a.redoFlush, w.redoFlushes), true
		}
	}
	committed := w.saved.has(ofCommit)
	if w.justRenamed = committed && (w.uncommitted | w.saved).has(ofNames); w.justRenamed {
		w.renamings, w.namedInRedo = w.renamings+1, 0
	}
	if committed {
		for _, a := range w.open {
			a.inBinlog = a.writtenToBinlog
		}
		w.uncommitted, w.doubt = 0, max(0, w.doubt-1)
	} else {
		w.uncommitted |= w.saved & (ofBinlog | ofIndex | ofNames)
	}
	for _, write := range writes {
		for _, a := range write.toBinlog {
			a.writtenToBinlog = true
		}
	}
}

// upTo describes the interval that a step ends.
func (w *walker) upTo(step disk.Step) interval {
	var cached content
	for c := range w.cachedOf {
		cached |= c
	}
	in := interval{
		end: step.Order, duration: step.At - w.began, cachedBytes: w.cachedBytes,
		cachedPages: cached.has(ofPages | ofCopies), owing: w.owing, saved: w.saved, doubtful: w.doubt > 0,
	}
	trait := func(holds bool, format string, args ...any) {
		if holds {
			in.traits = append(in.traits, fmt.Sprintf(format, args...))
		}
	}
	var redoAhead, binlogAhead bool
	for _, a := range w.open {
		redoAhead = redoAhead || a.inRedo() && !a.inBinlog
		binlogAhead = binlogAhead || a.inBinlog && !a.inRedo() && w.redoIsPlain
	}
	if w.step != "" {
		// The commits of other writers go round many times in each phase of a step, and would hide it.
		cached &= ofPages | ofCopies | ofIndex | ofOther
	}
	trait(w.step != "", "in %s after %d changes of folders", w.step, min(w.renamings, manyChanges))
	trait(w.step != "" && w.justRenamed, "folders just changed")
	trait(cached != 0, "unflushed %s", cached)
	trait(w.step == "" && w.uncommitted != 0, "uncommitted %s", w.uncommitted)
	trait(w.step == "" && redoAhead, "row only in redo")
	trait(w.step == "" && w.answeredSince, "acknowledged after one flush of redo")
	if w.step != "" && w.namedInRedo > 0 {
		trait(true, "%d new file names in redo", min(w.namedInRedo, manyChanges))
		in.signs = append(in.signs, FoldersBehind)
	}
	if binlogAhead {
		in.signs = append(in.signs, BinlogAhead)
	}
	return in
}
