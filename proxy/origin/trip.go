package origin

import (
	"context"
	"sync"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
	"lintel/proxy/http2"
)

// patience is how long an origin is silent before the client is watched. Faster requests never pay
// for watching.
const patience = 100 * time.Millisecond

// Trip is the passage of one exchange to an origin and back. The zero value is ready, and Finish
// leaves it ready again.
type Trip struct {
	x         *exchange.Exchange
	group     *Group
	choice    choice
	member    *member // the origin that was tried last
	preferred *member

	request   exchange.Request // x's, with that origin's Host, and the body through replay
	replay    *replay          // nil if there is no body, or it is known to be too big
	bodyTaken bool             // an attempt has read from the body
	outgoing  http1.Outgoing
	upload    *upload // nil if the request went in one write

	repeated     bool // and Repeats is yet to hear of it
	owesContinue bool // the client is waiting for a 100
	interim      int
	stopWatching func()
	clock        clock
	meter        http2.Meter // may be nil

	// The client's watcher and the upload may abort the trip from their goroutines.
	mu         sync.Mutex
	link       link // written under mu
	cancelDial context.CancelFunc
	aborted    *exchange.Failure
}

// Send sends x's request to one of g's origins, and passes interim replies on to the client. It
// returns with the head of the final reply in x.Response, or with x failed. Finish must follow.
func (t *Trip) Send(x *exchange.Exchange, g *Group) {
	t.x, t.group, t.request, t.owesContinue = x, g, x.Request, x.Request.ExpectsContinue
	if body := x.Request.Body; body != nil && x.Request.Length <= maxReplay {
		var err error
		if t.replay, err = g.pool.replays.keep(body); err != nil {
			x.Fail(http1.RequestFailure(err))
			return
		}
		t.request.Body = t.replay
	}
	g.prober.wake(&x.Request)
	t.choice = choice{group: g, out: g.disabled, pinned: g.affinity.pinned(x.Request.Header), repeatable: t.idempotent() && t.whole()}
	t.choice.preferred = t.preferred
	failure := t.tryOrigins()
	t.reportRepeat(failure)
	t.owesContinue, t.clock.alarm = false, nil
	if failure != nil {
		t.fail(failure)
		return
	}
	if t.preferred == nil {
		g.affinity.pin(x, t.member, t.choice.pinned)
	}
}

// SetMeter may come before Send. m is told of what is buffered of a reply in HTTP/2.
func (t *Trip) SetMeter(m http2.Meter) { t.meter = m }

// Origin returns the URL of the origin that was tried last, if any. It is valid until Finish.
func (t *Trip) Origin() string {
	if t.member == nil {
		return ""
	}
	return t.member.url
}

// whole reports whether all of the request is in hand, and nothing more will be read from the client.
func (t *Trip) whole() bool {
	return t.request.Body == nil || t.replay != nil && t.replay.ended.Load()
}

func (t *Trip) watchClient() {
	if t.stopWatching == nil {
		t.stopWatching = t.x.Client.Watch(func() { t.Abort(exchange.ClientGone(nil)) })
	}
}

func (t *Trip) unwatchClient() {
	if t.stopWatching != nil {
		t.stopWatching()
		t.stopWatching = nil
	}
}

// use makes l the link that Abort closes, and reports false if it is too late for that.
func (t *Trip) use(l link) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.link = l
	return t.aborted == nil
}

func (t *Trip) isAborted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.aborted != nil
}

// Abort ends whatever the trip is waiting for. Any goroutine may call it, but not during Finish.
func (t *Trip) Abort(why *exchange.Failure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.aborted != nil {
		return
	}
	t.aborted = why
	if t.cancelDial != nil {
		t.cancelDial()
	}
	if !t.link.none() {
		t.link.carrier().Abort()
	}
}

// fail fails the exchange with f, unless f is only what an abort looked like from inside.
func (t *Trip) fail(f *exchange.Failure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.aborted != nil {
		f = t.aborted
	}
	t.x.Fail(f)
}

// ReplyBroke fails the exchange because reading the reply's body gave err.
func (t *Trip) ReplyBroke(err error) { t.fail(replyFailure(err)) }

// Finish ends the trip, if there was one, and keeps its connection for another if it can. Of the
// origin's reply only the Status, the Length and a Tunnel remain; the Tunnel is then the caller's.
func (t *Trip) Finish() {
	if t.x == nil {
		return
	}
	t.unwatchClient()
	sent := t.stopUpload()
	t.outgoing.Release()

	r := &t.x.Response
	status, length, tunnel := r.Status, r.Length, r.Tunnel
	r.Reset()
	r.Status, r.Length = status, length
	if c := t.link.conn; c != nil {
		reusable := c.Finish() && sent
		switch {
		case t.aborted != nil || t.x.Failure != nil:
			c.Abort()
		case tunnel != nil:
			r.Tunnel = tunnel
		case !reusable || !c.drained() || !c.endpoint.keepIdle(c):
			c.Abort()
		}
	} else {
		t.link.discard()
	}
	t.group.pool.replays.giveBack(t.replay)
	*t = Trip{}
}
