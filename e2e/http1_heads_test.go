package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// Nothing is invented either: no Accept-Encoding, and no Content-Type.
func headsOnTheWire(t *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.request("GET", "/p?",
		"x-odd-CASE:  kept ", "Connection: keep-alive, X-Hop, X-Forwarded-For", "X-Hop: 1", "Keep-Alive: 5",
		"TE: gzip, trailers", "X-Forwarded-For: 192.0.2.1", "x_forwarded_proto: https", "X-Forwarded-Port: 1",
		"Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "X-Request-Id: mine", "Via: 1.1 other",
		"Lintel-Relay: mine https 1.1 192.0.2.1", "Proxy-Authorization: secret"))
	head := origin.Head()
	id := regexp.MustCompile("[0-9a-f]{8}-[01]-[0-9a-f]{16}").FindString(head)
	node, _, _ := strings.Cut(id, "-")
	expect(t, "request", head, "GET /p? HTTP/1.1\r\nHost: "+w.host+"\r\nx-odd-CASE: kept\r\nVia: 1.1 other, 1.1 lintel\r\n"+
		"TE: trailers\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: "+w.host+"\r\nX-Forwarded-Proto: "+w.scheme+"\r\n"+
		"X-Request-Id: "+id+"\r\nCDN-Loop: lintel; node="+node+"; tenant="+w.name+"\r\n\r\n")

	origin.Send("HTTP/1.1 200 Fine\r\nDate: then\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Request-Id: other\r\nContent-Length: 2\r\n\r\nok")
	client.Expect("HTTP/1.1 200 Fine\r\nDate: then\r\nX-Request-Id: " + id + "\r\nContent-Length: 2\r\n\r\nok")
}

func hostsOnTheWire(t *testing.T, w *wireTenant) {
	w.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })
	for _, host := range []string{w.host + ":443", w.host + ".", strings.ToUpper(w.host)} {
		expect(t, "the origin's Host", w.dial().Ask(wireGet(host)).Body, host)
	}

	client := w.dial()
	got := client.Ask(wireRequest("script.test", "POST", "/<script>", "Content-Length: 2") + "hi")
	if w.tls == nil {
		expectExplained(t, got, http.StatusNotFound, "destination_not_found")
	} else {
		expect(t, "status", got.Status, http.StatusMisdirectedRequest)
	}
	expect(t, "the page quotes the client", strings.Contains(got.Body, "script"), false)
	client.Send(wireRequest("other.test", "HEAD", "/"))
	client.Head()
	expect(t, "the next reply", client.Ask(w.get()).Body, w.host)
	expect(t, "a malformed host", client.Ask(wireGet("a/<b>")).Status, http.StatusBadRequest)
}

func badRequestsReachNoOrigin(t *testing.T, w *wireTenant) {
	var reached atomic.Int32
	w.serve(func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	chunked := w.request("POST", "/", "Transfer-Encoding: chunked")
	for name, c := range map[string]struct {
		text   string
		status int
	}{
		"length and coding":  {w.request("POST", "/", "Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n", 400},
		"two lengths":        {w.request("POST", "/", "Content-Length: 1", "Content-Length: 2") + "ab", 400},
		"a list of lengths":  {w.request("POST", "/", "Content-Length: 2, 2") + "ab", 400},
		"a signed length":    {w.request("POST", "/", "Content-Length: +2") + "ab", 400},
		"a huge length":      {w.request("POST", "/", "Content-Length: 18446744073709551618") + "ab", 400},
		"another coding":     {w.request("POST", "/", "Transfer-Encoding: gzip, chunked"), 400},
		"chunks in 1.0":      {strings.Replace(chunked, "1.1", "1.0", 1) + "0\r\n\r\n", 400},
		"bare LF":            {"GET / HTTP/1.1\nHost: " + w.host + "\n\n", 400},
		"bare CR":            {w.request("GET", "/", "A: b\rContent-Length: 1"), 400},
		"NUL":                {w.request("GET", "/", "A: b\x00"), 400},
		"space before colon": {w.request("POST", "/", "Content-Length : 2") + "ab", 400},
		"folded line":        {w.request("GET", "/", "A: b", " c: d"), 400},
		"two hosts":          {w.request("GET", "/", "Host: "+w.host), 400},
		"no host":            {"GET / HTTP/1.1\r\n\r\n", 400},
		"space in target":    {w.request("GET", "/a b"), 400},
		"user in target":     {w.request("GET", "http://a@"+w.host), 400},
		"relative target":    {w.request("GET", "a"), 400},
		"bad chunk size":     {chunked + "0x2\r\nab\r\n0\r\n\r\n", 400},
		"LF in a chunk line": {chunked + "2;a\nab\r\n0\r\n\r\n", 400},
		"overlong chunk":     {chunked + "2\r\nabc\r\n0\r\n\r\n", 400},
		"not HTTP":           {"\x16\x03\x01", 400},
		"HTTP/3":             {"GET / HTTP/3.0\r\n\r\n", 505},
		"CONNECT":            {w.request("CONNECT", w.host+":443"), 501},
		"huge header":        {w.request("GET", "/", "Cookie: "+strings.Repeat("a", 70<<10)), 431},
		"too many fields":    {w.request("GET", "/", strings.Repeat("A: b\r\n", 600)+"A: b"), 431},
		"huge target":        {w.request("GET", "/"+strings.Repeat("a", 70<<10)), 414},
	} {
		client := w.dial()
		got := client.Ask(c.text + w.get())
		expect(t, name, got.Status, c.status)
		expect(t, name+" closes", got.Closes, true)
		client.ExpectEnd()
		client.Close()
	}
	expect(t, "requests at the origin", reached.Load(), 0)
}

func largeHeadersPass(t *testing.T, w *wireTenant) {
	w.serve(func(w http.ResponseWriter, r *http.Request) {
		for i := range 4 {
			w.Header().Add("Set-Cookie", strings.Repeat(fmt.Sprint(i), 4<<10))
		}
		fmt.Fprint(w, len(r.Header.Get("Cookie")))
	})
	client := w.dial()
	for _, size := range []int{16 << 10, 60 << 10} {
		got := client.Ask(w.request("GET", "/", "Cookie: "+strings.Repeat("a", size)))
		expect(t, "size of the cookie", got.Body, fmt.Sprint(size))
		expect(t, "Set-Cookie lines", len(got.Header["Set-Cookie"]), 4)
		expectText(t, strings.Join(got.Header["Set-Cookie"], " "), " "+strings.Repeat("3", 4<<10))
	}
}

func pipelinedRequestsKeepTheirOrder(t *testing.T, w *wireTenant) {
	w.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s", r.URL, body)
	})
	client := w.dial()
	const rounds = 200 // enough to cross several buffers
	client.Send(strings.Repeat(w.request("POST", "/a", "Content-Length: 3")+"one\r\n"+
		w.request("PUT", "/b", "Transfer-Encoding: chunked")+"3;x=y\r\ntwo\r\n0\r\n\r\n"+w.request("GET", "/c"), rounds))
	for range rounds {
		for _, want := range []string{"/a one", "/b two", "/c "} {
			expect(t, "reply", client.Reply().Body, want)
		}
	}
}

