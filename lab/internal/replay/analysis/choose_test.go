package analysis

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"powercut/lab/disk"
	"powercut/lab/disk/nbdtest"
)

// busyScript has 200 commits, with 5 page writes, a rotation and a new file among
// them. It gives the orders between which the last two happen.
func busyScript(t *testing.T) (s *script, spans map[string][2]int64) {
	s, spans = newScript(t), map[string][2]int64{}
	for n := range 200 {
		sent, text := s.note(disk.Sent), fmt.Sprint("row ", n)
		switch {
		case n%40 == 7:
			s.Put(tableAt, pageOf(0, byte(n)))
			require.Zero(t, s.Do(nbdtest.Write, nbdtest.FUA, unownedAt, page, pageOf(0, byte(n))))
		case n == 50:
			s.putText(indexAt, 0, "binlog.000002")
			spans["index"] = [2]int64{sent, sent + 30}
		case n == 100:
			s.putText(journalAt+block, 40, "new.ibd")
			spans["names"] = [2]int64{sent, sent + 30}
		}
		s.putText(redoAt, 100, text)
		s.Sync()
		s.putText(binlogRestAt, 100, text)
		s.Sync()
		s.Sync()
		s.note(disk.Acknowledged)
	}
	return s, spans
}

func fingerprint(state disk.State) string {
	return fmt.Sprint(slices.Collect(state.Images[0].Runs(0, state.Images[0].Size())))
}

func TestAllHasTheWorstInstantOfEveryDisk(t *testing.T) {
	s, _ := busyScript(t)
	r := s.finish()
	for _, model := range []disk.Model{{}, {Cache: disk.Protected}, {Cache: disk.Lying, LyingDepth: 7}} {
		cursor := cursorOf(t, r, model)
		var want []Point
		last := ""
		for order := r.trace.Start.Order; order <= r.trace.End.Order; order++ {
			state, err := cursor.State(order, 0)
			require.NoError(t, err)
			if last != "" && fingerprint(state) != last {
				want = append(want, Point{Order: order - 1, Aim: Uniform})
			}
			last = fingerprint(state)
		}
		scan := scanOf(t, r, model, 0)
		require.True(t, scan.Exhaustive)
		require.Greater(t, len(want), 390)
		require.Equal(t, namesOf(want), namesOf(scan.All()))
	}
}

func TestAllIsNotExhaustiveWhenTornOrDamaged(t *testing.T) {
	s, _ := busyScript(t)
	whole := scanOf(t, s.finish(), disk.Model{Cache: disk.Torn}, 0)
	require.False(t, whole.Exhaustive)
	require.NoError(t, os.Truncate(filepath.Join(s.dir, "events"), 5000))
	part := scanOf(t, s.finish(), disk.Model{}, 0)
	require.False(t, part.Exhaustive)
	require.NotEmpty(t, part.All())
	require.Less(t, len(part.All()), len(whole.All()))
}

func scanOf(t *testing.T, r *Recording, model disk.Model, wanted int) *Scan {
	scan, err := r.Scan(model, Clues{}, 1, wanted)
	require.NoError(t, err)
	return scan
}

func namesOf(points []Point) []Point {
	return lo.Map(points, func(p Point, _ int) Point { return Point{Order: p.Order, Seed: p.Seed} })
}

// chosen is a whole choice in which nothing fails.
func chosen(s *Scan, n int, seed uint64, history History) []Point {
	c := s.Choose(n, seed, history)
	return append(c.First(), c.Rest(nil)...)
}

func aimedAt(points []Point, aim Aim) []Point {
	return lo.Filter(points, func(p Point, _ int) bool { return p.Aim == aim })
}

// scanWith has 400 states of a second each, which are plain unless change says otherwise.
func scanWith(change func(in *interval)) *Scan {
	s := new(Scan)
	for end := range int64(400) {
		in := interval{end: end, duration: time.Second, owing: true}
		change(&in)
		s.states = append(s.states, in.candidate(0, 1, nil, nil))
	}
	return s
}

func TestChoicesAreSeededDistinctAndRunOut(t *testing.T) {
	s, _ := busyScript(t)
	r := s.finish()
	scan := scanOf(t, r, disk.Model{}, 150)
	first := chosen(scan, 150, 1, History{})
	require.Len(t, lo.Uniq(namesOf(first)), 150)
	require.Equal(t, first, chosen(scanOf(t, r, disk.Model{}, 150), 150, 1, History{}))
	require.NotEqual(t, first, chosen(scan, 150, 2, History{}))
	require.True(t, slices.IsSortedFunc(scan.Choose(150, 1, History{}).First(), byPlace))
	for n := range 20 {
		require.Len(t, chosen(scan, n, 1, History{}), n)
	}

	rest := chosen(scan, 1000, 1, History{Judged: first})
	require.ElementsMatch(t, namesOf(scan.All()), namesOf(slices.Concat(first, rest)))
	require.Len(t, chosen(scanOf(t, New(r.trace), disk.Model{}, 24), 24, 1, History{}), 24, "with no map of files")

	_, err := r.Scan(disk.Model{}, Clues{}, 1, maxStates+1)
	require.ErrorContains(t, err, "0 to 1000000")
}

