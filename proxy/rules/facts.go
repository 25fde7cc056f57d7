package rules

import (
	"bytes"
	"crypto/tls"
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"lintel/cache/tenant/expr"
	"lintel/cache/tenant/urlpath"
	"lintel/proxy/exchange"
)

const (
	// maxSteps bounds the work of one request, in bytes compared or instructions of an expression run on a byte.
	maxSteps = 1 << 25
	// stepCost is what a step takes at worst. Few expressions run more than a small part of their instructions.
	stepCost = 16 * time.Nanosecond
	// maxText bounds the text that is made for one request.
	maxText = 512 << 10
	// Storage that grew past these is not kept for the next request.
	maxKeptText, maxKeptItems = 8 << 10, 128
)

// Client is what is known of a request beyond its exchange.
type Client struct {
	// Host is normalised, and Target has had its dot segments resolved.
	Host, Target []byte
	Socket       netip.Addr
	Port         int
	TLSVersion   uint16 // 0 without TLS
	Body         Peeker
	Datasets     Datasets // nil puts the client in no country and on no list
}

// Peeker shows the start of a request's body without using it up.
type Peeker interface {
	// Peek may wait for the client. If the body breaks off, it fails the exchange.
	Peek() []byte
}

// Facts are a request as it came, whatever is done to it afterwards, and later its response.
type Facts struct {
	x      *exchange.Exchange
	client Client

	header, response exchange.Header
	status           int
	rawPath, query   []byte
	// These are worked out when they are first asked for.
	path, body []byte
	peeked     bool
	device     []byte

	captures []capture
	text     []byte // only ever appended to, until Reset
	passing  []byte // for values that are dropped once they have been compared
	steps    int
}

// capture is what a group of a regular expression matched.
type capture struct {
	name  string
	value []byte
	kind  kind
}

// Begin notes the request. f must be new, or have been Reset.
func (f *Facts) Begin(x *exchange.Exchange, client Client) {
	f.x, f.client = x, client
	f.rawPath, f.query, _ = bytes.Cut(client.Target, []byte("?"))
	f.header = append(f.header, x.Request.Header...)
}

// noteResponse adds the response, as it is now.
func (f *Facts) noteResponse() {
	f.status, f.response = f.x.Response.Status, append(f.response[:0], f.x.Response.Header...)
}

// Reset lets go of the request.
func (f *Facts) Reset() {
	*f = Facts{
		header: emptied(f.header), response: emptied(f.response), captures: emptied(f.captures),
		text: emptiedText(f.text), passing: emptiedText(f.passing),
	}
}

func emptied[T any](items []T) []T {
	if cap(items) > maxKeptItems {
		return nil
	}
	clear(items)
	return items[:0]
}

func emptiedText(b []byte) []byte {
	if cap(b) > maxKeptText {
		return nil
	}
	return b[:0]
}

// WorstCost is the most CPU time that the request's conditions can have used.
func (f *Facts) WorstCost() time.Duration { return time.Duration(min(f.steps, maxSteps)) * stepCost }

// Memory is how many bytes of text have been made, if they are more than any request may have.
func (f *Facts) Memory() int { return max(len(f.text)-maxKeptText, 0) }

// spend reports whether the request can afford so many more steps. If not, it is failed: to skip a rule
// instead would let a long request pass one that blocks.
func (f *Facts) spend(steps int) bool {
	if f.steps += steps; f.steps > maxSteps || len(f.text) > maxText {
		f.refuse("the request is too long for the tenant's rules")
		return false
	}
	return true
}

func (f *Facts) refuse(detail string) {
	if f.x.Failure == nil {
		f.x.Fail(exchange.BadRequest(http.StatusBadRequest, detail))
	}
}

// since returns the text that has been made from start on.
func (f *Facts) since(start int) []byte { return f.text[start:len(f.text):len(f.text)] }

// selector says which of a request's values are meant.
type selector struct {
	field expr.Field
	name  string
	index int
}

