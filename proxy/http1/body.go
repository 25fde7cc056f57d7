package http1

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync/atomic"

	"lintel/proxy/exchange"
)

const (
	// maxChunkLine bounds a chunk's size with its extensions, which are dropped.
	maxChunkLine   = 1024
	maxChunkDigits = 16
)

type framing uint8

const (
	byLength framing = iota
	byChunks
	byClose
)

// chunkPart is what a chunked body has next, once the data of the current chunk is read.
type chunkPart uint8

const (
	chunkSize chunkPart = iota
	chunkEnd
	chunkTrailer
)

// body reads the current message's body off a wire. It implements exchange.Body.
type body struct {
	wire    *wire
	framing framing
	left    int64 // of the body, or of the current chunk
	part    chunkPart
	scanner blockScanner
	trailer exchange.Header
	err     error
	// ended is set as the last byte is read, so before a peer can have answered that byte.
	ended atomic.Bool
}

func (b *body) open(w *wire, f framing, length int64) {
	*b = body{wire: w, framing: f}
	if f == byLength {
		b.left = length
		b.consumed(0)
	}
}

func (b *body) consumed(n int64) {
	if b.framing == byClose {
		return
	}
	if b.left -= n; b.left == 0 && b.framing == byLength {
		b.end()
	}
}

func (b *body) end() {
	b.err = io.EOF
	b.ended.Store(true)
}

func (b *body) Next() ([]byte, error) {
	for !b.Ready() {
		if err := b.wire.fill(); b.framing == byClose && errors.Is(err, io.EOF) {
			b.end()
		} else if err != nil {
			b.err = unexpected(err)
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	n := int64(len(b.wire.unread()))
	if b.framing != byClose {
		n = min(n, b.left)
	}
	piece := b.wire.take(int(n))
	b.consumed(n)
	return piece, nil
}

func (b *body) Ready() bool {
	for b.err == nil && b.framing == byChunks && b.left == 0 {
		n, err := b.parseChunkPart(b.wire.unread())
		if err != nil {
			b.err = err
			break
		}
		if n == 0 {
			return false
		}
		b.wire.take(n)
		if b.part == chunkTrailer && b.trailer != nil {
			b.end()
		}
	}
	return b.err != nil || len(b.wire.unread()) > 0
}

func (b *body) Trailer() exchange.Header { return b.trailer }

func (b *body) Interrupt() { b.wire.reads.interrupt() }

// parseChunkPart returns how many bytes of framing it has understood, or 0 if it needs more.
func (b *body) parseChunkPart(unread []byte) (int, error) {
	switch b.part {
	case chunkSize:
		return b.parseChunkSize(unread)
	case chunkEnd:
		if len(unread) < len(crlf) {
			return 0, nil
		}
		if string(unread[:len(crlf)]) != crlf {
			return 0, malformed("a chunk is longer than its size")
		}
		b.part = chunkSize
		return len(crlf), nil
	default:
		return b.parseTrailer(unread)
	}
}

func (b *body) parseChunkSize(unread []byte) (int, error) {
	end := bytes.IndexByte(unread[:min(len(unread), maxChunkLine)], '\n')
	if end < 0 {
		if len(unread) >= maxChunkLine {
			return 0, malformed("a chunk's size line is too long")
		}
		return 0, nil
	}
	line, ok := bytes.CutSuffix(unread[:end], []byte("\r"))
	digits, extensions, _ := bytes.Cut(bytes.TrimRight(line, " \t"), []byte(";"))
	if !ok || len(digits) > maxChunkDigits || !allIn(inValue, extensions) {
		return 0, malformed("a chunk's size line is malformed")
	}
	size, err := strconv.ParseUint(string(digits), 16, 63)
	if err != nil {
		return 0, malformed("a chunk's size is not a hexadecimal number")
	}
	b.left, b.part = int64(size), chunkEnd
	if size == 0 {
		b.part = chunkTrailer
	}
	return end + 1, nil
}

// parseTrailer leaves b.trailer other than nil once it has all of it.
func (b *body) parseTrailer(unread []byte) (int, error) {
	size, err := b.scanner.scan(unread)
	if size == 0 {
		return 0, err
	}
	b.trailer = exchange.Header{}
	if size > len(crlf) {
		// A copy, because the read buffer moves on while the exchange still wants the trailer.
		err = parseFields(bytes.Clone(unread[:size]), &b.trailer)
		b.trailer.DeleteFunc(func(f exchange.Field) bool { return classify(f.Name) != endToEnd })
	}
	return size, err
}
