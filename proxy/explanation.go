package proxy

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"lintel/cache/store"
	"lintel/proxy/origin"
	"lintel/proxy/route"
	"lintel/proxy/rules"
	"lintel/proxy/telemetry"
)

// Question is a request without a body, whose way is to be explained. Its texts are valid in HTTP.
type Question struct {
	Tenant                    string
	Client                    netip.Addr
	TLS                       bool
	Method, Authority, Target string
	Host                      string // normalised
	Header                    [][2]string
}

// Explanation is how far a Question comes, and what becomes of it there.
type Explanation struct {
	// Revision is 0 if the one that is live here does not have the host.
	Revision uint64
	// Status is 0 if the request goes to Group. Refusal is set if Lintel fails it, and Unrouted if for want of a route.
	Status            int
	Location, Refusal string
	Unrouted          bool

	WAF             *telemetry.Screening
	Route, RouteWhy string
	Needs           string
	Rules           []rules.Fired
	Actions         []string
	Cache           string

	Group, Target string
	Origins       []origin.Status
	Shares        []float64 // of Origins
}

// Explain takes a request through the phases of the live revision, up to the one that would fetch it. It is
// a sample: no origin hears of it, no script runs, and it counts towards no tally, limit or log.
func (s *Server) Explain(q Question) (e Explanation, err error) {
	ref, ok := s.config.Cache.Lookup([]byte(q.Host))
	if !ok || ref.Key != store.KeyOf(q.Tenant) {
		return e, nil
	}
	a, err := s.assembleLive(ref.Location)
	if err != nil {
		return e, err
	}
	p := s.passageOf(q)
	p.assembly, p.revision = a, a.whole()
	defer func() {
		if cause := recover(); cause != nil { // as a worker survives a request's
			err = fmt.Errorf("a phase panicked: %v", cause)
		}
		p.leaveMark()
		p.datasets.release()
		s.recycle(p)
		a.release()
	}()

	e.Revision = a.own.revision.number
	if s.config.Blocks.Current().Refuses(q.Tenant, p.Peer) {
		p.Fail(blockedAddress())
		s.describeEnd(p, &e)
		return e, nil
	}
	p.trace = traceOf(p.revision)
	p.enterMark()
	if s.announce(p); p.Failure == nil {
		s.direct(p)
	}
	describeWay(p, q, &e)
	s.describeEnd(p, &e)
	return e, nil
}

func (s *Server) passageOf(q Question) *passage {
	from := &caller{peer: q.Client, tls: q.TLS}
	if q.TLS {
		from.tlsVersion = tls.VersionTLS13
	}
	p := s.newPassage(from)
	r := &p.Request
	r.Method, r.Authority, r.Target, r.Version = p.Text(q.Method), p.Text(q.Authority), p.Text(q.Target), "1.1"
	for _, field := range q.Header {
		r.Header.Add(p.Text(field[0]), p.Text(field[1]))
	}
	if q.Method == http.MethodPost {
		r.Length = 0 // the managed rules object to one that states none
	}
	p.Client, p.host, p.TLS = sampleClient{}, p.Text(q.Host), q.TLS
	p.outcome = telemetry.Outcome{Began: time.Now(), Host: r.Authority, Target: r.Target}
	if s.identify(p); p.trustedProxy.IsValid() {
		s.believe(p)
	}
	return p
}

func traceOf(r *revision) *rules.Trace {
	trace := new(rules.Trace)
	for _, group := range r.groups {
		trace.Groups = append(trace.Groups, group.Name())
	}
	if r.actions != nil {
		for _, a := range r.actions.All {
			trace.Actions = append(trace.Actions, a.Name)
		}
	}
	return trace
}

func describeWay(p *passage, q Question, e *Explanation) {
	if e.WAF = p.outcome.WAF; e.WAF == nil && p.revision.firewall != nil {
		e.WAF = &telemetry.Screening{Mode: p.revision.firewall.mode, Ruling: telemetry.Passed}
	}
	if e.Route, e.Rules = p.outcome.Route, p.trace.Fired; e.Route == "" {
		e.Unrouted = p.Failure != nil && p.Failure.Kind == notFound("").Kind
		return
	}
	target, _ := route.Resolve(nil, []byte(q.Target)) // the request's own has been rewritten
	match, _ := p.revision.routes.Match(p.TLS, p.host, target)
	e.RouteWhy, e.Needs = p.revision.routes.Why(match, target), p.needs()
}

func (s *Server) describeEnd(p *passage, e *Explanation) {
	switch {
	case p.Failure != nil:
		e.Status, e.Refusal = p.Failure.Status, p.Failure.Detail
		return
	case p.group == nil:
		location, _ := p.Response.Header.Get("Location")
		e.Status, e.Location = p.Response.Status, string(location)
		return
	}
	e.Group, e.Target = p.group.Name(), string(p.Request.Target)
	e.Origins, e.Shares = p.group.Status(), p.group.Shares(p.Request.Header, time.Now())
	if p.state == nil {
		return
	}
	for _, i := range p.state.rules.Calls() {
		e.Actions = append(e.Actions, p.trace.Actions[i])
	}
	if p.state.caching.Enabled() {
		e.Cache = s.responseCache().Explain(p.state.caching, &p.Request)
	}
}
