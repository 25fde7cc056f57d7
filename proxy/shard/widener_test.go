package shard

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// machine has 16 cores, and 16 workers of two threads each.
type machine struct {
	Map
	widener Widener
}

const site = 0x5173 << 32

func newMachine() *machine { return &machine{Map: New("node", 16).Widened(new(Widths))} }

// round gives the site as many of the cores that it asks for as its workers can use, and returns its new width.
func (m *machine) round(cores float64, others ...Load) int {
	if cores > 0 {
		others = append(others, Load{Key: site, Requests: 100, Cores: min(cores, 2*float64(m.Width(site)))})
	}
	m.widths.Set(m.widener.Step(m.Map, others))
	return m.Width(site)
}

func TestWidthFollowsSustainedLoad(t *testing.T) {
	for name, c := range map[string]struct {
		cores []float64
		want  []int
	}{
		"light load":           {[]float64{1, 1, 1, 1}, []int{2, 2, 2, 2}},
		"bursts":               {[]float64{9, 9, 0, 9, 9, 1, 9}, []int{2, 2, 2, 2, 2, 2, 2}},
		"the whole machine":    {[]float64{16, 16, 16, 16, 16, 16, 16}, []int{2, 2, 8, 8, 8, 16, 16}},
		"wavering":             {[]float64{3, 3, 3, 2, 4, 2, 2, 2, 2, 2, 4}, []int{2, 2, 6, 6, 6, 6, 6, 6, 6, 6, 6}},
		"a lull":               {[]float64{3, 3, 3, 0, 0, 0, 0, 3, 0}, []int{2, 2, 6, 6, 6, 6, 6, 6, 6}},
		"less load, then none": {[]float64{4, 4, 4, 1, 2, 1, 1, 1, 0, 0, 0, 0, 0}, []int{2, 2, 8, 8, 8, 8, 8, 4, 4, 4, 4, 4, 2}},
	} {
		m := newMachine()
		var got []int
		for _, cores := range c.cores {
			got = append(got, m.round(cores))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: widths %v, want %v", name, got, c.want)
		}
	}
}

func wideMachine() *machine {
	m := newMachine()
	for range 2 * growRounds {
		m.round(16)
	}
	return m
}

func TestSomeTenantsLoseTheirWidthAndNeverRegainIt(t *testing.T) {
	for name, bar := range map[string]func(*machine, *Load){
		"barred": func(_ *machine, l *Load) { l.Barred = true },
		"fixed":  func(m *machine, _ *Load) { m.sizes = everyone(4) },
		"in quarantine": func(m *machine, _ *Load) {
			m.overrides = new(Overrides)
			m.overrides.Set(map[uint64]int{site: 0})
		},
	} {
		m, load := wideMachine(), Load{Key: site, Cores: 16}
		bar(m, &load)
		for round := range 3 * growRounds {
			if widths := m.widener.Step(m.Map, []Load{load}); len(widths) > 0 {
				t.Errorf("%s: round %d gives %v", name, round, widths)
			}
		}
	}
}

func TestANewWidenerKeepsTheWidthsThatAreInUse(t *testing.T) {
	m := wideMachine()
	m.widener = Widener{}
	if width := m.round(16); width != 16 {
		t.Errorf("the width is %d", width)
	}
}

func TestABusySiteLeavesEachOtherTenantAWorker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := wideMachine()
		first := m.AppendRanking(nil, site, DefaultSize)
		for range rapid.IntRange(1, 30).Draw(t, "rounds") {
			var others []Load
			for _, n := range rapid.SliceOfNDistinct(rapid.Uint64Range(1, 200), 0, 4, rapid.ID).Draw(t, "others") {
				others = append(others, Load{Key: mix(n), Requests: rapid.Float64Range(1, 3000).Draw(t, "requests")})
			}
			m.round(16, others...)
			for _, other := range others {
				own := m.AppendRanking(nil, other.Key, DefaultSize)
				if common(own, first) < DefaultSize && common(own, m.Of(site)) == DefaultSize {
					t.Fatalf("the site has %v, which covers %v", m.Of(site), own)
				}
			}
		}
		for range yieldRounds + 2*growRounds {
			m.round(16)
		}
		if m.Width(site) != 16 {
			t.Fatalf("alone again, the site has only %v", m.Of(site))
		}
	})
}
