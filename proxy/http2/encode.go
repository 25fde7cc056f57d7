package http2

import (
	"encoding/binary"
	"slices"
	"strconv"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
)

// Fields are written as literals, and never enter HPACK's dynamic table. That takes no allocation and
// no state, and on a connection that many clients share, the size of one's header cannot betray
// another's cookie.

// Entries of HPACK's static table (RFC 7541, appendix A), whose names are used.
const (
	indexAuthority     = 1
	indexMethod        = 2
	indexPath          = 4
	indexScheme        = 6
	indexStatus        = 8
	indexContentLength = 28
)

const (
	// emptyTable sets the size of the dynamic table to zero.
	emptyTable = 0x20
	// How many bits of its first byte an integer has.
	indexBits  = 4
	lengthBits = 7
	// flagsOffset is where a frame's header has its flags.
	flagsOffset = 4
)

func appendInteger(b []byte, bits, n int) []byte {
	limit := 1<<bits - 1
	if n < limit {
		return append(b, byte(n))
	}
	return binary.AppendUvarint(append(b, byte(limit)), uint64(n-limit))
}

func appendString[Text string | []byte](b []byte, s Text) []byte {
	return append(appendInteger(b, lengthBits, len(s)), s...)
}

func appendKnown[Text string | []byte](b []byte, index int, value Text) []byte {
	return appendString(appendInteger(b, indexBits, index), value)
}

func appendNumber(b []byte, index int, n int64) []byte {
	var room [20]byte
	return appendKnown(b, index, strconv.AppendInt(room[:0], n, 10))
}

// appendFields appends a header, and its length if it has one.
func appendFields(b []byte, header exchange.Header, length int64) []byte {
	for _, f := range header {
		b = appendString(append(b, 0), f.Name)
		name := b[len(b)-len(f.Name):]
		for i, c := range name {
			if 'A' <= c && c <= 'Z' {
				name[i] = c + 'a' - 'A'
			}
		}
		b = appendString(b, f.Value)
	}
	if length != exchange.UnknownLength {
		b = appendNumber(b, indexContentLength, length)
	}
	return b
}

func appendFrameHeader(b []byte, size int, kind h2.FrameType, flags h2.Flags, id uint32) []byte {
	b = append(b, byte(size>>16), byte(size>>8), byte(size), byte(kind), byte(flags))
	return binary.BigEndian.AppendUint32(b, id)
}

// beginBlock starts a header block in the outbox, for fields to be appended to.
func (c *session) beginBlock() (start int) {
	start = len(c.out)
	c.out = append(c.out, make([]byte, frameHeaderSize)...)
	if c.tableResized {
		c.out, c.tableResized = append(c.out, emptyTable), false
	}
	return start
}

// endBlock frames the block that began at start.
func (c *session) endBlock(start int, id uint32, last bool) {
	kind, flags := h2.FrameHeaders, h2.Flags(0)
	if last {
		flags = h2.FlagHeadersEndStream
	}
	for len(c.out)-start-frameHeaderSize > frameSize {
		appendFrameHeader(c.out[:start], frameSize, kind, flags, id)
		start += frameHeaderSize + frameSize
		c.out = slices.Insert(c.out, start, make([]byte, frameHeaderSize)...)
		kind, flags = h2.FrameContinuation, 0
	}
	appendFrameHeader(c.out[:start], len(c.out)-start-frameHeaderSize, kind, flags|h2.FlagHeadersEndHeaders, id)
}
