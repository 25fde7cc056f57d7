package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// mirror is an origin that behaves as its target says, and otherwise describes the request.
type mirror struct{ cancelled chan struct{} }

func (m mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	h := w.Header()
	h["Content-Type"] = nil
	switch r.URL.Path {
	case "/echo":
		if r.URL.RawQuery == "hint" {
			h.Set("Link", "</style.css>")
			w.WriteHeader(http.StatusEarlyHints)
		}
		piece := make([]byte, 32<<10)
		for more := true; more; _ = control.Flush() {
			n, err := r.Body.Read(piece)
			_, _ = w.Write(piece[:n])
			more = err == nil
		}
		h.Set(http.TrailerPrefix+"Sum", r.Trailer.Get("Sum"))
	case "/events":
		h.Set("Content-Type", "text/event-stream; charset=utf-8")
		_, _ = io.WriteString(w, "data: 1\n")
		_ = control.Flush()
		<-r.Context().Done()
		m.cancelled <- struct{}{}
	case "/cut":
		_, _ = io.WriteString(w, "half")
		_ = control.Flush()
		panic(http.ErrAbortHandler)
	case "/private":
		_ = control.SetReadDeadline(time.Now())
		w.WriteHeader(http.StatusUnauthorized)
	case "/socket":
		conn, buffered, err := control.Hijack()
		if err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		}
	default:
		h["Set-Cookie"] = strings.Split(r.Header.Get("Cookie"), "; ")
		fmt.Fprintf(w, "%s %s\n", r.Proto, r.RequestURI)
		_ = r.Header.Write(w)
	}
}

// h2Test is a client's view of a mirror.
type h2Test struct {
	*testing.T
	way
	mirror
	client http.RoundTripper
}

func (t h2Test) do(r *http.Request) *http.Response {
	t.Helper()
	reply, err := t.client.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reply.Body.Close() })
	return reply
}

func (t h2Test) text(body io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(body)
	expect(t.T, "reading", err, nil)
	return string(text)
}

func TestHTTP2(t *testing.T) {
	t.Parallel()
	m := mirror{cancelled: make(chan struct{}, 1)}
	everyWay(t, originsOfEveryProtocol(t, m), func(t *testing.T, w way) {
		client := w.transport(t)
		for name, check := range map[string]func(h2Test){
			"head": h2Test.head, "head limit": h2Test.headLimit, "duplex": h2Test.duplex, "expect": h2Test.expectation,
			"events": h2Test.events, "cut short": h2Test.cutShort, "many": h2Test.many, "from HTTP/1.1": h2Test.fromHTTP1,
		} {
			t.Run(name, func(t *testing.T) { check(h2Test{t, w, m, client}) })
		}
	})
}

//nolint:bodyclose // do closes it
func (t h2Test) head() {
	const target = "/q/%2F/{x}?b=1;a=2&a=%20+%zz"
	cookies := make([]string, 4)
	for i := range cookies {
		cookies[i] = fmt.Sprintf("c%d=%s", i, strings.Repeat("v", 4<<10))
	}
	r := t.request(t.T, http.MethodGet, target)
	r.Header = http.Header{"Cookie": cookies, "Te": {"trailers"}, "User-Agent": nil, "Lintel-Relay": {"x https 2 10.0.0.1"}}
	reply := t.do(r)
	seen, protocol := t.text(reply.Body), "HTTP/2.0"
	if strings.HasPrefix(t.host, "h1-") {
		protocol = "HTTP/1.1"
	}
	expectText(t.T, seen, protocol+" "+target+"\n", "Cookie: "+strings.Join(cookies, "; ")+"\r\n", "Te: trailers", "Via: 2 lintel",
		"X-Forwarded-For: 127.0.0.1\r", "X-Forwarded-Proto: "+t.scheme()+"\r", "X-Request-Id: "+reply.Header.Get("X-Request-Id")+"\r")
	for _, name := range []string{"Accept-Encoding", "User-Agent", "Content-Length", "Lintel-Relay"} {
		expect(t.T, name+" reached the origin", strings.Contains(seen, name), false)
	}
	expect(t.T, "Set-Cookie lines", len(reply.Header["Set-Cookie"]), len(cookies))
	expect(t.T, "Content-Type lines", len(reply.Header["Content-Type"]), 0)
}

//nolint:bodyclose // do closes it
func (t h2Test) headLimit() {
	r := t.request(t.T, http.MethodGet, "/")
	r.Header.Set("Cookie", strings.Repeat("v", 65<<10))
	reply := t.do(r)
	expect(t.T, "status", reply.StatusCode, http.StatusRequestHeaderFieldsTooLarge)
	expectText(t.T, reply.Header.Get("Proxy-Status"), "64 KiB")
}

