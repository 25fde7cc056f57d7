package origin

import (
	"errors"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// usualSilence is a group's default timeout. A longer one holds for the client too.
const usualSilence = time.Minute

// upload sends a request's body while the trip reads the reply, since an origin may answer before it
// has read everything, or as it reads.
type upload struct {
	began time.Time
	done  chan struct{}
	// Set before done is closed.
	err   error
	ended time.Time
}

func (t *Trip) startUpload(send func() error) {
	if client, ok := t.x.Client.(exchange.Patient); ok && t.group.silence > usualSilence {
		client.Allow(t.group.silence)
	}
	u := &upload{began: time.Now(), done: make(chan struct{})}
	t.upload = u
	go func() {
		defer close(u.done)
		u.err = send()
		u.ended = time.Now()
		// An origin that stops reading may still have answered, so only the client's fault ends the trip.
		if broken, ok := errors.AsType[*exchange.BodyError](u.err); ok {
			t.Abort(http1.RequestFailure(broken.Err))
		}
	}()
}

func (u *upload) running() bool {
	if u == nil {
		return false
	}
	select {
	case <-u.done:
		return false
	default:
		return true
	}
}

func (u *upload) took() time.Duration {
	switch {
	case u == nil:
		return 0
	case u.running():
		return time.Since(u.began)
	}
	return u.ended.Sub(u.began)
}

// stopUpload reports whether the origin was sent the whole request.
func (t *Trip) stopUpload() bool {
	if t.upload == nil {
		return true
	}
	if t.upload.running() {
		if body := t.request.Body; body != nil {
			body.Interrupt()
		}
		t.link.carrier().InterruptStream()
		<-t.upload.done
	}
	return t.upload.err == nil
}
