package proxy

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"lintel/cache/fault"
	"lintel/cache/store"
	"lintel/proxy/exchange"
	"lintel/proxy/hostname"
	"lintel/proxy/origin"
	"lintel/proxy/rules"
	"lintel/proxy/share"
	"lintel/proxy/telemetry"
	"lintel/proxy/witness"
)

// passage is an exchange, and what the phases have made of it so far.
type passage struct {
	exchange.Exchange
	from         *caller
	trustedProxy netip.Addr // the peer, if it is one that may speak for others
	host         []byte     // normalised
	outcome      telemetry.Outcome

	assembly  assembly         // held from admit to conclude
	datasets  consulted        // held until conclude
	revision  *revision        // nil if this worker does not serve the request's tenant
	group     *origin.Group    // where fetch sends it; nil if Lintel answers itself
	standIn   *origin.Endpoint // takes the place of every origin, in a rehearsal
	trace     *rules.Trace     // nil unless it is being explained
	delivery  *delivery        // nil if its route only proxies
	state     *deliveryState   // set with delivery
	trip      origin.Trip
	mark      witness.Mark // from when it has a revision until fetch
	page      exchange.BytesBody
	limited   limited
	blockPage *blockPage // nil unless the WAF has blocked it
	finished  bool       // respond has returned

	turn     share.Turn
	hasTurn  bool
	queued   time.Duration // for its turn, and for the start of a body that rules read
	progress progress
	evicted  bool

	tally     *tally // nil unless it holds a slot
	wait      wait
	overdue   bool // its wait has been counted already
	abandoned bool // the client left while it waited
	blocked   bool // its client is, so it says nothing of any revision
	provoked  bool // its failure may be the client's doing
}

func (s *Server) newPassage(from *caller) *passage {
	p, ok := s.passages.Get().(*passage)
	if !ok {
		p = &passage{}
		p.Reset()
	}
	p.from = from
	return p
}

func (s *Server) recycle(p *passage) {
	if p.state != nil {
		s.endDelivery(p)
	}
	if p.evicted {
		return
	}
	p.Reset()
	*p = passage{Exchange: p.Exchange, datasets: consulted{held: p.datasets.held}}
	s.passages.Put(p)
}

// serve takes a request through every phase. Its protocol may have failed it already.
func (s *Server) serve(p *passage) {
	p.outcome = telemetry.Outcome{Began: time.Now(), Host: p.Request.Authority, Target: p.Request.Target}
	s.begun.Add(1)
	defer s.conclude(p)
	s.identify(p)
	if p.Failure == nil {
		s.admit(p)
	}
	if !p.hasTurn {
		s.awaitTurn(p, share.Nobody, 0) // it has failed already, and only its answer is paced
	}
	if p.trustedProxy.IsValid() && !p.outcome.Relayed {
		s.believe(p)
	}
	if s.config.Blocks != nil && !p.outcome.Relayed {
		s.checkBlocks(p)
	}
	if p.revision != nil && s.config.Signatures.Any() {
		s.screen(p)
	}
	if p.revision != nil && p.revision.limits != nil && p.Failure == nil {
		s.enforce(p, p.revision.limits)
	}
	if p.revision != nil {
		p.enterMark()
		if p.revision.fault != nil && p.Failure == nil && asksForFault(p.Request.Target) {
			p.revision.fault.At(fault.Request)
		}
	}
	s.remember(p)
	s.answer(p)
}

func asksForFault(target []byte) bool {
	path, _, _ := bytes.Cut(target, []byte("?"))
	return string(path) == fault.Path
}

func (p *passage) leaveMark() {
	p.mark.Leave()
	p.mark = witness.Mark{}
}

func (p *passage) enterMark() {
	p.mark = p.revision.enter()
	p.mark.Serving(p.Peer, p.Request.Method, pathOf(p.outcome.Target))
}

// answer runs the phases that a revision governs, which are those that a rehearsal tries.
func (s *Server) answer(p *passage) {
	if p.revision != nil {
		s.announce(p)
	}
	if p.revision != nil && p.Failure == nil {
		s.direct(p)
	}
	p.leaveMark()
	if p.delivery != nil {
		s.deliver(p)
	} else if p.group != nil && p.Failure == nil {
		fetch(p)
	}
	respond(p)
}

