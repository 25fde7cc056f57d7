package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

const (
	// peekSize is how much of a body conditions see.
	peekSize = 16 << 10
	// peekTime bounds the whole wait for that much, which a limit on silence alone would not.
	peekTime = time.Minute
)

// peekedBody is a request's body whose start has been read ahead. It implements exchange.Body.
type peekedBody struct {
	source exchange.Body
	// excess is the rest of the source's last piece, so the source is left alone until it has been handed on.
	start, excess []byte
	err           error // how the source ended, if it did during the peek
}

// Peek implements rules.Peeker. It waits for peekSize bytes or the end, so that no way of cutting
// a body into pieces changes what a condition sees.
func (p *passage) Peek() []byte {
	r := &p.Request
	b := &peekedBody{source: r.Body}
	r.Body = b
	p.turn.Hold(peekSize)
	if b.fill(false); b.wantsMore() {
		p.awaitBody(b)
	}
	if b.err != nil && !errors.Is(b.err, io.EOF) {
		p.Fail(http1.RequestFailure(b.err))
	}
	return b.start
}

func (p *passage) awaitBody(b *peekedBody) {
	if r := &p.Request; r.ExpectsContinue {
		r.ExpectsContinue = false
		r.Header.Delete("Expect")
		if err := p.Client.Inform(&exchange.Response{Status: http.StatusContinue}); err != nil {
			p.Fail(exchange.ClientGone(err))
			return
		}
	}
	p.leaveMark() // a slow client is no hang
	began := time.Now()
	timeout := time.AfterFunc(peekTime, b.source.Interrupt)
	if b.fill(true); !timeout.Stop() {
		b.err = os.ErrDeadlineExceeded
	}
	p.queued += time.Since(began) // nor a slow origin
	p.mark = p.revision.enter()
}

func (b *peekedBody) wantsMore() bool { return b.err == nil && len(b.start) < peekSize }

func (b *peekedBody) fill(wait bool) {
	for b.wantsMore() && (wait || b.source.Ready()) {
		var piece []byte
		piece, b.err = b.source.Next()
		n := min(len(piece), peekSize-len(b.start))
		b.start, b.excess = append(b.start, piece[:n]...), piece[n:]
	}
}

func (b *peekedBody) Next() (piece []byte, err error) {
	switch {
	case len(b.start) > 0:
		piece, b.start = b.start, nil
	case len(b.excess) > 0:
		piece, b.excess = b.excess, nil
	case b.err != nil:
		err = b.err
	default:
		piece, err = b.source.Next()
	}
	return piece, err
}

func (b *peekedBody) Ready() bool {
	return len(b.start) > 0 || len(b.excess) > 0 || b.err != nil || b.source.Ready()
}

func (b *peekedBody) Trailer() exchange.Header { return b.source.Trailer() }

func (b *peekedBody) Interrupt() {
	if b.err == nil {
		b.source.Interrupt()
	}
}
