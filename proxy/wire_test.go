package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/proxy/handoff"
)

func TestHeadsOnTheWire(t *testing.T) {
	_, client, origin := scripted(t, request("GET", "/p?",
		"x-odd-CASE:  kept ", "Connection: keep-alive, X-Hop, X-Forwarded-For", "X-Hop: 1", "Keep-Alive: 5",
		"TE: gzip, trailers", "X-Forwarded-For: 192.0.2.1", "x_forwarded_proto: https", "X-Forwarded-Port: 1",
		"Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "X-Request-Id: mine", "Via: 1.1 other",
		"Lintel-Relay: mine https 1.1 192.0.2.1", "Proxy-Authorization: secret"))
	head := origin.head()
	id := regexp.MustCompile(NodeTag("node") + "-0-[0-9a-f]{16}").FindString(head)
	equal(t, "request", head, "GET /p? HTTP/1.1\r\nHost: shop.test\r\nx-odd-CASE: kept\r\nVia: 1.1 other, 1.1 lintel\r\n"+
		"TE: trailers\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: shop.test\r\nX-Forwarded-Proto: http\r\n"+
		"X-Request-Id: "+id+"\r\nCDN-Loop: lintel; node="+NodeTag("node")+"; tenant=shop\r\n\r\n")

	origin.send("HTTP/1.1 200 Fine\r\nDate: then\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Request-Id: other\r\nContent-Length: 2\r\n\r\nok")
	client.expect("HTTP/1.1 200 Fine\r\nDate: then\r\nX-Request-Id: " + id + "\r\nContent-Length: 2\r\n\r\nok")
}

func TestTargetsAndHosts(t *testing.T) {
	r := shop(t, httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.RequestURI) }))
	client := r.dial(0)
	for _, c := range []struct{ target, host, want string }{
		{"/q/%2F/x", "shop.test", "shop.test /q/%2F/x"},
		{"/?b=1;a=2&a=%20+", "shop.test:443", "shop.test:443 /?b=1;a=2&a=%20+"},
		{"//é|{}", "shop.test.", "shop.test. //é|{}"},
		{"/", "Shop.Test", "Shop.Test /"},
		{"http://shop.test/a?b", "other.test", "shop.test /a?b"},
		{"HTTP://shop.test?b", "other.test", "shop.test /?b"},
	} {
		equal(t, c.target, client.ask("GET "+c.target+" HTTP/1.1\r\nHost: "+c.host+"\r\n\r\n").body, c.want)
	}
}

