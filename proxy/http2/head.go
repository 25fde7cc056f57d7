package http2

import (
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

const (
	// lineOverhead makes a field count for as much as its line would in HTTP/1.1.
	lineOverhead = len(": \r\n")
	// maxKeptFields is the longest list whose storage a connection keeps for the next.
	maxKeptFields = 64
)

// The pseudo-header fields.
const (
	pseudoMethod = iota
	pseudoScheme
	pseudoAuthority
	pseudoPath
	pseudoStatus
	pseudoCount
)

var pseudoNames = [pseudoCount]string{":method", ":scheme", ":authority", ":path", ":status"}

// head is a decoded header block. It owns its bytes.
type head struct {
	pseudo [pseudoCount][]byte // nil where absent
	host   []byte
	length int64
	header exchange.Header // end-to-end fields, and TE

	last      bool   // it ends the peer's side of the stream
	tooLarge  bool   // all else is then empty
	malformed string // why, if it is
	text      []byte
}

// fieldList is the block that is being decoded.
type fieldList struct {
	fields []hpack.HeaderField
	size   int
	lines  int // in HTTP/1.1, where cookies share one
}

func (l *fieldList) tooLarge() bool { return l.size > http1.MaxHeadSize || l.lines > http1.MaxFields }

func (c *session) collect(f hpack.HeaderField) {
	l := &c.fields
	if l.size += len(f.Name) + len(f.Value) + lineOverhead; f.Name != "cookie" && !f.IsPseudo() {
		l.lines++
	}
	if l.tooLarge() {
		c.decoder.SetEmitEnabled(false)
		return
	}
	l.fields = append(l.fields, f)
}

func (c *session) decode(block []byte) (*head, error) {
	c.decoder.SetEmitEnabled(true)
	if _, err := c.decoder.Write(block); err != nil || c.decoder.Close() != nil {
		return nil, errCompression
	}
	l := &c.fields
	h := &head{length: exchange.UnknownLength, tooLarge: l.tooLarge()}
	if !h.tooLarge {
		h.text, h.header = make([]byte, 0, l.size), make(exchange.Header, 0, l.lines+1)
		h.malformed = h.parse(l.fields)
	}
	if clear(l.fields); cap(l.fields) > maxKeptFields {
		l.fields = nil
	}
	*l = fieldList{fields: l.fields[:0]}
	return h, nil
}

// keep copies s into the head's text. The result is never nil.
func (h *head) keep(s string) []byte {
	start := len(h.text)
	h.text = append(h.text, s...)
	return h.text[start:len(h.text):len(h.text)]
}

// parse returns what is wrong with the fields, if anything. What it lets pass is safe to write as
// lines of HTTP/1.1, but for the pseudo-header fields.
func (h *head) parse(fields []hpack.HeaderField) string {
	for ; len(fields) > 0 && fields[0].IsPseudo(); fields = fields[1:] {
		if !h.addPseudo(fields[0]) {
			return "a pseudo-header field is unknown or repeated"
		}
	}
	joined := false
	for i, f := range fields {
		if !httpguts.ValidHeaderFieldName(f.Name) || strings.ToLower(f.Name) != f.Name {
			return "a field's name is not a token in lower case"
		}
		if !httpguts.ValidHeaderFieldValue(f.Value) {
			return "a header value has a control character"
		}
		if f.Name != "cookie" {
			if fault := h.add(f.Name, strings.Trim(f.Value, " \t")); fault != "" {
				return fault
			}
		} else if !joined {
			h.joinCookies(fields[i:])
			joined = true
		}
	}
	return ""
}

func (h *head) addPseudo(f hpack.HeaderField) bool {
	for i, name := range pseudoNames {
		if f.Name == name && h.pseudo[i] == nil {
			h.pseudo[i] = h.keep(f.Value)
			return true
		}
	}
	return false
}

func (h *head) add(name, value string) (fault string) {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return "a field belongs to a connection of HTTP/1.1"
	case "proxy-authorization", "proxy-authenticate", "http2-settings":
	case "host":
		if h.host != nil {
			return "there is more than one Host"
		}
		h.host = h.keep(value)
	case "content-length":
		length, err := strconv.ParseUint(value, 10, 63)
		if err != nil || h.length != exchange.UnknownLength && h.length != int64(length) {
			return "Content-Length is not one number"
		}
		h.length = int64(length)
	case "te":
		if !strings.EqualFold(value, "trailers") {
			return "TE is not trailers alone"
		}
		h.header.Add(h.keep(name), h.keep("trailers"))
	default:
		h.header.Add(h.keep(name), h.keep(value))
	}
	return ""
}

// joinCookies makes one field of the crumbs that HTTP/2 splits a cookie into.
func (h *head) joinCookies(fields []hpack.HeaderField) {
	name := h.keep("cookie")
	start := len(h.text)
	for _, f := range fields {
		if f.Name != "cookie" || f.Value == "" {
			continue
		}
		if len(h.text) > start {
			h.keep("; ")
		}
		h.keep(f.Value)
	}
	h.header.Add(name, exchange.TrimSpace(h.text[start:len(h.text):len(h.text)]))
}

// pseudoFields counts those that are present.
func (h *head) pseudoFields() (n int) {
	for _, value := range h.pseudo {
		if value != nil {
			n++
		}
	}
	return n
}

// announcesTrailer reports whether the message says that it has one. Its length is then not passed on,
// since HTTP/1.1 can carry either but not both.
func (h *head) announcesTrailer() bool {
	_, ok := h.header.Get("Trailer")
	return ok
}
