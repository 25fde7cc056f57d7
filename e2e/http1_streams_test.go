package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func eventsAndUploadFlowAtOnce(_ *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.request("POST", "/", "Transfer-Encoding: chunked"))
	origin.Head()
	origin.Send(wireChunked)
	client.Head()
	for i := range 3 {
		chunk := fmt.Sprintf("7\r\ndata: %d\r\n", i)
		client.Send(chunk)
		origin.Expect(chunk)
		origin.Send(chunk)
		client.Expect(chunk)
	}
	client.Send("0\r\n\r\n")
	origin.Expect("0\r\n\r\n")
	origin.Send("0\r\n\r\n")
	client.Expect("0\r\n\r\n")
}

func largeBodiesArriveIntact(t *testing.T, w *wireTenant) {
	content := make([]byte, 8<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	w.serve(func(w http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body)
		if r.ContentLength > 0 {
			w.Header().Set("Content-Length", fmt.Sprint(len(got)))
		}
		_, _ = w.Write(got)
	})
	sized := w.request("PUT", "/", fmt.Sprint("Content-Length: ", len(content))) + string(content)
	chunked := w.request("PUT", "/", "Transfer-Encoding: chunked") + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(content), content)
	client := w.dial()
	for _, request := range []string{sized, chunked, sized} {
		expect(t, "the echo is intact", client.Ask(request).Body == string(content), true)
	}
}

func expectContinueIsPassedOn(t *testing.T, w *wireTenant) {
	const size, proceed = 50 << 20, "HTTP/1.1 100 Continue\r\n\r\n"
	o, put := w.script(), w.request("PUT", "/", fmt.Sprint("Content-Length: ", size), "Expect: 100-continue")

	client, origin := w.begin(o, put)
	expectText(t, origin.Head(), "Expect: 100-continue")
	origin.Send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
	expect(t, "status", client.Reply().Status, 401)
	client.ExpectEnd()
	origin.ExpectEnd()

	for _, interim := range []string{proceed, ""} {
		client, origin := w.begin(o, put)
		origin.Head()
		origin.Send(interim)
		client.Expect(proceed)
		go func() { _, _ = client.Write(make([]byte, size)) }()
		_, err := io.CopyN(io.Discard, origin.In, size)
		expect(t, "error in the upload", err, nil)
		origin.Send(proceed + "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")
		got := client.Reply()
		expect(t, "body", got.Body, "ok")
		expect(t, "closes", got.Closes, false)
	}
}

func earlyReplyReachesAClientThatSendsEverythingFirst(t *testing.T, w *wireTenant) {
	const size = 32 << 20
	client, origin := w.begin(w.script(), w.request("PUT", "/", fmt.Sprint("Content-Length: ", size)))
	sent := make(chan error)
	go func() {
		_, err := client.Write(make([]byte, size))
		sent <- err
	}()
	origin.Head()
	origin.Send("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
	expect(t, "error in the upload", <-sent, nil)
	expect(t, "status", client.Reply().Status, 413)
	client.ExpectEnd()
}

func clientThatLeavesCancelsTheOrigin(_ *testing.T, w *wireTenant) {
	o := w.script()
	for _, c := range []struct{ request, reply string }{
		{w.get(), ""},
		{w.get(), wireChunked},
		{w.get(), "HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n"},
		{w.request("PUT", "/", "Content-Length: 9999999"), ""},
	} {
		client, origin := w.begin(o, c.request)
		origin.Head()
		if origin.Send(c.reply); c.reply != "" {
			client.Head()
		}
		client.Close()
		origin.ExpectEnd()
	}

	// One that stays has what it pipelined kept.
	client, origin := w.begin(o, w.get())
	origin.Head()
	client.Send(w.request("GET", "/next"))
	time.Sleep(400 * time.Millisecond) // the origin's silence, after which Lintel watches the client
	origin.Send(wireOK)
	client.Reply().Expect(w.t, http.StatusOK)
	origin.Expect("GET /next ")
}

func upgradeToH2CIsNotPassedOn(t *testing.T, w *wireTenant) {
	client, origin := w.begin(w.script(), w.request("GET", "/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"))
	expect(t, "the offer is passed on", strings.Contains(origin.Head(), "Upgrade"), false)
	origin.Send(wireSwitching)
	expect(t, "status", client.Reply().Status, 502)
}

func echoAfterUpgrade(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusTeapot)
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, wireSwitching)
	_, _ = io.Copy(conn, buffered.Reader)
}

