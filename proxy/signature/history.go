package signature

import (
	"net/netip"
	"slices"
	"time"

	"lintel/proxy/witness"
)

const (
	// keptFailures is how far back a pattern is looked for, and leastFailures how many it must explain.
	keptFailures  = 8
	leastFailures = 2
	// maxRequests bounds those kept of one failure.
	maxRequests = 32
	// homeClients is how many clients must have failed on "/" before it is refused to all.
	homeClients = 3
	// maxPerTenant bounds the signatures in force for one revision. The oldest gives way.
	maxPerTenant = 16

	firstTerm   = 30 * time.Second
	longestTerm = time.Hour
	// Memory is how long after its last failure a History is worth keeping.
	Memory = 2 * longestTerm
)

// Signature is a pattern that is refused for one revision of a tenant.
type Signature struct {
	Tenant   string
	Revision uint64
	Pattern
	// Failures is how many of the recent ones it explained.
	Failures     int
	Since, Until time.Time
}

// History is the recent failures of one revision, and the signatures that came of them.
type History struct {
	Tenant   string
	Revision uint64
	// Last is when it last failed.
	Last time.Time

	failures   [][]witness.Request
	signatures []Signature
	term       time.Duration // of the last signature
}

// Failed records a failure, and the revision's requests that were running then.
func (h *History) Failed(running []witness.Request, now time.Time) {
	running = slices.DeleteFunc(slices.Clone(running), func(r witness.Request) bool { return r.Method == "" || r.Path == "" })
	h.failures = append(h.failures[max(0, len(h.failures)+1-keptFailures):], running[:min(len(running), maxRequests)])
	h.Last = now
}

// Refuse makes a signature of the pattern behind the last failure, if there is one that is not refused yet.
// Each lasts twice as long as the one before. It ends with the tenant's parole, if one is due, or the
// tenant would seem to have mended.
func (h *History) Refuse(now, parole time.Time) (Signature, bool) {
	pattern, failures := h.explain()
	standing := h.InForce(now)
	if failures < leastFailures || slices.ContainsFunc(standing, func(s Signature) bool { return s.covers(pattern) }) {
		return Signature{}, false
	}
	h.term = min(max(firstTerm, 2*h.term), longestTerm)
	s := Signature{Tenant: h.Tenant, Revision: h.Revision, Pattern: pattern, Failures: failures, Since: now, Until: now.Add(h.term)}
	if !parole.IsZero() && parole.Before(s.Until) {
		s.Until = parole
	}
	standing = slices.DeleteFunc(standing, func(old Signature) bool { return pattern.covers(old.Pattern) })
	standing = append(standing, s)
	h.signatures = standing[max(0, len(standing)-maxPerTenant):]
	return s, true
}

// InForce returns the signatures that have not run out, oldest first.
func (h *History) InForce(now time.Time) []Signature {
	return slices.DeleteFunc(slices.Clone(h.signatures), func(s Signature) bool { return !now.Before(s.Until) })
}

// explain returns the pattern of the last failure that explains the most others, and the narrowest such.
func (h *History) explain() (best Pattern, failures int) {
	if len(h.failures) == 0 {
		return best, 0
	}
	for _, s := range shapes() {
		if pattern, count := h.likeliest(s); count > failures {
			best, failures = pattern, count
		}
	}
	return best, failures
}

// likeliest finds none if two patterns of the shape do equally well, since one may be a bystander's.
func (h *History) likeliest(s shape) (best Pattern, failures int) {
	tied := false
	for _, r := range h.failures[len(h.failures)-1] {
		pattern := s.of(r)
		switch count, clients := h.explainedBy(pattern); {
		case !s.client && pattern.Path == "/" && clients < homeClients:
		case count > failures:
			best, failures, tied = pattern, count, false
		case count == failures && pattern != best:
			tied = true
		}
	}
	if tied {
		return Pattern{}, 0
	}
	return best, failures
}

// explainedBy counts the failures in which a request matched p, and the clients that were alone in sending one.
func (h *History) explainedBy(p Pattern) (failures, clients int) {
	alone := map[netip.Prefix]bool{}
	for _, running := range h.failures {
		senders := map[netip.Prefix]bool{}
		for _, r := range running {
			if p.matches(r) {
				senders[clientOf(r.Client)] = true
			}
		}
		failures += min(1, len(senders))
		for client := range senders {
			if len(senders) == 1 {
				alone[client] = true
			}
		}
	}
	return failures, len(alone)
}
