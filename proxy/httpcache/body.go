package httpcache

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"lintel/proxy/exchange"
	"lintel/proxy/httpcache/shelf"
)

const (
	partSize = 1 << 20
	// maxWhole bounds an object whose parts cannot be asked for one by one.
	maxWhole = 1 << 30
	// pieceSize is the most that is lent out of a stored part at once, since a writer may copy it.
	pieceSize = 256 << 10
)

var (
	errPartLost    = errors.New("a part of the stored answer is gone, and the origin no longer has that version")
	errNoPart      = errors.New("a part of the stored answer could not be fetched")
	errWrongLength = errors.New("the body does not have its stated length")
	errInterrupted = errors.New("the body was given up")
)

// body is some of the visit's object, from the shelf or from the origin, whichever has the next part.
// What the origin sends is stored as it passes. It implements exchange.Body.
type body struct {
	visit   *Visit
	wanted  span // and not yet given
	err     error
	trailer exchange.Header

	part    shelf.Record
	holding bool
	rest    []byte // of part, and wanted

	source exchange.Body // the origin's; nil once it has ended
	coming span          // what source has yet to send; to the end, if the object's length is unknown
	buffer []byte        // the part that is coming, so far
	claim  lease         // on that part

	keeps    bool // parts are being stored
	unstored bool // the object's own record is yet to be
	first    bool // source is the answer that the object was made from
	charged  int  // bytes of memory

	interrupted atomic.Bool
	reading     atomic.Pointer[exchange.Body]
}

func partAt(offset, length int64) span {
	start := offset - offset%partSize
	return span{start, min(start+partSize, length)}
}

// Next implements exchange.Body.
func (b *body) Next() ([]byte, error) {
	b.claim.resume()
	b.visit.claim.resume()
	for b.err == nil {
		var piece []byte
		switch {
		case b.interrupted.Load():
			b.err = errInterrupted
		case len(b.rest) > 0:
			n := min(len(b.rest), pieceSize)
			piece, b.rest = b.rest[:n], b.rest[n:]
		case b.needsSource():
			piece, b.err = b.read()
		case b.wanted.start >= b.wanted.end:
			b.err = io.EOF
		default:
			b.err = b.open()
		}
		if len(piece) > 0 {
			b.wanted.start += int64(len(piece))
			b.pause()
			return piece, nil
		}
	}
	b.close()
	return nil, b.err
}

// Ready implements exchange.Body.
func (b *body) Ready() bool {
	switch {
	case b.err != nil || len(b.rest) > 0:
		return true
	case b.needsSource():
		return b.coming.start >= b.wanted.start && b.wanted.start < b.wanted.end && b.source.Ready()
	}
	return b.wanted.start >= b.wanted.end
}

// Trailer implements exchange.Body.
func (b *body) Trailer() exchange.Header { return b.trailer }

// Interrupt implements exchange.Body.
func (b *body) Interrupt() {
	b.interrupted.Store(true)
	if source := b.reading.Load(); source != nil {
		(*source).Interrupt()
	}
}

func (b *body) pause() {
	b.claim.pause()
	b.visit.claim.pause()
}

func (b *body) close() {
	b.claim.release()
	b.visit.claim.release()
	b.letGo()
}

func (b *body) letGo() {
	if b.holding {
		b.part.Release()
	}
	b.holding, b.rest = false, nil
}

func (b *body) charge(memory int) {
	if memory > b.charged {
		b.visit.proxy.Spend(0, memory-b.charged)
		b.charged = memory
	}
}

// needsSource reports whether the origin has bytes that the client wants, or that would finish a part, or only its end to tell.
func (b *body) needsSource() bool {
	unfinished := b.keeps && b.coming.start < partAt(max(b.wanted.end-1, 0), b.visit.object.length).end
	return b.source != nil && (b.wanted.start < b.wanted.end || unfinished || b.coming.start == b.coming.end)
}

// prepare finds out what it can before the reply begins, while errPartLost can still be made good.
func (b *body) prepare() error {
	v, o := b.visit, &b.visit.object
	for part := b.wanted.start / partSize; !o.has(resumable) && part*partSize < b.wanted.end; part++ {
		if !v.cache.Shelf.Has(v.partKey(o.id, part)) {
			return errPartLost
		}
	}
	b.err = b.open()
	b.pause()
	return b.err
}

// open finds the part in which the next wanted byte is.
func (b *body) open() error {
	v, o := b.visit, &b.visit.object
	b.charge(partSize)
	v.proxy.Spend(readCost, 0)
	part := partAt(b.wanted.start, o.length)
	key := v.partKey(o.id, part.start/partSize)
	if b.load(key, part) {
		return nil
	}
	if !o.has(resumable) {
		v.discard(o.id)
		return errPartLost
	}
	if claim, won := v.cache.Shelf.Claim(key); won {
		b.claim.take(claim)
	} else {
		claim.Wait(nil, collapseWait) // the client may be watched by an earlier fetch, and cannot be twice
	}
	if b.load(key, part) {
		b.claim.release()
		return nil
	}
	return b.fetch(part)
}

func (b *body) load(key shelf.Key, part span) bool {
	b.letGo()
	if b.part, b.holding = b.visit.cache.Shelf.Get(key); !b.holding || int64(len(b.part.Bytes())) != part.end-part.start {
		return false
	}
	b.rest = b.part.Bytes()[b.wanted.start-part.start : min(b.wanted.end, part.end)-part.start]
	return true
}

// fetch asks the origin for a part of the very version that is stored. The client's reply is set aside meanwhile.
func (b *body) fetch(part span) error {
	v, x, o := b.visit, b.visit.x, &b.visit.object
	validator := o.etag
	if len(validator) == 0 {
		validator = o.modified
	}
	question := slices.Clone(x.Request.Header)
	question.DeleteFunc(isCondition)
	askForPart(&question, part.start)
	question.Add([]byte("If-Range"), validator)

	reply, r := x.Response, &x.Response
	defer func() { x.Response = reply }()
	x.Response = exchange.Response{}
	v.proxy.Drop()
	if v.ask(question); x.Failure != nil {
		return errNoPart
	}
	coming, length, _ := parseContentRange(valueOf(r.Header, "Content-Range"))
	expected := r.Status == http.StatusPartialContent && coming == part
	if r.Status == http.StatusOK {
		coming, length, expected = span{0, r.Length}, r.Length, true
	}
	described, shareable := v.describe(http.StatusOK, nil, r.Header)
	if !expected || length != o.length || r.Body == nil || !bytes.Equal(strongValidator(r.Header), validator) || !bytes.Equal(described.vary, o.vary) {
		v.discard(o.id)
		return errPartLost
	}
	b.keeps = b.keeps && shareable
	b.receive(r.Body, coming)
	return nil
}