func webSocketReachesATLSOrigin(t *testing.T, w *wireTenant) {
	ca := harness.NewCA(t)
	origin := httptest.NewUnstartedServer(http.HandlerFunc(echoAfterUpgrade))
	origin.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS(t)}}
	origin.EnableHTTP2 = true
	origin.StartTLS()
	t.Cleanup(origin.Close)
	w.api.Deploy(w.name, fmt.Sprintf(`{"hosts": [%q], "origins": [{"url": %q, "tls": {"ca": %q}}]}`, w.host, origin.URL, ca.PEM))

	client := w.dial()
	client.Ask(w.upgrade()).Expect(t, http.StatusSwitchingProtocols)
	for _, size := range []int{1, 2, 1, 16<<10 + 1, 40 << 10} {
		message := string(bytes.Repeat([]byte{byte(size)}, size))
		client.Send(message)
		client.Expect(message)
	}
	client.Send("last")
	expect(t, "error in half closing", client.Conn.(interface{ CloseWrite() error }).CloseWrite(), nil)
	client.Expect("last")
	client.ExpectEnd()
}

func deadOriginIsExplained(t *testing.T, w *wireTenant) {
	w.deploy("http://" + harness.Reserve(t).HTTP)
	expectExplained(t, w.dial().Ask(w.get()), 502, "connection_refused")
}

func garbledOriginIsExplained(t *testing.T, w *wireTenant) {
	o := w.script()
	for _, c := range map[string]struct{ reply, kind string }{
		"nothing":           {"", "connection_terminated"},
		"half a head":       {"HTTP/1.1 200 OK\r\nA", "http_response_incomplete"},
		"not HTTP":          {"SSH-2.0\r\n\r\n", "http_protocol_error"},
		"a bad status":      {"HTTP/1.1 20 OK\r\n\r\n", "http_protocol_error"},
		"length and coding": {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "http_protocol_error"},
		"a bad first chunk": {wireChunked + "zz\r\n", "http_protocol_error"},
		"a huge header":     {"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 65<<10), "http_response_header_section_size"},
	} {
		client, origin := w.begin(o, w.get())
		origin.Head()
		origin.Send(c.reply)
		origin.Close()
		expectExplained(t, client.Reply(), 502, c.kind)
	}
}

func replyCutShortIsSeenAsSuch(t *testing.T, w *wireTenant) {
	o := w.script()
	for name, c := range map[string]struct{ request, reply string }{
		"length":   {w.get(), "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"},
		"spliced":  {w.get(), "HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\npart"},
		"chunked":  {w.get(), wireChunked + "4\r\npart\r\n"},
		"HTTP/1.0": {strings.Replace(w.get(), "HTTP/1.1", "HTTP/1.0", 1), wireChunked + "4\r\npart\r\n"},
	} {
		client, origin := w.begin(o, c.request)
		origin.Head()
		origin.Send(c.reply)
		_, _ = client.In.Peek(1)
		origin.Close()
		if got := client.Reply(); got.Err == nil {
			t.Errorf("%s: the client took %q for the whole body", name, got.Body)
		}
	}
}

// Each step leaves the next one connection, idle.
func idleOriginConnectionsAreNotTrusted(t *testing.T, w *wireTenant) {
	o, client := w.script(), w.dial()
	answeredAfresh := func(what, body string) *harness.Wire {
		fresh := o.Accept()
		fresh.Head()
		client.Send(body)
		fresh.Expect(body)
		fresh.Send(wireOK)
		expect(t, what, client.Reply().Body, "ok")
		return fresh
	}
	client.Send(w.get())
	idle := answeredAfresh("the first request", "")

	client.Send(w.get())
	idle.Head()
	idle.Close()
	idle = answeredAfresh("a GET that is repeated", "")

	for _, body := range []string{"", "x"} {
		idle.Close()
		client.Send(w.request("POST", "/", fmt.Sprint("Content-Length: ", len(body))))
		idle = answeredAfresh("a POST that avoids a closed connection", body)
	}

	idle.Send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
	client.Send(w.get())
	idle = answeredAfresh("a GET after a reply that was not asked for", "")

	client.Send(w.request("POST", "/", "Content-Length: 0"))
	idle.Head()
	idle.Close()
	expectExplained(t, client.Reply(), 502, "connection_terminated")
}
