// Package warm learns which tenants a node should load before they are asked for, and keeps that in
// a file.
//
// A tenant's heat is the number of seconds in which it had traffic, each counting half as much with
// every half-life that passes. So steady use outranks both a burst and a crawler's one visit.
//
// A List reads no clock, is bounded, and is not safe for concurrent use. Its file is only a hint: one
// that is missing or damaged gives an empty List.
package warm

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// Size is how many tenants a node warms at most.
	Size = 4096

	halfLife = 30 * time.Minute
	// beat is the shortest time between two sightings that both count.
	beat = time.Second
	// coldest is the heat that is not worth a load. One visit comes to it in two hours.
	coldest = 1.0 / 16
	// watched is how many times its size a List follows, so that a newcomer has time to earn a place.
	watched = 4
	maxBars = 1024
)

// List is the tenants that have had traffic lately. Its time is any that only goes forward, from zero.
type List struct {
	size    int
	tenants map[string]sighting
	bars    []bar // the oldest first
}

type sighting struct {
	heat float64
	at   time.Duration
}

func (s sighting) heatAt(now time.Duration) float64 {
	return s.heat * math.Exp2(-float64(now-s.at)/float64(halfLife))
}

type bar struct {
	Tenant   string
	Revision uint64
}

type ranked struct {
	Tenant string
	Heat   float64
}

// New returns an empty list that names size tenants at most.
func New(size int) *List { return &List{size: size, tenants: map[string]sighting{}} }

// Saw notes that a tenant has had traffic.
func (l *List) Saw(tenant string, now time.Duration) {
	last, known := l.tenants[tenant]
	if known && now/beat == last.at/beat {
		return
	}
	if !known && len(l.tenants) >= watched*l.size {
		all := l.rank(now, 0)
		for _, cold := range all[(watched-1)*l.size:] {
			delete(l.tenants, cold.Tenant)
		}
	}
	l.tenants[tenant] = sighting{last.heatAt(now) + 1, now}
}

// Hottest names the tenants that are worth warming, the hottest first.
func (l *List) Hottest(now time.Duration) (tenants []string) {
	for _, r := range l.top(now) {
		tenants = append(tenants, r.Tenant)
	}
	return tenants
}

func (l *List) top(now time.Duration) []ranked {
	all := l.rank(now, coldest)
	return all[:min(len(all), l.size)]
}

func (l *List) rank(now time.Duration, least float64) []ranked {
	all := make([]ranked, 0, len(l.tenants))
	for tenant, s := range l.tenants {
		if heat := s.heatAt(now); heat >= least {
			all = append(all, ranked{tenant, heat})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.Heat != b.Heat {
			return cmp.Compare(b.Heat, a.Heat)
		}
		return cmp.Compare(a.Tenant, b.Tenant)
	})
	return all
}

// Forget takes a tenant off the list, until it has traffic again.
func (l *List) Forget(tenant string) { delete(l.tenants, tenant) }

// Bar keeps a revision from being warmed, whatever traffic it has. The latest bars are kept.
func (l *List) Bar(tenant string, revision uint64) {
	if b := (bar{tenant, revision}); !slices.Contains(l.bars, b) {
		l.bars = append(l.bars[max(0, len(l.bars)+1-maxBars):], b)
	}
}

// Wants reports whether a tenant is still on the list, and its revision is not barred.
func (l *List) Wants(tenant string, revision uint64) bool {
	_, known := l.tenants[tenant]
	return known && !slices.Contains(l.bars, bar{tenant, revision})
}
