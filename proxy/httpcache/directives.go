package httpcache

import (
	"bytes"
	"net/http"
	"time"

	"lintel/proxy/exchange"
)

const (
	// unstated is the lifetime of an answer that gives none.
	unstated time.Duration = -1
	// maxSeconds is what any greater number of seconds is taken for (RFC 9111, 1.2.2).
	maxSeconds = 1 << 31
)

// directives is what one of the Cache-Control fields says.
type directives struct {
	understood bool // at least one of them

	noStore, noCache, private, public bool
	mustRevalidate, proxyRevalidate   bool
	mustUnderstand                    bool

	maxAge, sharedMaxAge       time.Duration
	whileRevalidating, ifError time.Duration
}

// directivesOf reads every line of a field. A private or no-cache that names fields holds for the whole answer.
func directivesOf(h exchange.Header, field string) directives {
	d := directives{maxAge: unstated, sharedMaxAge: unstated, whileRevalidating: unstated, ifError: unstated}
	for _, f := range h {
		if !exchange.EqualFold(f.Name, field) {
			continue
		}
		for list := f.Value; len(list) > 0; {
			var item []byte
			// In Surrogate-Control, what follows a semicolon names the one cache that is meant.
			if item, list = cutQuotedItem(list); field != surrogateControl || bytes.IndexByte(item, ';') < 0 {
				d.add(item)
			}
		}
	}
	return d
}

func (d *directives) add(item []byte) {
	name, value, _ := bytes.Cut(item, []byte("="))
	switch name = exchange.TrimSpace(name); {
	case exchange.EqualFold(name, "no-store"):
		d.noStore = true
	case exchange.EqualFold(name, "no-cache"):
		d.noCache = true
	case exchange.EqualFold(name, "private"):
		d.private = true
	case exchange.EqualFold(name, "public"):
		d.public = true
	case exchange.EqualFold(name, "must-revalidate"):
		d.mustRevalidate = true
	case exchange.EqualFold(name, "proxy-revalidate"):
		d.proxyRevalidate = true
	case exchange.EqualFold(name, "must-understand"):
		d.mustUnderstand = true
	case exchange.EqualFold(name, "max-age"):
		shorten(&d.maxAge, value)
	case exchange.EqualFold(name, "s-maxage"):
		shorten(&d.sharedMaxAge, value)
	case exchange.EqualFold(name, "stale-while-revalidate"):
		shorten(&d.whileRevalidating, value)
	case exchange.EqualFold(name, "stale-if-error"):
		shorten(&d.ifError, value)
	default:
		return
	}
	d.understood = true
}

// shorten takes the least of a repeated directive's values, and 0 for one that is malformed.
func shorten(d *time.Duration, value []byte) {
	if n := len(value); n > 2 && value[0] == '"' && value[n-1] == '"' {
		value = value[1 : n-1]
	}
	if said, _ := parseSeconds(value); *d == unstated || said < *d {
		*d = said
	}
}

func parseSeconds(b []byte) (time.Duration, bool) {
	n, ok := parseNumber(b, maxSeconds)
	return time.Duration(n) * time.Second, ok
}

// parseNumber reads digits, and gives most for any greater number.
func parseNumber(b []byte, most int64) (n int64, ok bool) {
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = min(n*10+int64(c-'0'), most)
	}
	return n, len(b) > 0
}

// cutQuotedItem is exchange.CutItem for a list whose items may hold commas between quotes.
func cutQuotedItem(list []byte) (item, rest []byte) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return exchange.TrimSpace(list[:i]), list[i+1:]
		}
	}
	if quoted { // a stray quote must not hide a "private"
		return exchange.CutItem(list)
	}
	return exchange.TrimSpace(list), nil
}

func parseDate(b []byte) (time.Time, bool) {
	if len(b) == 0 {
		return time.Time{}, false
	}
	t, err := http.ParseTime(string(b))
	return t, err == nil
}

func valueOf(h exchange.Header, name string) []byte {
	value, _ := h.Get(name)
	return value
}

func isOneOf(name []byte, names ...string) bool {
	for _, other := range names {
		if exchange.EqualFold(name, other) {
			return true
		}
	}
	return false
}

func hasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && exchange.EqualFold(b[:len(prefix)], prefix)
}
