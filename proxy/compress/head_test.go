package compress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lintel/proxy/exchange"
)

// headerOf takes lines between bars.
func headerOf(lines string) (h exchange.Header) {
	for line := range strings.SplitSeq(lines, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			h.Add([]byte(name), []byte(value))
		}
	}
	return h
}

func linesOf(h exchange.Header) string {
	var lines []string
	for _, f := range h {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Name, f.Value))
	}
	return strings.Join(lines, "|")
}

func TestNegotiation(t *testing.T) {
	for accepted, want := range map[string]Coding{
		"": Identity, "deflate": Identity, "gzip": Gzip, "X-GZIP": Gzip, "gzip, deflate, br": Brotli, "gzip, deflate, br, zstd": Zstd,
		"gzip;q=0": Identity, "gzip;q=0.000": Identity, "gzip ; Q=0.001": Gzip, "gzip;q=1.0, br;q=0.9": Gzip, "gzip;q=0.25, br;q=0.3": Brotli,
		"gzip;q=0.5, identity": Identity, "gzip, identity": Gzip, "*": Zstd, "*;q=0": Identity, "*, zstd;q=0": Brotli, "*;q=0, gzip": Gzip,
		"gzip;q=high": Identity, "gzip;q=0.x": Identity, "gzip;level=9": Identity, ",, gzip,": Gzip,
		"gzip|Accept-Encoding: br": Brotli, "gzip|Cache-Control: max-age=0, no-transform": Identity,
	} {
		if got := WishOf(headerOf("Accept-Encoding: " + accepted)).Coding; got != want {
			t.Errorf("%q gets %v, want %v", accepted, got, want)
		}
	}
}

func TestHeads(t *testing.T) {
	const text, gzip, varies, encoded = "Content-Type: text/html", "Accept-Encoding: gzip", "|Vary: Accept-Encoding", "|Content-Encoding: gzip"
	for _, c := range []struct {
		name, request string
		status        int
		length        int64
		reply, want   string // want is empty for no change
	}{
		{"text", gzip, 200, 999, text + `|ETag: "a"|Accept-Ranges: bytes`, text + `|ETag: W/"a"` + varies + encoded},
		{"a weak tag", gzip, 404, -1, text + `|ETag: W/"a"`, text + `|ETag: W/"a"` + varies + encoded},
		{"no wish", "", 200, 999, text + `|ETag: "a"`, text + `|ETag: "a"` + varies},
		{"another Vary", "", 200, 999, text + "|Vary: Origin", text + "|Vary: Origin, Accept-Encoding"},
		{"its own Vary", "", 200, 999, text + "|Vary: accept-encoding", ""},
		{"a suffix", gzip, 200, 999, "Content-Type: Image/SVG+xml; a=b", "Content-Type: Image/SVG+xml; a=b" + varies + encoded},
		{"identity", gzip, 200, 999, text + "|Content-Encoding: identity", text + varies + encoded},
		{"short", gzip, 200, minLength - 1, text, ""},
		{"an image", gzip, 200, 999, "Content-Type: image/png", ""},
		{"no type", gzip, 200, 999, "A: b", ""},
		{"gRPC", gzip, 200, -1, "Content-Type: application/grpc+json", ""},
		{"events", gzip, 200, -1, "Content-Type: text/event-stream", ""},
		{"encoded", gzip, 200, 999, text + "|Content-Encoding: br", ""},
		{"no-transform", gzip, 200, 999, text + "|Cache-Control: public, No-Transform", ""},
		{"a digest", gzip, 200, 999, text + "|Repr-Digest: sha-256=:AA==:", ""},
		{"a digest to come", gzip, 200, -1, text + "|Trailer: A, content-digest", ""},
		{"no range", gzip, 416, 999, text + "|Content-Range: bytes */5", ""},
		{"a range", gzip, 206, 999, text + `|ETag: "a"|Content-Range: bytes 0-998/2000`, text + `|ETag: "a"|Content-Range: bytes 0-998/2000` + varies},
		{"no content", gzip, 204, -1, text, ""},
		{"304 to a compressed copy", gzip + `|If-None-Match: W/"a"`, 304, -1, `ETag: "a"`, `ETag: W/"a"` + varies},
		{"304 to a plain copy", gzip + `|If-None-Match: "b", "a"`, 304, -1, `ETag: "a"`, `ETag: "a"` + varies},
		{"304 to a date", gzip, 304, -1, `ETag: "a"`, `ETag: W/"a"` + varies},
		{"304 of an image", gzip, 304, -1, `ETag: "a"|Content-Type: image/png`, ""},
	} {
		for _, method := range []string{"GET", "HEAD"} {
			x := &exchange.Exchange{Request: exchange.Request{Method: []byte(method)}}
			x.Response = exchange.Response{Status: c.status, Length: c.length, Header: headerOf(c.reply)}
			if method == "GET" && c.status != 304 {
				x.Response.Body = new(exchange.BytesBody)
			}
			compressor, stream, job := new(Compressor), new(Stream), Job{Wish: WishOf(headerOf(c.request))}
			if compressor.Prepare(x, job, stream, time.Time{}) {
				compressor.Encode(x, job, stream)
			}
			want, length := c.want, c.length
			if want == "" {
				want = c.reply
			} else if strings.HasSuffix(want, encoded) {
				length = exchange.UnknownLength
			}
			if got := linesOf(x.Response.Header); got != want || x.Response.Length != length {
				t.Errorf("%s, %s: %q of length %d, want %q of %d", c.name, method, got, x.Response.Length, want, length)
			}
		}
	}
}
