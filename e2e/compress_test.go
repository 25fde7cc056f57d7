package e2e

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"lintel/e2e/harness"
)

// TestDelivery shares one node between compression, signed URLs and client certificates.
func TestDelivery(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	for name, run := range map[string]func(*testing.T, *harness.Node, harness.API){
		"compressed pages":                 pagesAreCompressed,
		"compressed streams":               compressedStreamsFlow,
		"signed URLs":                      onlySignedURLsAreServed,
		"client certificates":              clientsAreIdentified,
		"client certificates, and changes": everyRequestIsJudgedByItsRevision,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, n, harness.NewAPI(t, n.Admin))
		})
	}
}

func decoding(t *testing.T, coding string, body io.Reader) io.Reader {
	t.Helper()
	var err error
	switch coding {
	case "gzip":
		body, err = gzip.NewReader(body)
	case "br":
		body = brotli.NewReader(body)
	case "zstd":
		body, err = zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
	}
	mustWork(t, err)
	return body
}

func pagesAreCompressed(t *testing.T, n *harness.Node, api harness.API) {
	const host = "pages.test"
	page := strings.Repeat("<p>a line of a page</p>\n", 4000)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		w.Header().Set("Cache-Control", "max-age=600")
		http.ServeContent(w, r, "page.html", time.Time{}, strings.NewReader(page))
	}))
	t.Cleanup(origin.Close)
	api.Deploy("pages", fmt.Sprintf(`{hosts: [%s], origins: [%q], routes: [{compress: true}, {paths: [/stored], compress: true, cache: {enabled: true}}]}`, host, origin.URL))
	client := harness.DialWire(t, n.HTTP)
	describe := func(r harness.WireReply) string {
		return fmt.Sprint(r.Status, r.Header["Content-Encoding"], r.Header["Etag"], r.Header["Vary"])
	}
	for _, path := range []string{"/", "/stored"} {
		for _, coding := range []string{"gzip", "br", "zstd"} {
			var last harness.WireReply
			for range 3 {
				last = client.Ask(wireRequest(host, "GET", path, "Accept-Encoding: "+coding))
				expect(t, "head of "+path, describe(last), `200 [`+coding+`] [W/"v1"] [Accept-Encoding]`)
				plain, err := io.ReadAll(decoding(t, coding, strings.NewReader(last.Body)))
				expect(t, "a whole, smaller page in "+coding, err == nil && string(plain) == page && len(last.Body) < len(page)/10, true)
			}
			// Only what was compressed beforehand has a known length.
			expect(t, "a length for "+path, last.Header.Get("Content-Length") != "", path == "/stored")
		}
		expect(t, "plain head", describe(client.Ask(wireRequest(host, "GET", path))), `200 [] ["v1"] [Accept-Encoding]`)
		unchanged := client.Ask(wireRequest(host, "GET", path, "Accept-Encoding: gzip", `If-None-Match: W/"v1"`))
		expect(t, "304", describe(unchanged), `304 [] [W/"v1"] [Accept-Encoding]`)
		part := client.Ask(wireRequest(host, "GET", path, "Accept-Encoding: gzip", "Range: bytes=0-999"))
		expect(t, "206", describe(part)+part.Body, `206 [] ["v1"] [Accept-Encoding]`+page[:1000])
		client.Send(wireRequest(host, "HEAD", path, "Accept-Encoding: gzip"))
		expectText(t, client.Head(), "Content-Encoding: gzip", `W/"v1"`, "Vary: Accept-Encoding")
	}
}

func compressedStreamsFlow(t *testing.T, n *harness.Node, api harness.API) {
	const host = "streams.test"
	origin := harness.NewWireOrigin(t)
	api.Deploy("streams", fmt.Sprintf(`{hosts: [%s], origins: [%q], routes: [{compress: true}]}`, host, origin.URL))
	for _, c := range []struct {
		mediaType, accepted, coding string
		cut                         bool
	}{
		{"text/event-stream; charset=utf-8", "gzip", "", false},
		{"application/x-ndjson", "gzip", "gzip", false},
		{"application/x-ndjson", "br", "br", false},
		{"application/x-ndjson", "zstd", "zstd", false},
		{"text/plain", "gzip", "gzip", true},
	} {
		client := harness.DialWire(t, n.HTTP)
		client.Send(wireRequest(host, "GET", "/", "Accept-Encoding: "+c.accepted))
		source := origin.Accept()
		source.Head()
		source.Send("HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nContent-Type: " + c.mediaType + "\r\n\r\n")
		reply, err := http.ReadResponse(client.In, nil) // before there is any body
		mustWork(t, err)
		expect(t, "coding of "+c.mediaType, reply.Header.Get("Content-Encoding"), c.coding)
		var lines *bufio.Reader
		for i := range 3 {
			event := fmt.Sprintf("data: %d\n", i)
			source.Send(fmt.Sprintf("%x\r\n%s\r\n", len(event), event))
			if lines == nil {
				lines = bufio.NewReader(decoding(t, c.coding, reply.Body))
			}
			line, _ := lines.ReadString('\n')
			expect(t, "event in "+c.accepted, line, event)
		}
		if !c.cut {
			source.Send("0\r\nOutcome: good\r\n\r\n")
		}
		_ = source.Close()
		_, err = io.ReadAll(io.MultiReader(lines, reply.Body))
		expect(t, "an error at the end", err != nil, c.cut)
		expect(t, "a trailer", reply.Trailer.Get("Outcome") == "good", !c.cut)
		_ = reply.Body.Close()
	}
}
