package http1

import (
	"errors"
	"io"
	"strconv"

	"lintel/proxy/exchange"
)

// gatherLimit is the size past which a message is written without looking for more of it.
const gatherLimit = 32 << 10

var errWrongLength = errors.New("the body does not have its stated length")

// Outgoing is a message on its way out: its head, as much of its body as was at hand, and the source
// of the rest. Until it is streamed, it can be offered to one connection after another.
type Outgoing struct {
	buffers *Buffers
	out     *buffer
	body    exchange.Body // nil once it has ended
	chunked bool
	owed    int64 // of a stated length, or exchange.UnknownLength

	held, sent int64 // bytes of the body that are in out, and that have been written
}

// SetRequest makes o hold r. Any error is an *exchange.BodyError.
func (o *Outgoing) SetRequest(r *exchange.Request, buffers *Buffers) error {
	*o = Outgoing{buffers: buffers, body: r.Body, chunked: r.Length == exchange.UnknownLength, owed: r.Length}
	o.out = buffers.emptyOutput()
	o.out.bytes = appendRequestHead(o.out.bytes, r)
	return o.gather()
}

// Whole reports whether the entire message is in hand, so that it can be sent more than once.
func (o *Outgoing) Whole() bool { return o.body == nil }

// Release gives back o's buffer. It may be called again.
func (o *Outgoing) Release() {
	o.out.giveBack()
	o.out = nil
}

// gather adds as much of the body as there is without waiting.
func (o *Outgoing) gather() error {
	for o.body != nil && len(o.out.bytes) < gatherLimit && o.body.Ready() {
		piece, err := o.next()
		if err != nil {
			return err
		}
		o.add(piece)
	}
	return nil
}

// next waits for a piece of the body. At its end it returns none, and adds the end of the message.
func (o *Outgoing) next() ([]byte, error) {
	piece, err := o.body.Next()
	ended := errors.Is(err, io.EOF)
	if o.owed != exchange.UnknownLength {
		if o.owed -= int64(len(piece)); o.owed < 0 || ended && o.owed > 0 {
			return nil, &exchange.BodyError{Err: errWrongLength}
		}
	}
	switch {
	case ended:
		if o.chunked {
			out := o.buffer()
			out.bytes = append(appendFields(append(out.bytes, "0\r\n"...), o.body.Trailer()), crlf...)
		}
		o.body = nil
	case err != nil:
		return nil, &exchange.BodyError{Err: err}
	}
	return piece, nil
}

func (o *Outgoing) buffer() *buffer {
	if o.out == nil {
		o.out = o.buffers.emptyOutput()
	}
	return o.out
}

func (o *Outgoing) add(piece []byte) {
	if len(piece) == 0 {
		return
	}
	o.held += int64(len(piece))
	out := o.buffer()
	if !o.chunked {
		out.bytes = append(out.bytes, piece...)
		return
	}
	out.bytes = append(strconv.AppendInt(out.bytes, int64(len(piece)), 16), crlf...)
	out.bytes = append(append(out.bytes, piece...), crlf...)
}

// flush writes what o holds, and gives its buffer back so as to wait without one.
func (o *Outgoing) flush(w *wire) error {
	if o.out == nil {
		return nil
	}
	defer o.Release()
	return o.write(w, o.out.bytes)
}

func (o *Outgoing) write(w *wire, p []byte) error {
	err := w.Write(p)
	if err == nil {
		o.sent, o.held = o.sent+o.held, 0
	}
	return err
}

// stream writes the message to its end. It never waits for more while it holds something unsent.
func (o *Outgoing) stream(w *wire) error {
	defer o.Release()
	maySplice := !o.chunked
	for {
		if err := o.flush(w); err != nil || o.body == nil {
			return err
		}
		if source, ok := o.body.(*body); ok && maySplice && source.err == nil && len(source.wire.unread()) == 0 {
			maySplice = false
			if done, err := splice(w, source, &o.sent); done {
				return err
			}
		}
		if err := o.forward(w); err != nil {
			return err
		}
	}
}

// forward waits for the next piece, and either writes it or leaves it framed for flush.
func (o *Outgoing) forward(w *wire) error {
	piece, err := o.next()
	if len(piece) == 0 {
		return err
	}
	if !o.chunked {
		o.held = int64(len(piece))
		return o.write(w, piece)
	}
	o.add(piece)
	return o.gather()
}

func appendFields(b []byte, header exchange.Header) []byte {
	for i := range header {
		b = append(append(b, header[i].Name...), ": "...)
		b = append(append(b, header[i].Value...), crlf...)
	}
	return b
}

func appendUpgrade(b, protocols []byte) []byte {
	if len(protocols) == 0 {
		return b
	}
	return append(append(append(b, "Connection: Upgrade\r\nUpgrade: "...), protocols...), crlf...)
}

func appendFraming(b []byte, length int64, chunked bool) []byte {
	switch {
	case chunked:
		return append(b, "Transfer-Encoding: chunked\r\n"...)
	case length != exchange.UnknownLength:
		return append(strconv.AppendInt(append(b, "Content-Length: "...), length, 10), crlf...)
	}
	return b
}
