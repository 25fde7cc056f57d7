package http1

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"lintel/proxy/exchange"
)

const (
	// MaxHeadSize bounds a start line with its header, and a trailer.
	MaxHeadSize = 64 << 10
	// MaxFields bounds the lines of a header or a trailer.
	MaxFields = 512

	crlf = "\r\n"
)

// Violation is a message that breaks the protocol or a limit.
type Violation struct {
	Status int    // what a client that sent it is told
	Reason string // never quotes the message
}

func (v *Violation) Error() string { return v.Reason }

func malformed(reason string) error { return &Violation{http.StatusBadRequest, reason} }

// The classes that a byte may belong to.
const (
	inToken = 1 << iota
	inTarget
	inValue
)

var classes = func() (table [256]uint8) {
	for c := range table {
		if c > ' ' && c != 0x7f {
			table[c] = inTarget | inValue
		}
		if c > ' ' && c < 0x7f && bytes.IndexByte([]byte(`"(),/:;<=>?@[\]{}`), byte(c)) < 0 {
			table[c] |= inToken
		}
	}
	table[' '], table['\t'] = inValue, inValue
	return table
}()

func allIn(class uint8, b []byte) bool {
	for _, c := range b {
		class &= classes[c]
	}
	return class != 0
}

func isToken(b []byte) bool { return len(b) > 0 && allIn(inToken, b) }

// blockScanner finds the empty line that ends a head or a trailer, looking at each byte once however
// the bytes arrive.
type blockScanner struct{ scanned, lineStart int }

// scan returns the size of the block that b starts with, or 0 if it needs more.
func (s *blockScanner) scan(b []byte) (int, error) {
	b = b[:min(len(b), MaxHeadSize)]
	for {
		i := bytes.IndexByte(b[s.scanned:], '\n')
		if i < 0 {
			break
		}
		s.scanned += i + 1
		length := s.scanned - s.lineStart
		if length < len(crlf) || b[s.scanned-2] != '\r' {
			return 0, malformed("a line ends in a bare LF")
		}
		if length == len(crlf) {
			return s.scanned, nil
		}
		s.lineStart = s.scanned
	}
	s.scanned = len(b)
	switch {
	case len(b) < MaxHeadSize:
		return 0, nil
	case s.lineStart == 0:
		return 0, &Violation{http.StatusRequestURITooLong, "the first line is longer than 64 KiB"}
	default:
		return 0, &Violation{http.StatusRequestHeaderFieldsTooLarge, "the header is larger than 64 KiB"}
	}
}

// readHead returns a head whose first byte has come, and keeps it in place until dropHead.
// A total of more than zero limits the time for all of it.
func (w *wire) readHead(total time.Duration) ([]byte, error) {
	if !isToken(w.unread()[:1]) {
		return nil, malformed("the message is not HTTP")
	}
	var scanner blockScanner
	var began time.Time
	for {
		size, err := scanner.scan(w.unread())
		if err != nil {
			return nil, err
		}
		if size > 0 {
			w.head = w.in
			return w.take(size), nil
		}
		if total > 0 {
			if began.IsZero() {
				began = time.Now()
				w.holdHead(largeBuffer)
			}
			if w.readLimit = total - time.Since(began); w.readLimit <= 0 {
				return nil, os.ErrDeadlineExceeded
			}
		}
		if err := w.fill(); err != nil {
			return nil, unexpected(err)
		}
	}
}

// unexpected is for errors in the middle of a message, where EOF is no proper end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// cutLine splits the first line off a block that blockScanner has passed.
func cutLine(block []byte) (line, rest []byte) {
	i := bytes.IndexByte(block, '\n')
	return block[:i-1], block[i+1:]
}

// parseFields appends the lines of a block to header.
func parseFields(block []byte, header *exchange.Header) error {
	for count := 0; ; count++ {
		var line []byte
		if line, block = cutLine(block); len(line) == 0 {
			return nil
		}
		if count == MaxFields {
			return &Violation{http.StatusRequestHeaderFieldsTooLarge, "the header has more than 512 lines"}
		}
		colon := bytes.IndexByte(line, ':')
		if colon < 0 || !isToken(line[:colon]) {
			return malformed("a header line does not start with a name and a colon")
		}
		value := exchange.TrimSpace(line[colon+1:])
		if !isValue(value) {
			return malformed("a header value has a control character")
		}
		header.Add(line[:colon:colon], value[:len(value):len(value)])
	}
}

// parseVersion returns "1.0" or "1.1".
func parseVersion(b []byte) (string, error) {
	switch {
	case string(b) == "HTTP/1.1":
		return "1.1", nil
	case string(b) == "HTTP/1.0":
		return "1.0", nil
	case len(b) == len("HTTP/1.1") && bytes.HasPrefix(b, []byte("HTTP/")):
		return "", &Violation{http.StatusHTTPVersionNotSupported, "the version is neither HTTP/1.0 nor HTTP/1.1"}
	default:
		return "", malformed("the first line names no version of HTTP")
	}
}

// parseDecimal takes digits alone: no sign, no space, and too few to overflow.
func parseDecimal(b []byte) (n int64, ok bool) {
	const maxDigits = 18
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(b) > 0 && len(b) <= maxDigits
}

// isValue is allIn(inValue, b), eight bytes at a time while none is a control character.
func isValue(b []byte) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(b) >= 8; b = b[8:] {
		word := binary.LittleEndian.Uint64(b)
		// Subtracting borrows from a byte's high bit only where the byte is below a space, or is DEL.
		if ((word-' '*ones)|((word^(0x7f*ones))-ones))&^word&highBits != 0 {
			break
		}
	}
	return allIn(inValue, b)
}