func repliesWithoutABody(t *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.get())
	origin.Head()
	origin.Send(wireOK)
	client.Reply()
	for _, c := range []struct{ method, head, framing string }{
		{"HEAD", "200 OK\r\nContent-Length: 9", "Content-Length: 9\r\n"},
		{"HEAD", "200 OK\r\nTransfer-Encoding: chunked", ""},
		{"GET", "204 No Content\r\nContent-Length: 9", ""},
		{"GET", "304 Not Modified\r\nContent-Length: 9", "Content-Length: 9\r\n"},
		{"GET", "200\r\nContent-Length: 0", "Content-Length: 0\r\n"},
	} {
		client.Send(w.request(c.method, "/"))
		origin.Head()
		origin.Send("HTTP/1.1 " + c.head + "\r\n\r\n")
		_, framing, _ := strings.Cut(client.Head(), " GMT\r\n")
		expect(t, c.head, framing, c.framing+"\r\n")
	}
}

func trailersGoBothWays(t *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.request("POST", "/", "Transfer-Encoding: chunked")+
		"02;a=b\r\nhi\r\n0\r\nSum: 1\r\nContent-Length: 5\r\n\r\n")
	origin.Head()
	origin.Expect("2\r\nhi\r\n0\r\nSum: 1\r\n\r\n")
	origin.Send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" +
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nGrpc-Status: 5\r\n\r\n")
	client.Expect("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
	got := client.Reply()
	expect(t, "body", got.Body, "ok")
	expect(t, "trailer", got.Trailer.Get("Grpc-Status"), "5")
}

func oldClientsAreServed(t *testing.T, w *wireTenant) {
	old := "GET / HTTP/1.0\r\nHost: " + w.host + "\r\nConnection: keep-alive\r\n\r\n"
	client, origin := w.begin(w.script(), old)
	origin.Head()
	origin.Send("HTTP/1.1 103 Early Hints\r\n\r\n" + wireOK)
	got := client.Reply()
	expect(t, "status", got.Status, 200)
	expect(t, "Connection", got.Header.Get("Connection"), "keep-alive")

	client.Send(old)
	origin.Head()
	origin.Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
	client.Head()
	client.Expect("ok")
	client.ExpectEnd()
}

func replyThatEndsByClosingKeepsTheClient(t *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.get())
	origin.Head()
	origin.Send("HTTP/1.0 200 OK\r\n\r\nall of it")
	origin.Close()
	got := client.Reply()
	expect(t, "error", got.Err, nil)
	expect(t, "body", got.Body, "all of it")
	expect(t, "closes", got.Closes, false)
}

func loopOnTheWireIsStopped(t *testing.T, w *wireTenant) {
	w.serve(func(http.ResponseWriter, *http.Request) {})
	client := w.dial()
	other := "CDN-Loop: lintel; node=other; tenant=" + w.name
	expect(t, "behind another Lintel", client.Ask(w.request("GET", "/", other)).Status, 200)
	expect(t, "behind too many", client.Ask(w.request("GET", "/", other+strings.Repeat(", lintel; node=x", 8))).Status, 508)

	w.deploy("http://" + w.node.HTTP)
	got := client.Ask(w.get())
	expect(t, "status", got.Status, 508)
	expectText(t, got.Header.Get("Proxy-Status"), "error=proxy_loop_detected")
}
