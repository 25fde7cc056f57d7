package exchange

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// AheadTime bounds the whole wait for the start of a body, which a limit on silence alone would not.
const AheadTime = time.Minute

// Ahead is a request's body whose start is read before it is handed on. It implements Body.
type Ahead struct {
	source Body
	size   int
	// excess is the rest of the source's last piece, so the source is left alone until it has been handed on.
	start, excess []byte
	err           error // how the source ended, if it did meanwhile
}

// ReadAhead puts an Ahead in the place of the request's body, and takes as much of size as has come.
func (x *Exchange) ReadAhead(size int) *Ahead {
	a := &Ahead{source: x.Request.Body, size: size}
	x.Request.Body = a
	for !a.Done() && a.source.Ready() {
		a.take()
	}
	return a
}

// Done reports whether a has all that it will get.
func (a *Ahead) Done() bool { return a.err != nil || len(a.start) == a.size }

// Await waits until a is done, so that no way of cutting a body into pieces changes its start. It asks
// a client that expects to be asked, and fails x if that client has gone.
func (a *Ahead) Await(x *Exchange) {
	if r := &x.Request; r.ExpectsContinue && !a.Done() {
		r.ExpectsContinue = false
		r.Header.Delete("Expect")
		if a.err = x.Client.Inform(&Response{Status: http.StatusContinue}); a.err != nil {
			x.Fail(ClientGone(a.err))
		}
	}
	timeout := time.AfterFunc(AheadTime, a.source.Interrupt)
	for !a.Done() {
		a.take()
	}
	if !timeout.Stop() {
		a.err = os.ErrDeadlineExceeded
	}
}

func (a *Ahead) take() {
	var piece []byte
	piece, a.err = a.source.Next()
	n := min(len(piece), a.size-len(a.start))
	a.start, a.excess = append(a.start, piece[:n]...), piece[n:]
}

// Start returns what has been read, and why the body broke off, if it did.
func (a *Ahead) Start() ([]byte, error) {
	if errors.Is(a.err, io.EOF) {
		return a.start, nil
	}
	return a.start, a.err
}

// Next implements Body.
func (a *Ahead) Next() (piece []byte, err error) {
	switch {
	case len(a.start) > 0:
		piece, a.start = a.start, nil
	case len(a.excess) > 0:
		piece, a.excess = a.excess, nil
	case a.err != nil:
		err = a.err
	default:
		piece, err = a.source.Next()
	}
	return piece, err
}

// Ready implements Body.
func (a *Ahead) Ready() bool {
	return len(a.start) > 0 || len(a.excess) > 0 || a.err != nil || a.source.Ready()
}

// Trailer implements Body.
func (a *Ahead) Trailer() Header { return a.source.Trailer() }

// Interrupt implements Body.
func (a *Ahead) Interrupt() {
	if a.err == nil {
		a.source.Interrupt()
	}
}
