package proxy

import "sync"

// Tally counts the requests of one revision. What a client caused counts in neither number.
type Tally struct {
	Tenant   string
	Revision uint64
	Requests uint64
	Errors   uint64 // those of the requests that got a 5xx or a reply cut short, from the origin or from Lintel
}

// tally is a loaded revision's counts since they were last drained.
type tally struct {
	mu     sync.Mutex
	counts Tally
}

// tallies lists those that are not zero. So a drain costs nothing for idle tenants, and still finds
// the last requests of a revision that has been released.
type tallies struct {
	mu      sync.Mutex
	nonZero []*tally
}

func (ts *tallies) count(t *tally, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if failed {
		t.counts.Errors++
	}
	if t.counts.Requests++; t.counts.Requests == 1 {
		ts.mu.Lock()
		ts.nonZero = append(ts.nonZero, t)
		ts.mu.Unlock()
	}
}

// DrainTallies returns the counts since the last call, where they are not zero. A revision that was
// released and loaded again in that time appears twice.
func (s *Server) DrainTallies() []Tally {
	s.tallies.mu.Lock()
	nonZero := s.tallies.nonZero
	s.tallies.nonZero = nil
	s.tallies.mu.Unlock()

	var drained []Tally
	for _, t := range nonZero {
		t.mu.Lock()
		drained = append(drained, t.counts)
		t.counts.Requests, t.counts.Errors = 0, 0
		t.mu.Unlock()
	}
	return drained
}