func (s *Server) admit(p *passage) {
	first := !p.from.started
	p.from.started = true

	host, ok := hostname.Normalize(p.Scratch(), p.Request.Authority)
	if !ok && len(p.Request.Authority) > 0 {
		p.Fail(exchange.BadRequest(http.StatusBadRequest, "the request's host is malformed"))
		return
	}
	if p.host = p.Keep(host); !p.from.covers(p.host) {
		p.Fail(exchange.BadRequest(http.StatusMisdirectedRequest, "the certificate of this connection does not cover the request's host"))
		return
	}
	ref, ok := s.config.Cache.Lookup(p.host)
	if !ok {
		p.Fail(notFound("no tenant has this host"))
		return
	}
	if first {
		p.from.handedFor = ref.Key
	}
	if !s.awaitTurn(p, ref.Key, 1) {
		return
	}
	place := s.placeOf(ref)
	displaced := s.review(p, ref.Key)
	ours := p.from.relayed || p.from.handedFor == ref.Key && !displaced || s.config.Shards.Has(place, s.config.Worker)
	if ours && !s.config.Shards.Bars(place, s.config.Worker) {
		s.choose(p, ref.Location)
	} else if !s.turnsAway(p, ref) {
		p.outcome.Relayed = true
		s.relay(p, place)
	}
}

// choose gives the request its revision, which is the live one unless that is divided.
func (s *Server) choose(p *passage, live store.Location) {
	if d, divided := s.revisions.divider.of(live); divided {
		s.divide(p, d)
	} else {
		s.hold(p, live, false)
	}
}

func (s *Server) hold(p *passage, l store.Location, paired bool) {
	slot, err := s.revisions.holdLive(l)
	if err != nil {
		s.noteDamage(err)
		p.Fail(unloadable(err))
		return
	}
	if slot.revision.signpost != nil {
		s.seeOff(p, slot)
		return
	}
	s.take(p, slot, paired)
}

// take gives the request a slot that is held for it. It is counted even if what the tenant uses fails it.
func (s *Server) take(p *passage, own *slot, paired bool) {
	s.revisions.use(own)
	p.assembly.own, p.tally = own, own.revision.tallyOf(paired)
	p.outcome.Tenant, p.outcome.Revision = own.revision.tenant, own.revision.number
	if err := s.assemble(&p.assembly); err != nil {
		s.noteDamage(err)
		p.Fail(unloadable(err))
		return
	}
	p.revision = p.assembly.whole()
}

func fetch(p *passage) {
	if p.standIn != nil {
		p.group = p.group.StandIn(p.standIn)
	}
	if p.tally != nil {
		p.trip.SetAlarm(p, p.outcome.Began.Add(p.queued))
	}
	p.trip.SetMeter(&p.turn)
	p.trip.Send(&p.Exchange, p.group)
	p.outcome.Origin = p.trip.Origin()
	if f := p.Failure; f != nil && f.Blame == exchange.BlameOrigin && p.revision == nil {
		// What failed was the relay. An origin's failure would have come back as a reply.
		f.Blame, f.Kind, f.Detail = exchange.BlameProxy, "proxy_internal_error", "the tenant's workers do not answer"
	}
}

func respond(p *passage) {
	p.endWait()
	if p.Failure == nil {
		if p.progress.reach(responding); p.Response.Body != nil {
			p.turn.Hold(bodyMemory(p.Response.Length))
		}
		stamp(p)
		err := p.Client.Respond(&p.Exchange)
		if broken, ok := errors.AsType[*exchange.BodyError](err); ok {
			p.replyBroke(broken.Err)
		} else if err != nil {
			p.Fail(exchange.ClientGone(err))
		}
	}
	p.provoked = p.isProvoked()
	p.finishTrip()
	if f := p.Failure; f != nil && f.Status != 0 && !p.Answered {
		explain(p)
	}
	p.finished = true
}

// conclude is where every exchange ends, even in a panic.
func (s *Server) conclude(p *passage) {
	if !p.finished {
		p.leaveMark() // the worker survives a request's panic
		p.Failure = &exchange.Failure{Blame: exchange.BlameProxy, Detail: "a phase panicked"}
		p.finishTrip()
	}
	p.endTurn()
	p.limited.release()
	s.config.Recorder.Record(&p.Exchange, &p.outcome)
	if p.Failure != nil {
		s.logFailure(p)
	}
	if p.assembly.own != nil {
		p.count()
		p.datasets.release()
		p.assembly.release()
	}
}

// logFailure warns of the proxy's own failures, once a second at most. Those of clients and origins are
// everyday events.
func (s *Server) logFailure(p *passage) {
	level := slog.LevelDebug
	if now := time.Now().Unix(); p.Failure.Blame == exchange.BlameProxy && s.complained.Swap(now) != now {
		level = slog.LevelWarn
	}
	if ctx := context.Background(); s.config.Log.Enabled(ctx, level) {
		s.config.Log.Log(ctx, level, "a request failed", "id", string(p.ID), "host", string(p.Request.Authority),
			"blame", p.Failure.Blame, "detail", p.Failure.Detail, "cause", p.Failure.Cause)
	}
}
