package breaker

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxBreakers bounds those that have failures on record. Beyond it, work runs as if it had none.
const maxBreakers = 1 << 14

// Board is one worker's breakers. Only those with recent failures take room. The zero value is ready.
type Board struct {
	mu       sync.Mutex
	breakers map[circuit]*breaker
}

type circuit struct {
	tenant  string
	feature Feature
}

// Status describes a breaker that is open.
type Status struct {
	// Feature is what the breaker guards.
	Feature string `json:"feature"`
	// Optional says that requests go on without it.
	Optional bool `json:"optional"`
	// Since is when it opened.
	Since time.Time `json:"since"`
	// Reason says why.
	Reason string `json:"reason"`
}

// Decide is asked before the work. Unless it is to run, cause is its last failure, if that is why.
func (b *Board) Decide(tenant string, f Feature, overloaded bool, now time.Time) (d Decision, cause error) {
	if overloaded && f.Optional() {
		return Skip, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch found := b.breakers[circuit{tenant, f}]; {
	case found == nil || found.admits(now):
		return Run, nil
	case f.Optional():
		return Skip, found.cause
	default:
		return Refuse, found.cause
	}
}

// Report takes the outcome of work that ran, and says whether that opened the breaker. A success closes it.
func (b *Board) Report(tenant string, f Feature, failure error, now time.Time) (opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := circuit{tenant, f}
	if failure == nil {
		delete(b.breakers, c)
		return false
	}
	if b.breakers[c] == nil {
		if len(b.breakers) == maxBreakers {
			return false
		}
		if b.breakers == nil {
			b.breakers = map[circuit]*breaker{}
		}
		b.breakers[c] = new(breaker)
	}
	return b.breakers[c].fail(now, failure)
}

// Open lists a tenant's open breakers.
func (b *Board) Open(tenant string, now time.Time) (open []Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for f := range Features {
		if found := b.breakers[circuit{tenant, f}]; found != nil && found.open(now) {
			open = append(open, Status{f.String(), f.Optional(), found.opened, found.cause.Error()})
		}
	}
	return open
}

// OpenUnder lists the open breakers of all that have a prefix in place of a tenant's name.
func (b *Board) OpenUnder(prefix string, now time.Time) (open []Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c, found := range b.breakers {
		if strings.HasPrefix(c.tenant, prefix) && found.open(now) {
			open = append(open, Status{c.feature.String(), c.feature.Optional(), found.opened, found.cause.Error()})
		}
	}
	slices.SortFunc(open, func(a, b Status) int { return a.Since.Compare(b.Since) })
	return open
}

// Tidy frees the breakers whose failures are long past.
func (b *Board) Tidy(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.breakers, func(_ circuit, found *breaker) bool { return found.forgotten(now) })
}
