package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"lintel/cache/store"
	"lintel/proxy/exchange"
	"lintel/proxy/hostname"
	"lintel/proxy/origin"
)

// passage is an exchange, and what the phases have made of it so far.
type passage struct {
	exchange.Exchange
	from *caller

	slot     *slot         // held from admit to conclude
	revision *revision     // nil if this worker does not serve the request's tenant
	group    *origin.Group // where fetch sends it
	trip     origin.Trip
	page     exchange.BytesBody
	finished bool // respond has returned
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
	p.Reset()
	*p = passage{Exchange: p.Exchange}
	s.passages.Put(p)
}

// serve takes a request through every phase. Its protocol may have failed it already.
func (s *Server) serve(p *passage) {
	defer s.conclude(p)
	s.identify(p)
	if p.Failure == nil {
		s.admit(p)
	}
	s.answer(p)
}

// answer runs the phases that a revision governs, which are those that a rehearsal tries.
func (s *Server) answer(p *passage) {
	if p.revision != nil {
		s.announce(p)
	}
	if p.Failure == nil {
		fetch(p)
	}
	respond(p)
}

func (s *Server) admit(p *passage) {
	first := !p.from.started
	p.from.started = true

	var room [hostname.MaxLength]byte
	host, ok := hostname.Normalize(room[:0], p.Request.Authority)
	if !ok && len(p.Request.Authority) > 0 {
		p.Fail(exchange.BadRequest(http.StatusBadRequest, "the request's host is malformed"))
		return
	}
	ref, ok := s.config.Cache.Lookup(host)
	if !ok {
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusNotFound,
			Kind: "destination_not_found", Detail: "no tenant has this host",
		})
		return
	}
	if first {
		p.from.handedFor = ref.Key
	}
	if p.from.relayed || p.from.handedFor == ref.Key || s.config.Shards.Has(ref.Key, s.config.Worker) {
		s.hold(p, ref.Location)
	} else {
		s.relay(p, ref.Key)
	}
}

func (s *Server) hold(p *passage, l store.Location) {
	slot, err := s.revisions.holdLive(l)
	if err != nil {
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable,
			Kind: "proxy_configuration_error", Detail: "the tenant cannot be loaded", Cause: err,
		})
		return
	}
	p.slot, p.revision, p.group = slot, slot.revision, slot.revision.origins
}

func fetch(p *passage) {
	p.trip.Send(&p.Exchange, p.group)
	if f := p.Failure; f != nil && f.Blame == exchange.BlameOrigin && p.revision == nil {
		// What failed was the relay. An origin's failure would have come back as a reply.
		f.Blame, f.Kind, f.Detail = exchange.BlameProxy, "proxy_internal_error", "the tenant's workers do not answer"
	}
}

func respond(p *passage) {
	if p.Failure == nil {
		stamp(p)
		err := p.Client.Respond(&p.Exchange)
		if broken, ok := errors.AsType[*exchange.BodyError](err); ok {
			p.trip.ReplyBroke(broken.Err)
		} else if err != nil {
			p.Fail(exchange.ClientGone(err))
		}
	}
	p.trip.Finish()
	if f := p.Failure; f != nil && f.Status != 0 && !p.Answered {
		explain(p)
	}
	p.finished = true
}

// conclude is where every exchange ends, even in a panic.
func (s *Server) conclude(p *passage) {
	if !p.finished {
		p.Failure = &exchange.Failure{Blame: exchange.BlameProxy, Detail: "a phase panicked"}
		p.trip.Finish()
	}
	f := p.Failure
	if f != nil {
		s.logFailure(p)
	}
	if p.slot == nil {
		return
	}
	if f == nil || f.Blame != exchange.BlameClient {
		s.tallies.count(p.revision.tally, f != nil || p.Response.Status >= http.StatusInternalServerError)
	}
	p.slot.release()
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
