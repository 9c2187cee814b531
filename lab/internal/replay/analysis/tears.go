package analysis

import (
	"math"
	"slices"

	"powercut/lab/disk"
	"powercut/lab/disk/files"
)

const (
	// systemHeaderPage is the page of tablespace 0 that holds the transaction system's header.
	systemHeaderPage = 5
	// namingPages is how many pages MySQL reads to find the ID of a tablespace.
	namingPages = 64
)

// Tears are the torn pages of a state that a doublewrite file may fail to mend.
type Tears struct {
	// SystemPage is set if page 5 of the system tablespace is torn.
	SystemPage bool
	// Nameless counts the tablespaces whose page 0 is torn, and that have no whole
	// page at their start from which a server could learn their ID.
	Nameless int
	// Unsynced counts the torn pages that were written after a write to the
	// doublewrite file that the state has lost in part.
	Unsynced int
	// Stale counts the torn pages that MySQL restores from a copy that is torn, or older than
	// the checkpoint, though it has a better one.
	Stale int
	// Others are the state's losses without those of page 5, of page 0 of the nameless,
	// of the stale pages and, if any page is unsynced, of the doublewrite file.
	Others []disk.Loss
}

// Tears examines a torn state. The cursor is as for lostSectors.
func (r *Recording) Tears(cursor *disk.Cursor, state disk.State) (Tears, error) {
	sectors, err := r.lostSectors(cursor, state)
	if err != nil {
		return Tears{}, err
	} else if !slices.ContainsFunc(sectors, Sector.tornAtHome) {
		return Tears{Others: state.Lost}, nil
	}
	stale, err := r.stalePages(cursor, state, sectors)
	if err != nil {
		return Tears{}, err
	}
	nameless := map[uint32]bool{}
	for _, s := range sectors {
		if !s.tornAtHome() || s.Page.Number != 0 {
			continue
		}
		start, err := r.readFile(state.Images[s.Disk], file{s.Disk, s.Path}, 0, namingPages*slices.Max(pageSizes))
		if err != nil {
			return Tears{}, err
		}
		if !startsWithWholePage(start) {
			nameless[s.Page.Space] = true
		}
	}
	return tearsOf(sectors, nameless, stale), nil
}

// stalePages gives the pages with a bad first copy in a state, or in its mended state.
func (r *Recording) stalePages(cursor *disk.Cursor, state disk.State, lost []Sector) (map[pageID]bool, error) {
	stale, torn := map[pageID]bool{}, map[slot]bool{}
	for _, s := range lost {
		if s.Kind == files.Doublewrite && s.Page != nil {
			torn[slot{file{s.Disk, s.Path}, s.Page.Offset}] = s.Page.Torn
		}
	}
	if err := r.addStaleCopies(stale, state, torn); err != nil || len(torn) == 0 {
		return stale, err
	}
	// The mended state of an unsynced page has the doublewrite files as they are once all has landed.
	landed, err := cursor.StateLosing(state.Order, nil)
	if err != nil {
		return nil, err
	}
	return stale, r.addStaleCopies(stale, landed, nil)
}

// startsWithWholePage reports whether any of the first pages of a file is whole.
func startsWithWholePage(start []byte) bool {
	for _, size := range pageSizes {
		for page := range slices.Chunk(start[:namingPages*size], int(size)) {
			if wholePage(page) {
				return true
			}
		}
	}
	return false
}

func (s Sector) tornAtHome() bool { return s.Page != nil && s.Page.Torn && !s.Page.Copy }

func tearsOf(lost []Sector, nameless map[uint32]bool, staleCopies map[pageID]bool) Tears {
	firstCopy := int64(math.MaxInt64)
	for _, s := range lost {
		if s.Kind == files.Doublewrite {
			firstCopy = min(firstCopy, s.Write)
		}
	}
	unsynced := map[Page]bool{}
	for _, s := range lost {
		if s.tornAtHome() && s.Write > firstCopy {
			unsynced[*s.Page] = true
		}
	}
	t := Tears{Nameless: len(nameless), Unsynced: len(unsynced)}
	stale := map[pageID]bool{}
	for _, s := range lost {
		switch {
		case s.tornAtHome() && s.Page.Space == 0 && s.Page.Number == systemHeaderPage:
			t.SystemPage = true
		case s.tornAtHome() && s.Page.Number == 0 && nameless[s.Page.Space]:
		// MySQL restores a page 0 earlier, and from its newest copy.
		case s.tornAtHome() && s.Page.Number != 0 && staleCopies[s.Page.id()]:
			stale[s.Page.id()] = true
		case s.Kind == files.Doublewrite && t.Unsynced > 0:
		default:
			t.Others = append(t.Others, s.Loss)
		}
	}
	t.Stale = len(stale)
	return t
}
