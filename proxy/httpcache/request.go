package httpcache

import (
	"bytes"
	"net/http"

	"lintel/proxy/exchange"
)

// maxOffset is past the end of any object, and can be multiplied by ten.
const maxOffset = 1 << 59

// request is what the cache needs to know of one.
type request struct {
	head        bool
	bypasses    bool // it is one that the cache leaves alone
	credentials bool
	conditional bool // it has If-None-Match or If-Modified-Since
	ifRange     []byte
	ranges      []byte
}

func requestOf(r *exchange.Request) request {
	q := request{head: string(r.Method) == http.MethodHead, bypasses: r.Body != nil || len(r.Upgrade) > 0}
	for _, f := range r.Header {
		switch {
		case isOneOf(f.Name, "Authorization", "Client-Cert"):
			q.credentials = true
		case isCondition(f):
			q.conditional = true
		case exchange.EqualFold(f.Name, "Range") && !q.head:
			q.ranges = f.Value
		case exchange.EqualFold(f.Name, "If-Range"):
			q.ifRange = f.Value
		case isOneOf(f.Name, "If-Match", "If-Unmodified-Since"), exchange.EqualFold(f.Name, "Accept") && isStream(f.Value):
			q.bypasses = true
		}
	}
	return q
}

func isCondition(f exchange.Field) bool { return isOneOf(f.Name, "If-None-Match", "If-Modified-Since") }

func isRange(f exchange.Field) bool { return isOneOf(f.Name, "Range", "If-Range") }

// hasAlready reports whether a request's conditions say that its client has the answer whose header is given.
func hasAlready(request, answer exchange.Header) bool {
	etag, asksByTag := bytes.TrimPrefix(valueOf(answer, "ETag"), []byte("W/")), false
	for _, f := range request {
		for list := f.Value; len(list) > 0 && exchange.EqualFold(f.Name, "If-None-Match"); {
			var tag []byte
			tag, list = cutQuotedItem(list)
			if asksByTag = true; string(tag) == "*" || len(etag) > 0 && bytes.Equal(bytes.TrimPrefix(tag, []byte("W/")), etag) {
				return true
			}
		}
	}
	if asksByTag {
		return false
	}
	text, has := answer.Get("Last-Modified")
	if !has {
		text = valueOf(answer, "Date")
	}
	since, asked := parseDate(valueOf(request, "If-Modified-Since"))
	modified, known := parseDate(text)
	return asked && known && !modified.After(since)
}

// span is the bytes from start up to, but not including, end.
type span struct{ start, end int64 }

// parseRange reads a Range that asks for one span. A negative start counts from the end.
func parseRange(value []byte) (s span, ok bool) {
	const unit = "bytes="
	if !hasPrefixFold(value, unit) {
		return s, false
	}
	from, to, dashed := bytes.Cut(exchange.TrimSpace(value[len(unit):]), []byte("-"))
	first, hasFirst := parseNumber(from, maxOffset)
	last, hasLast := parseNumber(to, maxOffset)
	switch {
	case len(from) == 0 && last == 0:
		return span{maxOffset, maxOffset}, hasLast
	case len(from) == 0:
		return span{-last, maxOffset}, true
	case len(to) == 0:
		return span{first, maxOffset}, hasFirst && dashed
	}
	return span{first, last + 1}, hasFirst && hasLast && first <= last
}

// within fits s to an object. The outcome starts at or after its end if the object has none of s.
func (s span) within(length int64) span {
	if s.start < 0 {
		s.start = max(length+s.start, 0)
	}
	return span{s.start, min(s.end, length)}
}

func parseContentRange(value []byte) (s span, length int64, ok bool) {
	value, inBytes := bytes.CutPrefix(value, []byte("bytes "))
	from, value, _ := bytes.Cut(value, []byte("-"))
	to, total, _ := bytes.Cut(value, []byte("/"))
	first, hasFirst := parseNumber(from, maxOffset)
	last, hasLast := parseNumber(to, maxOffset)
	length, hasLength := parseNumber(total, maxOffset)
	return span{first, last + 1}, length, inBytes && hasFirst && hasLast && hasLength && first <= last && last < length
}