//nolint:bodyclose // do closes it
func (t h2Test) duplex() {
	var interim []string
	r := t.request(t.T, http.MethodPost, "/echo?hint")
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(status int, h textproto.MIMEHeader) error {
			interim = append(interim, fmt.Sprint(status, " ", h.Get("Link")))
			return nil
		},
	}))
	body, upload := io.Pipe()
	r.Body, r.ContentLength, r.Trailer = body, -1, http.Header{"Sum": {"42"}}
	go func() { _, _ = io.WriteString(upload, "first\n") }()
	reply := t.do(r)
	echoes := bufio.NewReader(reply.Body)
	line, _ := echoes.ReadString('\n')
	expect(t.T, "the echo, before the upload ends", line, "first\n")

	rest := strings.Repeat("0123456789", 500_000)
	go func() { _, _ = io.WriteString(upload, rest); upload.Close() }()
	expect(t.T, "the rest came back", t.text(echoes) == rest, true)
	expect(t.T, "the trailer, there and back", reply.Trailer.Get("Sum"), "42")
	expect(t.T, "interim replies", fmt.Sprint(interim), "[103 </style.css>]")
}

//nolint:bodyclose // do closes it
func (t h2Test) expectation() {
	var body *strings.Reader
	put := func(target string) *http.Response {
		r := t.request(t.T, http.MethodPut, target)
		body = strings.NewReader("payload")
		r.Body, r.ContentLength = io.NopCloser(body), body.Size()
		r.Header.Set("Expect", "100-continue")
		return t.do(r)
	}
	reply := put("/private")
	expect(t.T, "refused", reply.StatusCode, http.StatusUnauthorized)
	expect(t.T, "bytes held back", body.Len(), len("payload"))
	reply = put("/echo")
	expect(t.T, "accepted", t.text(reply.Body), "payload")
}

//nolint:bodyclose // do closes it
func (t h2Test) events() {
	r := t.request(t.T, http.MethodGet, "/events")
	ctx, leave := context.WithCancel(r.Context())
	line, _ := bufio.NewReader(t.do(r.WithContext(ctx)).Body).ReadString('\n')
	expect(t.T, "the event", line, "data: 1\n")
	leave()
	receive(t.T, t.cancelled)
}

func (t h2Test) cutShort() {
	reply, err := t.client.RoundTrip(t.request(t.T, http.MethodGet, "/cut"))
	if err == nil {
		defer reply.Body.Close()
		_, err = io.ReadAll(reply.Body)
	}
	expectText(t.T, fmt.Sprint(err), "INTERNAL_ERROR")
}

// many has more streams open than one connection to an origin takes.
func (t h2Test) many() {
	var opened, done sync.WaitGroup
	const streams = 120
	opened.Add(streams)
	for i := range streams {
		r := t.request(t.T, http.MethodPost, "/echo")
		body, upload := io.Pipe()
		r.Body, r.ContentLength = body, -1
		go func() { fmt.Fprint(upload, i); opened.Wait(); upload.Close() }()
		done.Go(func() {
			reply, err := t.client.RoundTrip(r)
			if opened.Done(); err != nil {
				t.Error(err)
				return
			}
			defer reply.Body.Close()
			expect(t.T, "echo", t.text(reply.Body), fmt.Sprint(i))
		})
	}
	done.Wait()
}

// fromHTTP1 asks for the front's host first, so that what follows on the connection may need the relay.
func (t h2Test) fromHTTP1() {
	conn, err := net.Dial("tcp", t.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if t.tls != nil {
		conn = tls.Client(conn, &tls.Config{RootCAs: t.tls.RootCAs, ServerName: t.front})
	}
	replies := bufio.NewReader(conn)
	ask := func(line, host, rest string) (int, string, http.Header) {
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n%s", line, host, rest)
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		body := t.text(reply.Body)
		return reply.StatusCode, body, reply.Trailer
	}
	ask("GET /", t.front, "\r\n")
	_, seen, _ := ask("GET /p?", t.host, "\r\n")
	expectText(t.T, seen, " /p?\n", "Via: 1.1 lintel", "X-Forwarded-For: 127.0.0.1\r", "X-Forwarded-Proto: "+t.scheme()+"\r")
	if !strings.HasPrefix(t.host, "h1-") {
		_, body, trailer := ask("POST /echo", t.host, "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 7\r\n\r\n")
		expect(t.T, "body and trailer", body+trailer.Get("Sum"), "hi7")
		return
	}
	status, _, _ := ask("GET /socket", t.host, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	expect(t.T, "upgrade", status, http.StatusSwitchingProtocols)
	fmt.Fprintln(conn, "over")
	line, _ := replies.ReadString('\n')
	expect(t.T, "echo", line, "over\n")
}
