package proxy

import (
	"net/http"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/rules"
	"lintel/proxy/share"
)

// applyRequestRules follows aim, since a rewrite and a choice of group replace what the route says.
func (s *Server) applyRequestRules(p *passage, program *rules.Program) {
	run := &p.state.rules
	run.Begin(&p.Exchange, s.clientOf(p))
	run.Trace = p.trace
	outcome := run.OnRequest(program, &p.state.caching)
	p.chargeRules(run.WorstCost(), run.Memory())
	switch {
	case p.Failure != nil:
		p.state.refusedByRules = true
	case outcome.Status != 0:
		p.replyByRule(outcome.Status, outcome.Body)
	case outcome.Group >= 0:
		p.group = p.revision.groups[outcome.Group]
	case p.group == nil:
		p.Fail(notFound("no rule answers this request, and its route has no origin"))
		p.state.refusedByRules = true
	}
}

func (s *Server) clientOf(p *passage) rules.Client { return s.clientAsking(p, p.state.target) }

func (s *Server) clientAsking(p *passage, target []byte) rules.Client {
	c := rules.Client{Host: p.host, Target: target, Socket: p.Peer, Port: s.config.HTTPPort, TLSVersion: p.from.tlsVersion, Body: p}
	c.Datasets = s.datasetsOf(p)
	if p.trustedProxy.IsValid() {
		c.Socket = p.trustedProxy
	}
	if c.TLSVersion != 0 {
		c.Port = s.config.HTTPSPort
	}
	return c
}

// replyByRule keeps the header, which the rule has written.
func (p *passage) replyByRule(status int, body []byte) {
	p.discardBody()
	p.group, p.state.answeredByRule = nil, true
	r := &p.Response
	r.Status, r.Length = status, int64(len(body))
	if status == http.StatusNoContent || status == http.StatusNotModified {
		r.Length = exchange.UnknownLength
	}
	if len(body) > 0 {
		p.page.Rest, r.Body = body, &p.page
	}
}

func applyResponseRules(p *passage) {
	run := &p.state.rules
	spent, held := run.WorstCost(), run.Memory()
	run.OnResponse()
	p.chargeRules(run.WorstCost()-spent, run.Memory()-held)
	p.state.refusedByRules = p.Failure != nil
}

// chargeRules takes the lesser of two overestimates: the clock also runs while other goroutines do. Usual
// rules are within what every request is charged, and are spared the clock.
func (p *passage) chargeRules(worst time.Duration, memory int) {
	if worst > share.RequestCost {
		p.turn.Charge(min(worst, time.Since(p.outcome.Began)-p.queued))
	}
	p.turn.Hold(memory)
}