func TestUnknownHost(t *testing.T) {
	r := shop(t, namedOrigin(t, "shop"))
	client := r.dial(0)
	got := client.ask("POST /<script> HTTP/1.1\r\nHost: script.test\r\nContent-Length: 2\r\n\r\nhi")
	equal(t, "status", got.status, 404)
	equal(t, "Proxy-Status", got.header.Get("Proxy-Status"), `lintel; error=destination_not_found; details="no tenant has this host"`)
	equal(t, "page", got.body, "404 Not Found: no tenant has this host.\nRequest id: "+got.header.Get("X-Request-Id")+"\n")

	client.send("HEAD / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	client.head()
	equal(t, "the next reply", client.ask(get("shop")).body, "shop")
	equal(t, "a malformed host", client.ask(get("a/<b>")).status, 400)
}

func TestBadRequestsReachNoOrigin(t *testing.T) {
	var reached atomic.Int32
	r := shop(t, httpOrigin(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	chunked := request("POST", "/", "Transfer-Encoding: chunked")
	for name, c := range map[string]struct {
		text   string
		status int
	}{
		"length and coding":  {request("POST", "/", "Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n", 400},
		"two lengths":        {request("POST", "/", "Content-Length: 1", "Content-Length: 2") + "ab", 400},
		"a list of lengths":  {request("POST", "/", "Content-Length: 2, 2") + "ab", 400},
		"a signed length":    {request("POST", "/", "Content-Length: +2") + "ab", 400},
		"a huge length":      {request("POST", "/", "Content-Length: 18446744073709551618") + "ab", 400},
		"another coding":     {request("POST", "/", "Transfer-Encoding: gzip, chunked"), 400},
		"chunks in 1.0":      {strings.Replace(chunked, "1.1", "1.0", 1) + "0\r\n\r\n", 400},
		"bare LF":            {"GET / HTTP/1.1\nHost: shop.test\n\n", 400},
		"bare CR":            {request("GET", "/", "A: b\rContent-Length: 1"), 400},
		"NUL":                {request("GET", "/", "A: b\x00"), 400},
		"space before colon": {request("POST", "/", "Content-Length : 2") + "ab", 400},
		"folded line":        {request("GET", "/", "A: b", " c: d"), 400},
		"two hosts":          {request("GET", "/", "Host: shop.test"), 400},
		"no host":            {"GET / HTTP/1.1\r\n\r\n", 400},
		"space in target":    {request("GET", "/a b"), 400},
		"user in target":     {request("GET", "http://a@shop.test/"), 400},
		"relative target":    {request("GET", "a"), 400},
		"bad chunk size":     {chunked + "0x2\r\nab\r\n0\r\n\r\n", 400},
		"LF in a chunk line": {chunked + "2;a\nab\r\n0\r\n\r\n", 400},
		"overlong chunk":     {chunked + "2\r\nabc\r\n0\r\n\r\n", 400},
		"not HTTP":           {"\x16\x03\x01", 400},
		"HTTP/2":             {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 505},
		"CONNECT":            {request("CONNECT", "shop.test:443"), 501},
		"huge header":        {request("GET", "/", "Cookie: "+strings.Repeat("a", 70<<10)), 431},
		"too many fields":    {request("GET", "/", strings.Repeat("A: b\r\n", 600)+"A: b"), 431},
		"huge target":        {request("GET", "/"+strings.Repeat("a", 70<<10)), 414},
	} {
		client := r.dial(0)
		got := client.ask(c.text + get("shop"))
		equal(t, name, got.status, c.status)
		equal(t, name+" closes", got.closes, true)
		client.expectEnd()
		client.Close()
	}
	r.wantTally(0, 0)
	equal(t, "requests at the origin", reached.Load(), 0)
}

func TestLargeHeadersPass(t *testing.T) {
	r := shop(t, httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		for i := range 4 {
			w.Header().Add("Set-Cookie", strings.Repeat(fmt.Sprint(i), 4<<10))
		}
		fmt.Fprint(w, len(r.Header.Get("Cookie")))
	}))
	client := r.dial(0)
	for _, size := range []int{16 << 10, 60 << 10} {
		got := client.ask(request("GET", "/", "Cookie: "+strings.Repeat("a", size)))
		equal(t, "size of the cookie", got.body, fmt.Sprint(size))
		equal(t, "Set-Cookie lines", len(got.header["Set-Cookie"]), 4)
		equal(t, "the last", got.header["Set-Cookie"][3], strings.Repeat("3", 4<<10))
	}
}

func TestPipelining(t *testing.T) {
	r := shop(t, httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s", r.URL, must(io.ReadAll(r.Body)))
	}))
	client := r.dial(0)
	const rounds = 200 // enough to cross several buffers
	client.send(strings.Repeat(request("POST", "/a", "Content-Length: 3")+"one\r\n"+
		request("PUT", "/b", "Transfer-Encoding: chunked")+"3;x=y\r\ntwo\r\n0\r\n\r\n"+request("GET", "/c"), rounds))
	for range rounds {
		for _, want := range []string{"/a one", "/b two", "/c "} {
			equal(t, "reply", client.reply().body, want)
		}
	}
}