func TestAFewStatesMeetEverySignature(t *testing.T) {
	s, spans := busyScript(t)
	scan := scanOf(t, s.finish(), disk.Model{}, 0)
	points := chosen(scan, 2*len(scan.Signatures()), 1, History{})
	require.Less(t, len(points), 30)
	// States before the first commit are left to the uniform share, which depends on the script's timing.
	owing := lo.FilterMap(scan.states, func(c candidate, _ int) (string, bool) { return c.Signature, c.owing })
	require.Greater(t, len(lo.Uniq(owing)), 9)
	require.Subset(t, lo.Map(points, func(p Point, _ int) string { return p.Signature }), lo.Uniq(owing))
	for trait, span := range spans {
		with := lo.Filter(points, func(p Point, _ int) bool { return strings.Contains(p.Signature, trait) })
		require.NotEmpty(t, with, trait)
		require.True(t, span[0] < with[0].Order && with[0].Order < span[1], with[0])
	}
}

func TestSignsComeFirstAndLeaveRoomForTheRest(t *testing.T) {
	scan := scanWith(func(in *interval) {
		if in.end == 77 {
			in.signs = []Sign{RetractedRedo}
		} else if in.end >= 200 {
			in.signs = []Sign{TornPage}
		}
	})
	for seed := range uint64(20) {
		require.Equal(t, []Point{{Order: 77, Aim: Suspect, Signature: "retracted redo"}}, chosen(scan, 1, seed, History{}))
		points := chosen(scan, 80, seed, History{})
		require.Equal(t, map[Aim]int{Uniform: 20, Suspect: 30, Rare: 30},
			lo.CountValuesBy(points, func(p Point) Aim { return p.Aim }))
	}
}

func TestASignStartsWithItsCommonestSignature(t *testing.T) {
	scan := scanWith(func(in *interval) {
		if in.end >= 300 {
			in.signs, in.traits = []Sign{TornPage}, []string{lo.Ternary(in.end == 333, "rare", "common")}
		}
	})
	for seed := range uint64(20) {
		require.Contains(t, chosen(scan, 1, seed, History{})[0].Signature, "common")
		rare, found := lo.Find(chosen(scan, 6, seed, History{}), func(p Point) bool { return p.Order == 333 })
		require.True(t, found && rare.Aim != Rare, "the sign's next turn takes it, unless the uniform share has")
	}
}

func TestWhatWasJudgedElsewhereWaits(t *testing.T) {
	scan := scanWith(func(in *interval) { in.traits = []string{fmt.Sprint(in.end % 10)} })
	history := History{Elsewhere: func(signature string) int { return lo.Ternary(signature == "7", 0, 5) }}
	for seed := range uint64(20) {
		require.Equal(t, "7", chosen(scan, 1, seed, history)[0].Signature)
	}
}

func TestAimedStatesOweSomething(t *testing.T) {
	scan := scanWith(func(in *interval) {
		if in.owing = in.end >= 10; !in.owing {
			in.traits = []string{fmt.Sprint(in.end)}
		}
	})
	for _, p := range aimedAt(chosen(scan, 40, 1, History{}), Rare) {
		require.GreaterOrEqual(t, p.Order, int64(10))
	}
}

func TestEachKindOfFailureGetsItsNeighbours(t *testing.T) {
	failures := []Failure{{Point{Order: 50}, "common"}, {Point{Order: 60}, "common"}, {Point{Order: 399}, "rare"}}
	judged := lo.Map(failures, func(f Failure, _ int) Point { return f.Point })
	c := scanWith(func(*interval) {}).Choose(4, 1, History{Judged: judged})
	rest := aimedAt(c.Rest(failures), Neighbour)
	require.Equal(t, []Point{{Order: 49}, {Order: 51}, {Order: 397}, {Order: 398}}, namesOf(rest))
}

func TestUniformStatesFollowTimeWhateverIsAimedAt(t *testing.T) {
	scan := scanWith(func(in *interval) {
		if in.end == 0 {
			in.duration, in.signs = 3*399*time.Second, []Sign{DamagedIndex}
		}
	})
	long := 0
	for seed := range uint64(400) {
		if aimedAt(chosen(scan, 4, seed, History{}), Uniform)[0].Order == 0 {
			long++
		}
	}
	require.InDelta(t, 300, long, 30)
}

func TestTornChoicesTearPages(t *testing.T) {
	s, _ := busyScript(t)
	r, model := s.finish(), disk.Model{Cache: disk.Torn}
	points := chosen(scanOf(t, r, model, 200), 200, 1, History{})
	require.Len(t, lo.Uniq(namesOf(points)), 200)
	cursor, torn := cursorOf(t, r, model), 0
	for _, p := range points {
		state, err := cursor.State(p.Order, p.Seed)
		require.NoError(t, err)
		pages, err := r.TornPages(cursor, state)
		require.NoError(t, err)
		require.Equal(t, pages > 0, strings.Contains(p.Signature, string(NoGoodCopy)), p)
		torn += pages
	}
	require.GreaterOrEqual(t, torn, 75)
}

func TestAGuestThatNeverFlushesStillHasTornStates(t *testing.T) {
	s := newScript(t)
	s.Put(tableAt, pageOf(0, 1))
	r := s.finish()
	points := chosen(scanOf(t, r, disk.Model{Cache: disk.Torn}, 100), 100, 1, History{})
	require.Len(t, points, 16)
	require.Less(t, points[15].Order, r.trace.End.Order)
}
