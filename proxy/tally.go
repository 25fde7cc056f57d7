package proxy

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"lintel/proxy/exchange"
)

const (
	waitBuckets  = 7
	shortestWait = 25 * time.Millisecond
	// usualHead is what any origin takes. Some drop a request with a longer head, instead of refusing it.
	usualHead = 8 << 10
	// maxUndrained bounds the tallies that wait for a drain. Any other keeps its counts, for as long as it is loaded.
	maxUndrained = 1 << 15
)

// Tally counts the requests of one revision, which for a shared thing are those of all its users.
// Malformed ones, and those whose client left, are not among them.
type Tally struct {
	Tenant   string
	Revision uint64
	Paired   bool // counted while the tenant's requests were divided between two revisions
	Requests uint64
	Errors   uint64 // those of the requests that got a 5xx or a reply cut short, from the origin or from Lintel
	Faults   uint64 // those of the errors that Lintel is to blame for
	Misses   uint64 // those of the requests that got a 4xx, or a failure that any client can provoke
	Limited  uint64 // refused for a limit, as the tenant asked, and so not among the requests
	Capped   bool   // some were for a limit of the whole tenant, not of one client
	// Waits counts the times to a reply's head: up to 25, 50, 100, 200, 400 and 800 ms, and longer. A long
	// one is counted before it ends, and so is one that the client gave up on.
	Waits [waitBuckets]uint64
	// Waited is the sum of those times.
	Waited time.Duration
}

// Add adds more's counts to t's.
func (t *Tally) Add(more Tally) {
	t.Requests += more.Requests
	t.Errors += more.Errors
	t.Faults += more.Faults
	t.Misses += more.Misses
	t.Limited += more.Limited
	t.Capped = t.Capped || more.Capped
	t.Waited += more.Waited
	for i, n := range more.Waits {
		t.Waits[i] += n
	}
}

// result is what a request says of its revision.
type result uint8

const (
	nothing result = iota
	success
	miss
	originError
	proxyError
	overLimit
)

// wait is how long a request waited for its reply's head. The zero value is none to count.
type wait struct {
	length time.Duration
	bucket uint8
	due    bool
}

func waitOf(d time.Duration) wait {
	w := wait{length: d, due: true}
	for w.bucket < waitBuckets-1 && d > shortestWait<<w.bucket {
		w.bucket++
	}
	return w
}

// tally is a loaded revision's counts since they were last drained.
type tally struct {
	list *tallies

	mu     sync.Mutex
	listed bool
	counts Tally
}

// tallies lists those that are not zero. So a drain costs nothing for idle tenants, and still finds
// the last requests of a revision that has been released.
type tallies struct {
	mu      sync.Mutex
	nonZero []*tally
}

func (t *tally) count(r result, w wait) {
	if r == nothing && !w.due {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r != nothing && r != overLimit {
		t.counts.Requests++
	}
	switch r {
	case nothing, success:
	case overLimit:
		t.counts.Limited++
	case miss:
		t.counts.Misses++
	case originError:
		t.counts.Errors++
	case proxyError:
		t.counts.Errors++
		t.counts.Faults++
	}
	if w.due {
		t.counts.Waits[w.bucket]++
		t.counts.Waited += w.length
	}
	if !t.listed {
		t.list.mu.Lock()
		if t.listed = len(t.list.nonZero) < maxUndrained; t.listed {
			t.list.nonZero = append(t.list.nonZero, t)
		}
		t.list.mu.Unlock()
	}
}

// noteCapped comes before the request is counted, which lists the tally.
func (t *tally) noteCapped() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Capped = true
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
		t.counts, t.listed = Tally{Tenant: t.counts.Tenant, Revision: t.counts.Revision, Paired: t.counts.Paired}, false
		t.mu.Unlock()
	}
	return drained
}

// Overdue implements origin.Alarm, so that an origin which never answers shows.
func (p *passage) Overdue(waited time.Duration) {
	p.overdue = true
	p.countAll(nothing, waitOf(waited))
}

// countAll counts for the tenant, and for each shared thing that it uses.
func (p *passage) countAll(r result, w wait) {
	for _, t := range [...]*tally{p.tally, p.assembly.profileTally, p.assembly.certificateTally} {
		if t != nil {
			t.count(r, w)
		}
	}
	for _, d := range p.datasets.held {
		d.tally.count(r, w)
	}
}

// endWait comes before the reply's head is sent.
func (p *passage) endWait() {
	if p.tally != nil && !p.overdue {
		p.wait = waitOf(time.Since(p.outcome.Began) - p.queued - p.trip.ClientTime())
	}
	p.abandoned = p.Failure != nil && p.Failure.Status == 0
}

func (p *passage) count() {
	if p.blocked {
		return
	}
	r := p.result()
	if r == nothing && !p.abandoned || r == overLimit {
		p.wait = wait{}
	}
	p.countAll(r, p.wait)
}

func (p *passage) result() result {
	f, status := p.Failure, p.Response.Status
	switch {
	case p.limited.refused:
		return overLimit
	case p.blockPage != nil:
		return miss // whatever the status of its page
	case p.state != nil && p.state.acting.failed:
		return originError // the tenant's own code failed, even if the request went on
	case f == nil && status < http.StatusBadRequest:
		return success
	case f == nil && status < http.StatusInternalServerError, f != nil && f.Refused():
		return miss
	case f != nil && f.Blame == exchange.BlameClient:
		return nothing
	case f != nil && f.Blame == exchange.BlameProxy:
		return proxyError
	case p.provoked:
		return miss
	default:
		return originError
	}
}

// isProvoked reports whether an origin's failure is one that a client can get from a sound origin.
// It must be asked before the trip is finished.
func (p *passage) isProvoked() bool {
	switch status := p.Response.Status; {
	case p.Failure == nil && status < http.StatusInternalServerError:
		return false
	case p.state != nil && p.state.answeredByRule:
		return true // the tenant meant it, and any client that meets the rule gets it
	case status == http.StatusNotImplemented, status == http.StatusHTTPVersionNotSupported, p.trip.Provoked():
		return true
	}
	size, passes := len(p.Request.Target), 0
	for _, f := range p.Request.Header {
		size += len(f.Name) + len(f.Value) + len(": \r\n")
		if exchange.EqualFold(f.Name, "CDN-Loop") {
			passes += bytes.Count(f.Value, []byte(product+";"))
		}
	}
	// A real loop is an error at its first pass, which has no mark but its own.
	return size > usualHead || p.Response.Status == http.StatusLoopDetected && passes > 1
}