// some reports whether visit accepts any of the values that s selects. A value is valid only during its visit.
func (f *Facts) some(s *selector, visit func([]byte) bool) bool {
	start := len(f.passing)
	var found bool
	switch s.field {
	case expr.Header:
		found = f.someHeader(s.name, visit)
	case expr.ResponseHeader:
		found = f.someField(f.response, s.name, visit) || f.someLength(s.name, f.x.Response.Length, visit)
	case expr.Cookie:
		found = f.someField(f.header, "Cookie", func(line []byte) bool { return f.someCookie(line, s.name, visit) })
	case expr.QueryArg:
		found = f.someArgument(f.query, s.name, visit)
	case expr.FormArg:
		found = f.someArgument(f.form(), s.name, visit)
	default:
		value := f.single(s)
		found = len(value) > 0 && visit(value)
	}
	f.passing = f.passing[:start]
	return found
}

// single returns a field of which there is one at most, or nothing.
func (f *Facts) single(s *selector) []byte {
	switch s.field {
	case expr.Method:
		return f.x.Request.Method
	case expr.Scheme:
		return f.pass(append(f.passing, f.x.Scheme()...))
	case expr.Host:
		return f.client.Host
	case expr.Path:
		return f.normalPath()
	case expr.FileName:
		return after(f.normalPath(), '/')
	case expr.FileExtension:
		return after(after(f.normalPath(), '/'), '.')
	case expr.Segment:
		return segment(f.normalPath(), s.index)
	case expr.Query:
		return f.query
	case expr.Body:
		return f.peek()
	case expr.ClientIP:
		return f.pass(f.x.Peer.AppendTo(f.passing))
	case expr.SocketIP:
		return f.pass(f.client.Socket.AppendTo(f.passing))
	case expr.Port:
		return f.number(int64(f.client.Port))
	case expr.HTTPVersion:
		return f.pass(append(f.passing, f.x.Request.Version...))
	case expr.TLSVersion:
		if f.client.TLSVersion >= tls.VersionTLS10 {
			return f.pass(append(f.passing, '1', '.', '0'+byte(f.client.TLSVersion-tls.VersionTLS10)))
		}
	case expr.Device:
		return f.deviceClass()
	case expr.Country:
		return f.country(s.name)
	case expr.Listed:
		return f.listed(s.name)
	case expr.Status:
		return f.number(int64(f.status))
	case expr.RequestID:
		return f.x.ID
	}
	return nil
}

// pass takes f.passing with a value appended, and returns the value.
func (f *Facts) pass(grown []byte) []byte {
	value := grown[len(f.passing):len(grown):len(grown)]
	f.passing = grown
	return value
}

func (f *Facts) number(n int64) []byte { return f.pass(strconv.AppendInt(f.passing, n, 10)) }

// normalPath has one spelling for all the paths that most origins take for the same.
func (f *Facts) normalPath() []byte {
	if f.path == nil {
		start := len(f.text)
		f.text = urlpath.Normalize(f.text, f.rawPath, math.MaxInt)
		end := start
		for _, c := range f.text[start:] {
			if c != '/' || end == start || f.text[end-1] != '/' {
				f.text[end] = c
				end++
			}
		}
		f.text = f.text[:end]
		f.path = f.since(start)
	}
	return f.path
}

// after returns what follows the last separator, or nothing.
func after(b []byte, separator byte) []byte {
	if i := bytes.LastIndexByte(b, separator); i >= 0 {
		return b[i+1:]
	}
	return nil
}

func segment(path []byte, index int) (found []byte) {
	for ; index >= 0; index-- {
		if len(path) == 0 {
			return nil
		}
		found, path, _ = bytes.Cut(path, []byte("/"))
	}
	return found
}

func (f *Facts) peek() []byte {
	if !f.peeked && f.x.Request.Body != nil {
		f.body = f.client.Body.Peek()
	}
	f.peeked = true
	return f.body
}
