package telemetry

import (
	"strings"
	"sync"
	"time"

	"lintel/proxy/exchange"
)

const (
	// KeptFailures is how many failures a worker remembers of each sort: those of clients, of origins
	// and of the proxy, and origins' own 5xx replies. A flood of one sort pushes out none of another.
	KeptFailures = 1024
	maxKeptText  = 512
)

// FailedRequest is why a request failed. Its texts are valid UTF-8.
type FailedRequest struct {
	// ID is the reply's X-Request-Id.
	ID string `json:"id"`
	// Time is when the request came.
	Time time.Time `json:"time"`
	// Worker is the index of the one that had it.
	Worker int `json:"worker"`
	// Client is the address that it came from.
	Client string `json:"client"`
	// Method is the request's.
	Method string `json:"method"`
	// Scheme is http or https.
	Scheme string `json:"scheme"`
	// Host is the one that it asked for.
	Host string `json:"host"`
	// Target is what it asked for there.
	Target string `json:"target"`
	// Protocol is its version of HTTP.
	Protocol string `json:"protocol"`
	// Status is that of the reply.
	Status int `json:"status"`
	// DurationMS is how long it took, in milliseconds.
	DurationMS float64 `json:"duration_ms"`
	// Tenant is the one that it was for.
	Tenant string `json:"tenant,omitempty"`
	// Revision is the one that served it.
	Revision uint64 `json:"revision,omitempty"`
	// Route is the name of the one that it took.
	Route string `json:"route,omitempty"`
	// Origin is the last that was tried.
	Origin string `json:"origin,omitempty"`

	// Kind is the sort of failure, as in the access log.
	Kind  string         `json:"error"`
	Blame exchange.Blame `json:"blame"`
	// Detail says what happened, for people.
	Detail string `json:"detail"`
	// Cause is the error behind it.
	Cause string `json:"cause,omitempty"`

	WAF *Screening `json:"waf,omitempty"`
}

// failures has a ring for each of Blames. The first, which no Failure has, is for origins' 5xx replies.
type failures [len(Blames)]ring

type ring struct {
	mu     sync.Mutex
	kept   []*FailedRequest
	oldest int
}

func describeFailure(e *ending, worker int) *FailedRequest {
	x, o := e.x, e.o
	_, host := cutCredentials(o.Host)
	scheme, target := cutCredentials(o.Target)
	return &FailedRequest{
		ID: clip(x.ID), Time: o.Began.UTC(), Worker: worker, Client: string(x.Peer.AppendTo(nil)),
		Method: clip(x.Request.Method), Scheme: x.Scheme(), Host: clip(host), Target: clip(scheme) + clip(target),
		Protocol: Protocols[protocolIndex(x.Request.Version)],
		Status:   e.status, DurationMS: float64(e.took.Microseconds()) / 1e3,
		Tenant: clip(o.Tenant), Revision: o.Revision, Route: clip(o.Route), Origin: clip(o.Origin),
		Kind: e.kind(), Blame: e.blame, Detail: clip(e.detail()), WAF: o.WAF,
	}
}

func (fs *failures) keep(e *ending, worker int) {
	failed, sort := describeFailure(e, worker), 0
	if f := e.x.Failure; f != nil {
		sort = blameIndex(f.Blame)
		if f.Cause != nil {
			failed.Cause = clip(f.Cause.Error())
		}
	}
	fs[sort].add(failed)
}

// clip returns a bounded copy, which holds on to no buffer or mapping.
func clip[T text](s T) string {
	var b strings.Builder
	b.WriteString(string(s[:min(len(s), maxKeptText)]))
	if len(s) > maxKeptText {
		b.WriteString(ellipsis)
	}
	return strings.ToValidUTF8(b.String(), "\ufffd")
}

func (r *ring) add(failed *FailedRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.kept) < KeptFailures {
		r.kept = append(r.kept, failed)
		return
	}
	r.kept[r.oldest] = failed
	r.oldest = (r.oldest + 1) % KeptFailures
}

func (r *ring) find(id string) *FailedRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, failed := range r.kept {
		if failed.ID == id {
			return failed
		}
	}
	return nil
}

// Failed finds a request among the recent failures.
func (r *Recorder) Failed(id string) (FailedRequest, bool) {
	for i := range r.failures {
		if failed := r.failures[i].find(id); failed != nil {
			return *failed, true
		}
	}
	if screened := r.screened.find(id); screened != nil {
		return *screened, true
	}
	return FailedRequest{}, false
}
