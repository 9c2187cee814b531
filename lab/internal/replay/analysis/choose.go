package analysis

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
)

// An Aim is the reason why a state was chosen.
type Aim string

// The aims.
const (
	// Uniform states are spread evenly over time, or cover all of it.
	Uniform Aim = "uniform"
	// Suspect states have a Sign.
	Suspect Aim = "sign"
	// Rare states have the signatures that were judged least.
	Rare Aim = "rare"
	// Neighbour states are the nearest to one that failed.
	Neighbour Aim = "neighbour"
)

// A Point names a state: give its Order and Seed to [disk.Cursor.State]. The
// event at Order is no entry of the ledger, and the acknowledgements before it are owed.
type Point struct {
	Order int64 `json:"order"`
	// Seed is 0 unless the cache is torn.
	Seed uint64 `json:"seed,omitempty"`
	Aim  Aim    `json:"aim"`
	// Signature lists the traits and signs that states of its kind share.
	Signature string `json:"signature,omitempty"`
}

// Key is the same for points that name the same state, whatever they were chosen for.
func (p Point) Key() Point { return Point{Order: p.Order, Seed: p.Seed} }

func byPlace(a, b Point) int {
	return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Seed, b.Seed))
}

// A Failure is a state that did not hold. Those of one Kind failed alike.
type Failure struct {
	Point
	Kind string
}

// History is what has been judged before a choice.
type History struct {
	// Judged are states of this recording, which are not chosen again.
	Judged []Point
	// Elsewhere, unless nil, counts the states of a signature that were judged in other recordings.
	Elsewhere func(signature string) int
}

// A Choice picks distinct states of a scan in two turns, First and Rest. The same scan, seed,
// history and failures always give the same states.
type Choice struct {
	states []candidate
	taken  []bool
	random *rand.Rand
	// groups are the signatures, in a random order, and groupOf has that of each state.
	groups  []*group
	groupOf []*group
	// traits and signs count the states that were taken with each.
	traits []trait
	signs  map[Sign]int
	left   int
}

// A group is the states of one signature.
type group struct {
	// states index those of the choice, in the order in which they are to be taken.
	states []int
	// traits index those of the choice.
	traits           []int
	signs            []Sign
	taken, elsewhere int
}

// A trait is one part of a signature, or two that meet in one.
type trait struct{ seen, taken int }

