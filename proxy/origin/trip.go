package origin

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

const (
	// patience is how long an origin is silent before the client is watched. Faster requests never pay
	// for watching.
	patience = 100 * time.Millisecond
	// continueWait is how long an origin has to answer Expect before the client is told to go on.
	continueWait = time.Second
	// maxInterim bounds the 1xx replies to one request.
	maxInterim = 256
)

// Trip is the passage of one exchange to an origin and back. The zero value is ready, and Finish
// leaves it ready again.
type Trip struct {
	x       *exchange.Exchange
	group   *Group
	request http1.Outgoing
	upload  *upload // nil if the request went in one write

	owesContinue bool // the client is waiting for a 100
	interim      int
	stopWatching func()

	// The client's watcher and the upload may abort the trip from their goroutines.
	mu         sync.Mutex
	conn       *conn // written under mu
	cancelDial context.CancelFunc
	aborted    *exchange.Failure
}

// Send sends x's request to one of g's endpoints, and passes interim replies on to the client. It
// returns with the head of the final reply in x.Response, or with x failed. Finish must follow.
func (t *Trip) Send(x *exchange.Exchange, g *Group) {
	t.x, t.group, t.owesContinue = x, g, x.Request.ExpectsContinue
	if err := t.request.SetRequest(&x.Request, g.endpoints[0].pool.buffers); err != nil {
		x.Fail(http1.RequestFailure(err))
		return
	}
	var failure *exchange.Failure
	var began time.Time
	order := g.choose()
	for e := order.next(); e != nil; e = order.next() {
		var reached bool
		if reached, failure = t.try(e); reached {
			break
		}
		if began.IsZero() {
			began = time.Now()
		} else if time.Since(began) > g.silence {
			break
		}
	}
	t.owesContinue = false
	if t.upload == nil {
		t.request.Release()
	}
	if failure != nil {
		t.fail(failure)
	}
}

// try asks one endpoint. Unless it was reached, the request may go to another.
func (t *Trip) try(e *Endpoint) (reached bool, failure *exchange.Failure) {
	for c := e.takeIdle(); c != nil; c = e.takeIdle() {
		err := t.ask(c, true)
		if err == nil {
			return true, nil
		}
		stale := errors.Is(err, http1.ErrStale)
		if !stale && !t.mayRepeat(err) {
			return true, replyFailure(err)
		}
		t.use(nil)
		c.Finish()
		c.Abort()
		if !stale {
			break // Once more, on a new connection: a request that kills connections must not get them all.
		}
	}
	c, err := t.dial(e)
	if err != nil {
		return false, dialFailure(err)
	}
	if err := t.ask(c, false); err != nil {
		return true, replyFailure(err)
	}
	return true, nil
}

// mayRepeat reports whether err may be the origin closing an idle connection just as it was reused,
// and no harm is done if it was not.
func (t *Trip) mayRepeat(err error) bool {
	if !errors.Is(err, http1.ErrNoReply) || t.upload != nil || t.interim > 0 {
		return false
	}
	switch string(t.x.Request.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// ask sends the request on c, and reads up to the head of the final reply.
func (t *Trip) ask(c *conn, wasIdle bool) error {
	if !t.use(c) {
		return context.Canceled
	}
	c.Begin(t, min(patience, t.group.silence), t.group.silence)
	if !t.request.Whole() {
		if wasIdle && !c.Quiet() {
			return http1.ErrStale
		}
		t.startUpload()
		return t.readReply()
	}
	err := c.Ask(&t.request, wasIdle)
	if errors.Is(err, http1.ErrStale) || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	// After any other failed write there is either an early reply to read, or the same failure.
	return t.readReply()
}

func (t *Trip) readReply() error {
	for r := &t.x.Response; ; t.interim++ {
		if err := t.conn.ReadResponse(&t.x.Request, r); err != nil {
			return err
		}
		if r.Status >= http.StatusOK || r.Status == http.StatusSwitchingProtocols {
			return nil
		}
		if t.interim == maxInterim {
			return &http1.Violation{Reason: "there are too many interim replies"}
		}
		t.inform(r)
	}
}

func (t *Trip) inform(r *exchange.Response) {
	if r.Status == http.StatusContinue {
		if !t.owesContinue {
			return
		}
		t.owesContinue = false
	}
	if err := t.x.Client.Inform(r); err != nil {
		t.abort(exchange.ClientGone(err))
	}
}

// Silent implements http1.Waiter.
func (t *Trip) Silent(waited time.Duration) (time.Duration, error) {
	if t.upload.running() {
		if t.owesContinue && waited >= continueWait {
			t.inform(&exchange.Response{Status: http.StatusContinue})
		}
		// The upload has limits of its own on both sides, and notices a client that leaves.
		return min(max(patience, waited/4), time.Second), nil
	}
	if t.upload != nil && t.upload.err == nil {
		waited = min(waited, time.Since(t.upload.ended))
	}
	if waited >= t.group.silence {
		return 0, os.ErrDeadlineExceeded
	}
	t.watchClient()
	return t.group.silence - waited, nil
}

func (t *Trip) watchClient() {
	if t.stopWatching == nil {
		t.stopWatching = t.x.Client.Watch(func() { t.abort(exchange.ClientGone(nil)) })
	}
}

// use makes c the connection that abort closes, and reports false if it is too late for that.
func (t *Trip) use(c *conn) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conn = c
	return t.aborted == nil
}

// abort ends whatever the trip is waiting for. Any goroutine may call it.
func (t *Trip) abort(why *exchange.Failure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.aborted != nil {
		return
	}
	t.aborted = why
	if t.cancelDial != nil {
		t.cancelDial()
	}
	if t.conn != nil {
		t.conn.Abort()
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
	if t.stopWatching != nil {
		t.stopWatching()
	}
	sent := t.stopUpload()
	t.request.Release()

	r := &t.x.Response
	status, length, tunnel := r.Status, r.Length, r.Tunnel
	r.Reset()
	r.Status, r.Length = status, length
	if c := t.conn; c != nil {
		reusable := c.Finish() && sent
		switch {
		case t.aborted != nil || t.x.Failure != nil:
			c.Abort()
		case tunnel != nil:
			r.Tunnel = tunnel
		case !reusable || !c.drained() || !c.endpoint.keepIdle(c):
			c.Abort()
		}
	}
	*t = Trip{}
}
