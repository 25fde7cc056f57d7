package rules

import (
	"github.com/cespare/xxhash/v2"

	"lintel/proxy/exchange"
	"lintel/proxy/httpcache"
)

// Run is the passage of one request through a Program. Its Facts must have begun.
type Run struct {
	Facts
	// Trace is nil unless the request is being explained.
	Trace *Trace

	pending []match // the rules that have yet to see the response
	calls   []int
	offered int // the percentages of the choices so far
}

// match is a rule whose conditions on the request held.
type match struct {
	rule         *rule
	firstCapture int
}

// Outcome is what the rules have decided, beyond what they did to the request.
type Outcome struct {
	// Group indexes the tenant's origin groups. It is -1 if no rule chose one.
	Group int
	// Status is not 0 if a rule answers. The answer's header is in the exchange's response already.
	Status int
	Body   []byte
}

// Reset lets go of the request, and of all the text that was made for it.
func (r *Run) Reset() {
	r.Facts.Reset()
	r.pending, r.calls, r.offered, r.Trace = emptied(r.pending), r.calls[:0], 0, nil
}

func (r *Run) capturesOf(m match) []capture {
	return r.captures[m.firstCapture : m.firstCapture+m.rule.test.captures]
}

// OnRequest edits the exchange's request, and lays the rules' overrides over caching. It may fail the exchange.
func (r *Run) OnRequest(program *Program, caching *httpcache.Policy) Outcome {
	outcome := Outcome{Group: -1}
	for n, set := range program.sets {
		for i := range set {
			m := match{&set[i], len(r.captures)}
			if outcome.Status != 0 && len(m.rule.edits) == 0 && !m.rule.stop {
				continue
			}
			holds := m.rule.test.Holds(&r.Facts)
			if holds {
				answered := outcome.Status != 0
				if r.take(m, &outcome, caching); r.Trace != nil {
					r.note(program.names[n], i, m.rule, answered, outcome)
				}
			}
			if r.x.Failure != nil || holds && m.rule.stop && len(m.rule.test.late) == 0 {
				return outcome
			}
		}
	}
	return outcome
}

// take acts on the request, until it has been answered.
func (r *Run) take(m match, outcome *Outcome, caching *httpcache.Policy) {
	f, captures := &r.Facts, r.capturesOf(m)
	for i := 0; i < len(m.rule.actions) && outcome.Status == 0; i++ {
		switch a := &m.rule.actions[i]; {
		case a.header != nil:
			a.header.apply(&r.x.Request.Header, f, captures)
		case a.rewrite != nil:
			a.rewrite.rewrite(f, captures)
		case a.redirect != nil:
			outcome.Status = a.redirect.status
			r.x.Response.Header.Add(r.x.Text("Location"), a.redirect.location(f, captures))
		case a.answer != nil:
			outcome.Status, outcome.Body = a.answer.status, a.answer.write(&r.x.Response.Header, f, captures)
		case a.cache != nil:
			*caching = caching.With(*a.cache)
		case a.calls != nil:
			r.Call(*a.calls)
		case r.draws(a.percent):
			outcome.Group = a.group
		}
	}
	if m.rule.lateForm {
		f.form()
	}
	if len(m.rule.edits) > 0 || len(m.rule.test.late) > 0 {
		r.pending = append(r.pending, m)
	}
}

func (a *answer) write(h *exchange.Header, f *Facts, captures []capture) (body []byte) {
	for i := range a.headers {
		a.headers[i].apply(h, f, captures)
	}
	if a.body == nil {
		return nil
	}
	return a.body.expand(f, captures)
}

// draws gives each choice the next stretch of one draw, so that 10 and then 20 percent are just that. The draw
// is from the request's id, which is random. A replayed request has none, and so fares alike in every revision.
func (r *Run) draws(percent int) bool {
	const all = 100
	if percent == all {
		return true
	}
	draw := int((xxhash.Sum64(r.x.ID) ^ xxhash.Sum64(r.client.Target)) % all)
	r.offered += percent
	return r.offered-percent <= draw && draw < r.offered
}

// OnResponse edits the header of the exchange's response. It may fail the exchange.
func (r *Run) OnResponse() {
	if len(r.pending) == 0 {
		return
	}
	r.noteResponse()
	for _, m := range r.pending {
		captures := r.capturesOf(m)
		if !allHold(m.rule.test.late, &r.Facts, captures) {
			continue
		}
		for i := range m.rule.edits {
			m.rule.edits[i].apply(&r.x.Response.Header, &r.Facts, captures)
		}
		if m.rule.stop {
			return
		}
	}
}
