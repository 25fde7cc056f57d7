package compress

import (
	"bytes"
	"iter"
	"net/http"
	"slices"

	"lintel/proxy/exchange"
)

// minLength is the least stated length that is worth a coding's own bytes.
const minLength = 256

// otherTypes compress well, and are neither text/*, +json nor +xml.
var otherTypes = [...]string{
	"application/json", "application/javascript", "application/x-javascript", "application/ecmascript", "application/xml",
	"application/x-ndjson", "application/yaml", "application/toml", "application/rtf", "application/wasm",
	"application/vnd.apple.mpegurl", "application/x-mpegurl", "application/vnd.ms-fontobject", "font/ttf", "font/otf",
	"image/bmp", "image/x-icon", "image/vnd.microsoft.icon",
}

// exceptions are prefixes. RPCs frame and compress their own messages, and an event stream would keep an
// encoder for hours, to save little.
var exceptions = [...]string{"application/grpc", "application/connect+", "text/event-stream"}

// digests are prefixes of the fields that vouch for a body's bytes.
var digests = [...]string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5", "X-Goog-Hash", "X-Amz-Checksum-"}

// suits reports whether the representation that a reply is about would be compressed, for a client that wished it.
func suits(r *exchange.Response) bool {
	mediaType, typed := r.Header.Get("Content-Type")
	switch r.Status {
	case http.StatusSwitchingProtocols, http.StatusNoContent, http.StatusResetContent:
		return false
	case http.StatusNotModified: // it need not say what it stands for, and some state a length of 0
		return (!typed || compressible(mediaType)) && (r.Length <= 0 || r.Length >= minLength) && alterable(r.Header)
	case http.StatusPartialContent: // its length and digest are a part's
		return compressible(mediaType) || hasPrefix(mediaType, "multipart/byteranges")
	}
	return (r.Length == exchange.UnknownLength || r.Length >= minLength) && compressible(mediaType) && alterable(r.Header)
}

func compressible(mediaType []byte) bool {
	mediaType, _, _ = bytes.Cut(mediaType, []byte(";"))
	mediaType = exchange.TrimSpace(mediaType)
	if hasAnyPrefix(mediaType, exceptions[:]) {
		return false
	}
	suffix := mediaType[max(bytes.LastIndexByte(mediaType, '+'), 0):]
	return hasPrefix(mediaType, "text/") || exchange.EqualFold(suffix, "+json") || exchange.EqualFold(suffix, "+xml") ||
		slices.ContainsFunc(otherTypes[:], func(t string) bool { return exchange.EqualFold(mediaType, t) })
}

// alterable reports whether a header would still be true, and obeyed, after its body was compressed.
func alterable(h exchange.Header) bool {
	for _, f := range h {
		encoded := exchange.EqualFold(f.Name, "Content-Encoding") && !exchange.EqualFold(f.Value, Identity.String())
		if encoded || isDigest(f) || exchange.EqualFold(f.Name, "Content-Range") {
			return false
		}
	}
	for name := range items(h, "Trailer") {
		if hasAnyPrefix(name, digests[:]) {
			return false
		}
	}
	return !forbidsTransform(h)
}

func isDigest(f exchange.Field) bool { return hasAnyPrefix(f.Name, digests[:]) }

func forbidsTransform(h exchange.Header) bool {
	for directive := range items(h, "Cache-Control") {
		if exchange.EqualFold(directive, "no-transform") {
			return true
		}
	}
	return false
}

func vary(x *exchange.Exchange) {
	for name := range items(x.Response.Header, "Vary") {
		if string(name) == "*" || exchange.EqualFold(name, "Accept-Encoding") {
			return
		}
	}
	// On the same line, since some caches read only one.
	for i, f := range x.Response.Header {
		if exchange.EqualFold(f.Name, "Vary") && len(f.Value) > 0 {
			x.Response.Header[i].Value = x.Keep(append(append(x.Scratch(), f.Value...), ", Accept-Encoding"...))
			return
		}
	}
	x.Response.Header.Add(x.Text("Vary"), x.Text("Accept-Encoding"))
}

// holdsPlain reports whether a 304 is about a copy that the client was sent uncompressed, as its strong tag shows.
func (w Wish) holdsPlain(reply exchange.Header) bool {
	tag, _ := reply.Get("ETag")
	at := bytes.Index(w.held, tag)
	return len(tag) > 0 && at >= 0 && !bytes.HasSuffix(w.held[:at], []byte("W/"))
}

// weaken takes back what a head says of the body's exact bytes.
func weaken(x *exchange.Exchange) {
	r := &x.Response
	for i, f := range r.Header {
		if exchange.EqualFold(f.Name, "ETag") && !bytes.HasPrefix(f.Value, []byte("W/")) {
			r.Header[i].Value = x.Keep(append(append(x.Scratch(), "W/"...), f.Value...))
		}
	}
	r.Header.Delete("Accept-Ranges")
	r.Length = exchange.UnknownLength
}

func label(x *exchange.Exchange, c Coding) {
	weaken(x)
	x.Response.Header.Delete("Content-Encoding")
	x.Response.Header.Add(x.Text("Content-Encoding"), x.Text(c.String()))
}

// items yields those of a list field, over all its lines.
func items(h exchange.Header, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, f := range h {
			for list := f.Value; len(list) > 0 && exchange.EqualFold(f.Name, name); {
				var item []byte
				if item, list = exchange.CutItem(list); !yield(item) {
					return
				}
			}
		}
	}
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && exchange.EqualFold(b[:len(prefix)], prefix)
}

func hasAnyPrefix(b []byte, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return hasPrefix(b, prefix) })
}