// Choose begins a choice of n states, or of fewer if the scan has no more.
func (s *Scan) Choose(n int, seed uint64, history History) *Choice {
	c := &Choice{
		states: s.states, taken: make([]bool, len(s.states)), groupOf: make([]*group, len(s.states)),
		random: rand.New(rand.NewPCG(seed, 0)), signs: map[Sign]int{}, left: n,
	}
	order := c.random.Perm(len(s.states))
	// Little can be lost before the first commit.
	slices.SortStableFunc(order, func(a, b int) int { return trueFirst(s.states[a].owing, s.states[b].owing) })
	groups, traits := map[string]*group{}, map[[2]string]int{}
	for _, i := range order {
		state := s.states[i]
		g := groups[state.Signature]
		if g == nil {
			g = &group{signs: state.signs, traits: c.traitsOf(state.traits, traits)}
			if history.Elsewhere != nil {
				g.elsewhere = history.Elsewhere(state.Signature)
			}
			groups[state.Signature], c.groups = g, append(c.groups, g)
		}
		g.states, c.groupOf[i] = append(g.states, i), g
		for _, t := range g.traits {
			c.traits[t].seen++
		}
	}
	for _, p := range history.Judged {
		if i, found := c.find(p); found {
			c.mark(i)
		} else if g := groups[p.Signature]; g != nil {
			g.taken++
		}
	}
	return c
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// traitsOf numbers each of a signature's parts, and each pair of them.
func (c *Choice) traitsOf(parts []string, numbers map[[2]string]int) (traits []int) {
	for i, a := range parts {
		for _, b := range parts[i:] {
			if _, known := numbers[[2]string{a, b}]; !known {
				numbers[[2]string{a, b}], c.traits = len(c.traits), append(c.traits, trait{})
			}
			traits = append(traits, numbers[[2]string{a, b}])
		}
	}
	return traits
}

func (c *Choice) find(p Point) (int, bool) {
	return slices.BinarySearchFunc(c.states, p, func(s candidate, p Point) int { return byPlace(s.Point, p) })
}

func (c *Choice) mark(i int) {
	g := c.groupOf[i]
	c.taken[i] = true
	g.taken++
	for _, t := range g.traits {
		c.traits[t].taken++
	}
}

// fill takes states from next while the choice has more than keep left, and next has any.
func (c *Choice) fill(points []Point, keep int, aim Aim, next func() (int, bool)) []Point {
	for ; c.left > keep; c.left-- {
		i, ok := next()
		if !ok {
			break
		}
		c.mark(i)
		p := c.states[i].Point
		p.Aim = aim
		points = append(points, p)
	}
	return points
}

// First gives, in order, all but an eighth of the states. A quarter are uniform, and are drawn before any
// other so that they stay a fair sample. Up to half of the others have signs, and the rest are rare.
func (c *Choice) First() []Point {
	n := c.left
	points := c.fill(nil, n-(n+1)/4, Uniform, c.byTime())
	points = c.fill(points, c.left/2, Suspect, c.suspect)
	points = c.fill(points, n/8, Rare, c.rare)
	slices.SortFunc(points, byPlace)
	return points
}

// Rest gives, in order, the states that First left: the neighbours of failures, or with none, rare ones.
func (c *Choice) Rest(failures []Failure) []Point {
	points := c.fill(nil, 0, Neighbour, c.neighbours(failures))
	points = c.fill(points, 0, Rare, c.rare)
	slices.SortFunc(points, byPlace)
	return points
}

// byTime draws by a race: each state gets a random time, sooner for a longer interval.
func (c *Choice) byTime() func() (int, bool) {
	times, order := make([]float64, len(c.states)), make([]int, len(c.states))
	for i, s := range c.states {
		times[i], order[i] = c.random.ExpFloat64()/s.seconds, i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return func() (int, bool) { return c.firstFree(&order) }
}

// firstFree drops the states that are taken from the front of a list, and gives the next.
func (c *Choice) firstFree(states *[]int) (int, bool) {
	for ; len(*states) > 0; *states = (*states)[1:] {
		if i := (*states)[0]; !c.taken[i] {
			return i, true
		}
	}
	return 0, false
}

// suspect gives the signs their turns, the one with the fewest states first. A sign's first turn goes to
// its commonest signature, since that says the most about the sign's other states.
func (c *Choice) suspect() (int, bool) {
	states := map[Sign]int{}
	for _, g := range c.groups {
		if _, ok := c.firstFree(&g.states); ok {
			for _, sign := range g.signs {
				states[sign] += len(g.states)
			}
		}
	}
	if len(states) == 0 {
		return 0, false
	}
	sign := slices.MinFunc(slices.Sorted(maps.Keys(states)), func(a, b Sign) int {
		return cmp.Or(cmp.Compare(c.signs[a], c.signs[b]), cmp.Compare(states[a], states[b]))
	})
	has := func(g *group) bool { return slices.Contains(g.signs, sign) }
	if c.signs[sign]++; c.signs[sign] > 1 {
		return c.leastJudged(has)
	}
	most := 0
	for _, g := range c.groups {
		if has(g) {
			most = max(most, len(g.states))
		}
	}
	return c.leastJudged(func(g *group) bool { return has(g) && len(g.states) == most })
}

func (c *Choice) rare() (int, bool) { return c.leastJudged(func(*group) bool { return true }) }

// leastJudged gives a state of the signature that has had the fewest turns here, and among
// such the one that has the most to show.
func (c *Choice) leastJudged(among func(*group) bool) (state int, found bool) {
	var best *group
	var bestWorth float64
	for _, g := range c.groups {
		i, ok := c.firstFree(&g.states)
		if !ok || !among(g) {
			continue
		}
		order := -1
		if found {
			order = cmp.Or(trueFirst(c.states[i].owing, c.states[state].owing), cmp.Compare(g.taken, best.taken))
		}
		if order > 0 {
			continue
		}
		if worth := c.worth(g); order < 0 || worth > bestWorth {
			state, found, best, bestWorth = i, true, g, worth
		}
	}
	return state, found
}

// worth is greater for a signature whose traits few states have and few that were taken,
// and less for one that was judged elsewhere.
func (c *Choice) worth(g *group) (worth float64) {
	for _, number := range g.traits {
		t := c.traits[number]
		worth += 1 / float64(t.seen*(1+t.taken))
	}
	return worth / float64(1+g.elsewhere)
}

// neighbours takes the kinds of failure in turn, the rarest first, and gives for each the free
// state that is nearest to one of its failures.
func (c *Choice) neighbours(failures []Failure) func() (int, bool) {
	byKind := map[string][]int{}
	for _, f := range failures {
		i, _ := c.find(f.Point)
		byKind[f.Kind] = append(byKind[f.Kind], i)
	}
	kinds := slices.Sorted(maps.Keys(byKind))
	slices.SortStableFunc(kinds, func(a, b string) int { return cmp.Compare(len(byKind[a]), len(byKind[b])) })
	nearest := make([][]int, len(kinds))
	for k, kind := range kinds {
		nearest[k] = c.byDistance(byKind[kind])
	}
	turn := -1
	return func() (int, bool) {
		if turn++; len(kinds) == 0 {
			return 0, false
		}
		return c.firstFree(&nearest[turn%len(kinds)])
	}
}

// byDistance lists all states, from those that are given outwards.
func (c *Choice) byDistance(from []int) (states []int) {
	listed := make([]bool, len(c.states))
	add := func(i int) {
		if i >= 0 && i < len(listed) && !listed[i] {
			listed[i], states = true, append(states, i)
		}
	}
	for _, i := range slices.Sorted(slices.Values(from)) {
		add(min(i, len(listed)-1))
	}
	for next := 0; next < len(states); next++ {
		add(states[next] - 1)
		add(states[next] + 1)
	}
	return states
}