func TestRepliesWithoutABody(t *testing.T) {
	_, client, origin := scripted(t, get("shop"))
	origin.head()
	origin.send(plainOK)
	client.reply()
	for _, c := range []struct{ method, head, framing string }{
		{"HEAD", "200 OK\r\nContent-Length: 9", "Content-Length: 9\r\n"},
		{"HEAD", "200 OK\r\nTransfer-Encoding: chunked", ""},
		{"GET", "204 No Content\r\nContent-Length: 9", ""},
		{"GET", "304 Not Modified\r\nContent-Length: 9", "Content-Length: 9\r\n"},
		{"GET", "200\r\nContent-Length: 0", "Content-Length: 0\r\n"},
	} {
		client.send(request(c.method, "/"))
		origin.head()
		origin.send("HTTP/1.1 " + c.head + "\r\n\r\n")
		_, framing, _ := strings.Cut(client.head(), " GMT\r\n")
		equal(t, c.head, framing, c.framing+"\r\n")
	}
}

func TestTrailersBothWays(t *testing.T) {
	_, client, origin := scripted(t, request("POST", "/", "Transfer-Encoding: chunked")+
		"02;a=b\r\nhi\r\n0\r\nSum: 1\r\nContent-Length: 5\r\n\r\n")
	origin.head()
	origin.expect("2\r\nhi\r\n0\r\nSum: 1\r\n\r\n")
	origin.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" +
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nGrpc-Status: 5\r\n\r\n")
	client.expect("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
	got := client.reply()
	equal(t, "body", got.body, "ok")
	equal(t, "trailer", got.trailer.Get("Grpc-Status"), "5")
}

func TestHTTP10(t *testing.T) {
	const old = "GET / HTTP/1.0\r\nHost: shop.test\r\nConnection: keep-alive\r\n\r\n"
	_, client, origin := scripted(t, old)
	origin.head()
	origin.send("HTTP/1.1 103 Early Hints\r\n\r\n" + plainOK)
	got := client.reply()
	equal(t, "status", got.status, 200)
	equal(t, "Connection", got.header.Get("Connection"), "keep-alive")

	client.send(old)
	origin.head()
	origin.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
	client.head()
	client.expect("ok")
	client.expectEnd()
}

func TestReplyThatEndsByClosingKeepsTheClient(t *testing.T) {
	_, client, origin := scripted(t, get("shop"))
	origin.head()
	origin.send("HTTP/1.0 200 OK\r\n\r\nall of it")
	origin.Close()
	got := client.reply()
	check(t, got.err)
	equal(t, "body", got.body, "all of it")
	equal(t, "closes", got.closes, false)
}

func TestLoopIsStopped(t *testing.T) {
	r := newRig(t, 1)
	r.put("shop", "http://"+r.addresses[0])
	client := r.dial(0)
	got := client.ask(get("shop"))
	equal(t, "status", got.status, 508)
	equal(t, "Proxy-Status", strings.Contains(got.header.Get("Proxy-Status"), "error=proxy_loop_detected"), true)

	r.put("shop", namedOrigin(t, "shop"))
	other := "CDN-Loop: lintel; node=other; tenant=shop"
	equal(t, "behind another Lintel", client.ask(request("GET", "/", other)).status, 200)
	equal(t, "behind too many", client.ask(request("GET", "/", other+strings.Repeat(", lintel; node=x", maxPasses))).status, 508)
}

func TestHandedOverConnections(t *testing.T) {
	r := shop(t, namedOrigin(t, "shop"))
	hand := func(c handoff.Conn) *peer {
		l := listen(t)
		client := newPeer(t, must(net.Dial("tcp", l.Addr().String())))
		c.TCPConn = must(l.Accept()).(*net.TCPConn)
		r.workers[0].ServeConn(c)
		return client
	}
	for _, split := range []int{1, 20, len(get("shop"))} {
		client := hand(handoff.Conn{Preread: []byte(get("shop")[:split])})
		equal(t, "first reply", client.ask(get("shop")[split:]).body, "shop")
		equal(t, "second reply", client.ask(get("shop")).body, "shop")
	}
}
