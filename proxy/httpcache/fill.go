package httpcache

import (
	"errors"
	"io"

	"lintel/proxy/exchange"
)

// receive makes the origin's body the source of the bytes in coming.
func (b *body) receive(source exchange.Body, coming span) {
	if coming.end == exchange.UnknownLength {
		coming.end = maxOffset
	} else if size := int(min(coming.end-coming.start, partSize)); cap(b.buffer) < size {
		b.charge(size)
		b.buffer = make([]byte, 0, size)
	}
	b.source, b.coming, b.buffer, b.first = source, coming, b.buffer[:0], b.unstored
	b.reading.Store(&source)
	if !b.claim.held() {
		b.claimComingPart()
	}
}

// claimComingPart has those who need the part wait for it, instead of asking for it too.
func (b *body) claimComingPart() {
	v := b.visit
	if b.keeps && v.object.has(resumable) && b.coming.start < b.coming.end {
		if claim, won := v.cache.Shelf.Claim(v.partKey(v.object.id, b.coming.start/partSize)); won {
			b.claim.take(claim)
		}
	}
}

// read takes a piece from the origin, and returns as much of it as is wanted, which may be nothing.
func (b *body) read() ([]byte, error) {
	piece, err := b.source.Next()
	if errors.Is(err, io.EOF) {
		err = b.end()
	} else if int64(len(piece)) > b.coming.end-b.coming.start {
		err = errWrongLength
	}
	if err != nil {
		if b.first && !b.unstored {
			b.visit.discard(b.visit.object.id)
		}
		return nil, err
	}
	start, size := b.coming.start, int64(len(piece))
	b.keep(piece)
	from := min(max(b.wanted.start-start, 0), size)
	return piece[from:min(max(b.wanted.end-start, from), size)], nil
}

func (b *body) end() error {
	o := &b.visit.object
	b.reading.Store(nil)
	b.trailer, b.source = b.source.Trailer(), nil
	switch {
	case o.length == exchange.UnknownLength:
		o.length, b.wanted.end, b.coming.end = b.coming.start, b.coming.start, b.coming.start
		if b.keeps && len(b.trailer) == 0 {
			b.finishPart()
		}
	case b.coming.start < b.coming.end:
		return errWrongLength
	case len(b.trailer) > 0:
		b.visit.discard(o.id) // trailers are not stored, and may be what vouches for the body
	}
	return nil
}

// keep stores a part before the client is given its last byte, so that its next request finds it.
func (b *body) keep(piece []byte) {
	unsized := b.visit.object.length == exchange.UnknownLength
	for b.keeps && len(piece) > 0 {
		if len(b.buffer) == partSize { // only now is it known that an unsized object has more than one
			b.finishPart()
			continue
		}
		n := min(len(piece), partSize-len(b.buffer))
		b.buffer, piece = append(b.buffer, piece[:n]...), piece[n:]
		b.charge(cap(b.buffer))
		if b.coming.start += int64(n); !unsized && (len(b.buffer) == partSize || b.coming.start == b.coming.end) {
			b.finishPart()
		}
	}
	b.coming.start += int64(len(piece))
}

func (b *body) finishPart() {
	v, o := b.visit, &b.visit.object
	if o.length != exchange.UnknownLength && !o.inParts() {
		o.body = b.buffer
	} else {
		finished := b.claim
		b.claim = lease{}
		b.claimComingPart()
		b.keeps = v.put(v.partKey(o.id, (b.coming.start-1)/partSize), nil, b.buffer) && (o.has(resumable) || b.coming.start <= maxWhole)
		finished.release()
	}
	if !b.keeps {
		b.claim.release()
		v.notePassing()
	} else if b.unstored && b.coming.start == o.length {
		b.publish()
	}
	b.buffer = b.buffer[:0]
}

// publish stores the object's own record. That of a resumable one need not wait for its parts.
func (b *body) publish() {
	b.unstored = false
	b.visit.store(&b.visit.object)
}
