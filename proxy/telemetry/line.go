package telemetry

import (
	"bytes"
	"strconv"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// These bound a text as it is written, with its escapes. What is cut off ends in an ellipsis.
	maxTargetSize = 8 << 10
	maxTextSize   = 1 << 10
	ellipsis      = "…"
	// MaxLineSize bounds a line of the access log.
	MaxLineSize = maxTargetSize + 16*maxTextSize + maxScreeningSize

	hexDigits = "0123456789abcdef"
)

type text interface{ string | []byte }

// appendLine appends a request's line of the access log, which is MaxLineSize at most. It is written
// by hand because no JSON encoder or slog handler takes byte slices as text without allocating.
func appendLine(b []byte, e *ending) []byte {
	x, o := e.x, e.o
	_, host := cutCredentials(o.Host)
	agent, _ := x.Request.Header.Get("User-Agent")
	referer, _ := x.Request.Header.Get("Referer")
	var address [64]byte

	b = appendTime(append(b, `{"time":"`...), o.Began)
	b = appendText(append(b, `","id":`...), x.ID)
	b = appendText(append(b, `,"client":`...), x.Peer.AppendTo(address[:0]))
	b = appendText(append(b, `,"method":`...), x.Request.Method)
	b = appendText(append(b, `,"scheme":`...), x.Scheme())
	b = appendText(append(b, `,"host":`...), host)
	b = appendURL(append(b, `,"target":`...), o.Target, maxTargetSize)
	b = appendText(append(b, `,"protocol":`...), Protocols[protocolIndex(x.Request.Version)])
	b = strconv.AppendInt(append(b, `,"status":`...), int64(e.status), 10)
	b = strconv.AppendInt(append(b, `,"bytes":`...), x.Sent, 10)
	b = strconv.AppendInt(append(b, `,"duration_ms":`...), e.took.Milliseconds(), 10)
	b = appendThousandths(b, int(e.took.Microseconds()%1000))
	b = appendText(append(b, `,"tenant":`...), o.Tenant)
	b = strconv.AppendUint(append(b, `,"revision":`...), o.Revision, 10)
	b = appendText(append(b, `,"route":`...), o.Route)
	b = appendText(append(b, `,"origin":`...), o.Origin)
	if o.Cache != Uncached {
		b = appendText(append(b, `,"cache":`...), o.Cache.String())
	}
	b = appendText(append(b, `,"user_agent":`...), agent)
	b = appendURL(append(b, `,"referer":`...), referer, maxTextSize)
	if o.WAF != nil {
		b = appendScreening(b, o.WAF)
	}
	if e.blame != "" {
		b = appendText(append(b, `,"error":`...), e.kind())
		b = appendText(append(b, `,"blame":`...), string(e.blame))
		b = appendText(append(b, `,"detail":`...), e.detail())
	}
	return append(b, "}\n"...)
}

// appendTime writes milliseconds at a fixed width, so that lines sort as text. Package time has a
// fast path for RFC3339, but none for that layout.
func appendTime(b []byte, t time.Time) []byte {
	b = t.UTC().AppendFormat(b, time.RFC3339)
	return append(appendThousandths(b[:len(b)-len("Z")], t.Nanosecond()/1e6), 'Z')
}

func appendThousandths(b []byte, n int) []byte {
	return append(b, '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
}

func appendText[T text](b []byte, s T) []byte {
	return append(appendEscaped(append(b, '"'), s, maxTextSize), '"')
}

func appendURL(b, url []byte, limit int) []byte {
	scheme, rest := cutCredentials(url)
	b = appendEscaped(append(b, '"'), scheme, maxTextSize)
	return append(appendEscaped(b, rest, limit), '"')
}

// cutCredentials returns what comes before and after the "user:password@" of a URL or an authority.
func cutCredentials(url []byte) (scheme, rest []byte) {
	if len(url) == 0 || url[0] == '/' {
		return nil, url
	}
	start := 0
	if slash := bytes.IndexByte(url, '/'); slash > 0 && bytes.HasPrefix(url[slash-1:], []byte("://")) {
		start = slash + len("//")
	}
	authority := url[start:]
	if end := bytes.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	if at := bytes.LastIndexByte(authority, '@'); at >= 0 {
		return url[:start], url[start+at+1:]
	}
	return nil, url
}

// appendEscaped writes the inside of a JSON string. It escapes all that does not print, so that a
// terminal is as safe as a parser, and spells a byte that is not UTF-8 as the text \xNN.
func appendEscaped[T text](b []byte, s T, limit int) []byte {
	end := len(b) + limit
	for len(s) > 0 {
		plain, room := 0, min(len(s), end-len(b))
		if room <= 0 {
			return append(b, ellipsis...)
		}
		for plain < room && isPlain(s[plain]) {
			plain++
		}
		if plain > 0 {
			b, s = append(b, s[:plain]...), s[plain:]
			continue
		}
		r, size := utf8.DecodeRuneInString(string(s[:min(len(s), utf8.UTFMax)]))
		switch {
		case r == '"', r == '\\':
			b = append(b, '\\', byte(r))
		case r == utf8.RuneError && size == 1:
			b = append(b, '\\', '\\', 'x', hexDigits[s[0]>>4], hexDigits[s[0]&0xf])
		case unicode.IsPrint(r):
			b = append(b, s[:size]...)
		default:
			var units [2]uint16
			for _, u := range utf16.AppendRune(units[:0], r) {
				b = append(b, '\\', 'u', hexDigits[u>>12], hexDigits[u>>8&0xf], hexDigits[u>>4&0xf], hexDigits[u&0xf])
			}
		}
		s = s[size:]
	}
	return b
}

func isPlain(c byte) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }
