package verify

import (
	"cmp"
	"fmt"
	"slices"
)

// Attempt names one transaction that a writer sent. Writers and sequence
// numbers count from 1; writer 0 is the SideWriter.
type Attempt struct {
	Cut    int   `json:"cut"`
	Writer int   `json:"writer"`
	Seq    int64 `json:"seq"`
}

func (a Attempt) String() string {
	return fmt.Sprintf("cut %d writer %d seq %d", a.Cut, a.Writer, a.Seq)
}

func (a Attempt) compare(b Attempt) int {
	if a.Cut != b.Cut {
		return cmp.Compare(a.Cut, b.Cut)
	}
	if a.Writer != b.Writer {
		return cmp.Compare(a.Writer, b.Writer)
	}
	return cmp.Compare(a.Seq, b.Seq)
}

// maxSeq keeps the arithmetic on ranges from overflowing.
const maxSeq = 1 << 40

func (a Attempt) possible() bool {
	return a.Cut >= 0 && a.Writer >= 0 && a.Seq >= 1 && a.Seq <= maxSeq
}

// Range is the attempts of one writer from First to Last, both included.
type Range struct {
	Cut    int   `json:"cut"`
	Writer int   `json:"writer"`
	First  int64 `json:"first"`
	Last   int64 `json:"last"`
}

func (r Range) String() string {
	if r.First == r.Last {
		return r.first().String()
	}
	return fmt.Sprintf("%s-%d", r.first(), r.Last)
}

func (r Range) first() Attempt { return Attempt{r.Cut, r.Writer, r.First} }
func (r Range) last() Attempt  { return Attempt{r.Cut, r.Writer, r.Last} }

// Set is a set of attempts, as sorted ranges that neither touch nor overlap.
type Set []Range

// Count is the number of attempts in the set.
func (s Set) Count() int {
	n := 0
	for _, r := range s {
		n += int(r.Last - r.First + 1)
	}
	return n
}

// Has reports whether the attempt is in the set.
func (s Set) Has(a Attempt) bool {
	i, _ := slices.BinarySearchFunc(s, a, func(r Range, a Attempt) int { return r.last().compare(a) })
	return i < len(s) && s[i].first().compare(a) <= 0
}

// extend adds a range that starts no earlier than the set's last one.
func (s *Set) extend(r Range) {
	if r.First > r.Last {
		return
	}
	if n := len(*s); n > 0 {
		if end := &(*s)[n-1]; end.Cut == r.Cut && end.Writer == r.Writer && r.First <= end.Last+1 {
			end.Last = max(end.Last, r.Last)
			return
		}
	}
	*s = append(*s, r)
}

// push adds an attempt that sorts no earlier than any in the set.
func (s *Set) push(a Attempt) { s.extend(Range{a.Cut, a.Writer, a.Seq, a.Seq}) }

func setOf(attempts ...Attempt) Set {
	var s Set
	for _, a := range slices.SortedFunc(slices.Values(attempts), Attempt.compare) {
		s.push(a)
	}
	return s
}

func union(sets ...Set) Set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b Range) int { return a.first().compare(b.first()) })
	s := all[:0] // merging writes no further than it has read
	for _, r := range all {
		s.extend(r)
	}
	return slices.Clip(s)
}

func (s Set) minus(other Set) Set {
	var rest Set
	for _, r := range s {
		for len(other) > 0 && other[0].last().compare(r.first()) < 0 {
			other = other[1:]
		}
		for _, hole := range other {
			if hole.first().compare(r.last()) > 0 {
				break
			}
			rest.extend(Range{r.Cut, r.Writer, r.First, hole.First - 1})
			r.First = hole.Last + 1
		}
		rest.extend(r)
	}
	return rest
}

func (s Set) intersect(other Set) Set { return s.minus(s.minus(other)) }

// split parts the attempts of one cut from those of the others.
func (s Set) split(cut int) (own, others Set) {
	for _, r := range s {
		if r.Cut == cut {
			own = append(own, r)
		} else {
			others = append(others, r)
		}
	}
	return own, others
}

func (s Set) of(cut int) Set {
	own, _ := s.split(cut)
	return own
}

func (s Set) each(yield func(Attempt) bool) {
	for _, r := range s {
		for a := r.first(); a.Seq <= r.Last; a.Seq++ {
			if !yield(a) {
				return
			}
		}
	}
}
