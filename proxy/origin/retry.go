package origin

import (
	"errors"
	"net/http"
	"os"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
	"lintel/proxy/http1"
	"lintel/proxy/http2"
)

const (
	// A group may repeat repeatBurst requests at once, and after that one for each repeatCost requests.
	repeatBurst = 20
	repeatCost  = 5
	// maxRefusals bounds how often one origin may hand a request back unprocessed.
	maxRefusals = 3
	// rewindWait is how long an upload has to let go of the body before it can be sent again.
	rewindWait = time.Second
)

// Repeats has a say in whether a tenant's unanswered requests are sent again, and hears how those ended.
// Failover, and a request that could not be sent, are not its concern.
type Repeats interface {
	Allow(tenant string) bool
	Report(tenant string, failure *exchange.Failure)
}

// progress is how far a request that failed had got.
type progress uint8

const (
	unsent     progress = iota // the origin cannot have acted on it
	unanswered                 // it may have, but has not begun to reply
	answered
)

// tryOrigins asks one origin after another, for as long as that is safe and worth while.
func (t *Trip) tryOrigins() *exchange.Failure {
	g := t.group
	if t.member = t.choice.next(); t.member == nil {
		return noOrigin()
	}
	g.earn()
	var firstFailed time.Time
	for repeated := false; ; {
		failed, hopeless := t.member, t.choice.lastResort
		got, failure := t.try()
		switch {
		case failure == nil:
			g.noteReply(t.member)
			return nil
		case got == answered || t.isAborted():
			return failure
		// Or any client could have an origin marked down, by asking it for a gRPC that it never had.
		case !errors.Is(failure.Cause, errNoHTTP2) || failed.endpoint.protocol != fb.ProtocolAuto:
			g.noteFailure(failed, failure)
		}
		now := time.Now()
		if firstFailed.IsZero() {
			firstFailed = now
		}
		if !t.choice.more() || now.Sub(firstFailed) > g.silence || got == unanswered && (repeated || g.borrowed || !t.idempotent()) {
			return failure
		}
		next := t.choice.next()
		if got == unanswered {
			repeated = true
			// From an origin that is down to one that is up is failover, which ends by itself.
			failover := !t.choice.lastResort && failed.state(now).Down
			if t.choice.lastResort && !hopeless || !failover && !t.mayRepeat() {
				return failure
			}
		}
		if !t.rewind() {
			return failure
		}
		t.member = next
	}
}

// try asks one origin, on as many connections as it takes to find one that is alive.
func (t *Trip) try() (progress, *exchange.Failure) {
	e := t.member.endpoint
	protocol := e.protocolFor(&t.request)
	if t.request.Authority = t.x.Request.Authority; len(t.member.host) > 0 {
		t.request.Authority = t.member.host
	}
	e.host.refresh()
	for refusals, mayReuse := 0, true; ; {
		var l link
		var err error
		if mayReuse {
			l = e.reuse(protocol)
		}
		reused := !l.none()
		if !reused {
			if l, err = t.dial(protocol); err != nil {
				return unsent, dialFailure(err)
			}
		}
		if err = t.ask(l, reused); err == nil {
			return answered, nil
		}
		got, again := t.progress(err), false
		switch {
		case errors.Is(err, http1.ErrStale):
			again = true
		case got == unsent:
			refusals++
			again = refusals < maxRefusals
		case got == unanswered && reused && errors.Is(err, http1.ErrNoReply):
			// The origin may have closed an idle connection just as it was reused. Once more, on a new
			// one: a request that kills connections must not get them all.
			again, mayReuse = t.idempotent(), false
		}
		if !again || !t.rewind() {
			return got, replyFailure(err)
		}
	}
}

func (t *Trip) progress(err error) progress {
	switch {
	case errors.Is(err, http1.ErrStale), errors.Is(err, http2.ErrUnprocessed):
		return unsent
	case t.interim == 0 && (errors.Is(err, http1.ErrNoReply) || errors.Is(err, os.ErrDeadlineExceeded)):
		return unanswered
	}
	return answered
}

func (t *Trip) idempotent() bool {
	switch string(t.request.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// rewind undoes an attempt, and reports whether the whole request can be sent again.
func (t *Trip) rewind() bool {
	if t.bodyTaken && t.replay == nil {
		return false
	}
	if t.upload.running() {
		t.link.carrier().InterruptStream()
		select {
		case <-t.upload.done:
		case <-time.After(rewindWait):
			return false
		}
	}
	t.unwatchClient()
	t.outgoing.Release()
	spent := t.link
	t.clock.client, t.upload = t.ClientTime(), nil
	alive := t.use(link{})
	spent.discard()
	return alive && (t.replay == nil || t.replay.rewind())
}

func (t *Trip) mayRepeat() bool {
	g, judge := t.group, t.group.pool.config.Repeats
	if judge != nil && !judge.Allow(g.tenant) || !g.spend() {
		return false
	}
	t.repeated = judge != nil
	return true
}

func (t *Trip) reportRepeat(failure *exchange.Failure) {
	if t.repeated && !t.isAborted() {
		t.group.pool.config.Repeats.Report(t.group.tenant, failure)
	}
	t.repeated = false
}

// earn adds a request's share to the budget for repeats. While that is full it writes nothing.
func (g *Group) earn() {
	if g.spent.Load() > 0 {
		g.spent.Add(-1)
	}
}

func (g *Group) spend() bool {
	if g.spent.Add(repeatCost) > repeatBurst*repeatCost {
		g.spent.Add(-repeatCost)
		return false
	}
	return true
}
