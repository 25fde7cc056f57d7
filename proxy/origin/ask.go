package origin

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
	"lintel/proxy/http2"
)

const (
	// continueWait is how long an origin has to answer Expect before the client is told to go on.
	continueWait = time.Second
	// maxInterim bounds the 1xx replies to one request.
	maxInterim = 256
)

// ask sends the request on l, and reads up to the head of the final reply.
func (t *Trip) ask(l link, reused bool) error {
	if !t.use(l) {
		return context.Canceled
	}
	l.carrier().Begin(t, min(patience, t.group.silence), t.group.silence)
	var err error
	if l.conn != nil {
		err = t.sendHTTP1(l.conn, reused)
	} else {
		err = t.sendHTTP2(l.stream)
	}
	if err != nil {
		return err
	}
	return t.readReply()
}

func (t *Trip) sendHTTP2(s *http2.OriginStream) error {
	scheme := "http"
	if t.member.endpoint.tls != nil {
		scheme = "https"
	}
	if err := s.Ask(&t.request, scheme, t.request.Authority); err != nil {
		return err
	}
	s.Meter(t.meter)
	if body := t.request.Body; body != nil {
		t.bodyTaken = true
		t.startUpload(func() error { return s.Stream(body) })
	}
	return nil
}

func (t *Trip) sendHTTP1(c *conn, wasIdle bool) error {
	// Checked before any more of the body is read, while another connection can still have all of it.
	if wasIdle && !t.whole() && !c.Quiet() {
		return http1.ErrStale
	}
	t.bodyTaken = t.request.Body != nil
	if err := t.outgoing.SetRequest(&t.request, t.group.pool.config.Buffers); err != nil {
		t.Abort(http1.RequestFailure(err))
		return err
	}
	if !t.outgoing.Whole() {
		if wasIdle && t.whole() && !c.Quiet() {
			return http1.ErrStale
		}
		t.startUpload(func() error { return c.Stream(&t.outgoing) })
		return nil
	}
	err := c.Ask(&t.outgoing, wasIdle)
	t.outgoing.Release()
	if errors.Is(err, http1.ErrStale) || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	// After any other failed write there is either an early reply to read, or the same failure.
	return nil
}

func (t *Trip) readReply() error {
	for r := &t.x.Response; ; t.interim++ {
		if err := t.link.carrier().ReadResponse(&t.request, r); err != nil {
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
	began := time.Now()
	if err := t.x.Client.Inform(r); err != nil {
		t.Abort(exchange.ClientGone(err))
	}
	if !t.upload.running() {
		t.clock.client += time.Since(began)
	}
}

// Silent implements http1.Waiter.
func (t *Trip) Silent(waited time.Duration) (time.Duration, error) {
	if t.upload.running() {
		if t.owesContinue && waited >= continueWait {
			t.inform(&exchange.Response{Status: http.StatusContinue})
		}
		if t.multiplexed() {
			t.watchClient()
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
	return t.checkAlarm(t.group.silence - waited), nil
}

// multiplexed reports whether the client can be watched while its body is being read.
func (t *Trip) multiplexed() bool { return t.x.Request.Version == http2.Version }
