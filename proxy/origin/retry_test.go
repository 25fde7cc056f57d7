package origin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	h2 "golang.org/x/net/http2"
)

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s", r.Proto, r.Host, body)
}

func swallow(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	hangUp()
}

func TestWhatMovesToAnotherOrigin(t *testing.T) {
	dead, swallowing, good := refusing(t), serve(t, swallow), serve(t, echo)
	big, lost := strings.Repeat("x", maxReplay+1), "502 connection_terminated"
	for name, c := range map[string]struct {
		first string
		question
		fails bool
	}{
		"an unsent POST":       {dead, question{method: "POST", body: "x"}, false},
		"an unsent big POST":   {dead, question{method: "POST", body: big}, false},
		"a GET":                {swallowing, question{}, false},
		"a PUT":                {swallowing, question{method: "PUT", body: "x"}, false},
		"a PUT that came late": {swallowing, question{method: "PUT", body: big[2:], late: true}, false},
		"a big PUT":            {swallowing, question{method: "PUT", body: big}, true},
		"a POST":               {swallowing, question{method: "POST", body: "x"}, true},
	} {
		for _, way := range [][3]string{{"http1", "http2", "HTTP/2.0"}, {"http2", "http1", "HTTP/1.1"}} {
			g := newGroup(t, "origins: [{url: %q, protocol: %s, host_header: first.test}, {url: %q, protocol: %s, priority: 2}]",
				c.first, way[0], good, way[1])
			want := way[2] + " www.shop.test " + c.body
			if c.fails {
				want = lost
			}
			equal(t, name+" from "+way[0], c.put(g).body, want)
		}
	}
}

func TestRepeatsCannotMultiplyAnOutage(t *testing.T) {
	var received atomic.Int32
	failing := func(http.ResponseWriter, *http.Request) {
		received.Add(1)
		hangUp()
	}
	g := newGroup(t, "origins: [%q, %q, %q]", serve(t, failing), serve(t, failing), serve(t, failing))
	get(g)
	equal(t, "origins that one request reached", received.Load(), 2)
	const requests = 300
	equal(t, "answers", answers(g, requests), "map[502 connection_terminated:300]")
	// A trial that fails is followed by a free repeat only if another origin is on trial too.
	if got, most := int(received.Load()), requests+requests/repeatCost+2*repeatBurst; got > most {
		t.Fatalf("%d requests became %d, and the budget allows %d", requests, got, most)
	}
}

func TestNoRequestFailsWhenOneOfTwoDies(t *testing.T) {
	const inFlight = 4 * repeatBurst
	var arrived, clients sync.WaitGroup
	var dead atomic.Bool
	arrived.Add(inFlight)
	dying := serve(t, func(http.ResponseWriter, *http.Request) {
		if !dead.Load() {
			arrived.Done()
			arrived.Wait()
			dead.Store(true)
		}
		hangUp()
	})
	g := newGroup(t, "origins: [%q, {url: %q, priority: 2}]", dying, serve(t, says("b")))
	for range inFlight {
		clients.Go(func() {
			if got := get(g); got != "b" {
				t.Error(got)
			}
		})
	}
	clients.Wait()
}

func TestSilenceIsRetriedOrReported(t *testing.T) {
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, protocol := range []string{"http1", "http2"} {
		g := newGroup(t, "timeout: 500ms, origins: [{url: %q, protocol: %s}]", silent, protocol)
		equal(t, protocol, get(g), "504 http_response_timeout")
	}
	equal(t, "with a standby", get(newGroup(t, "timeout: 1s, origins: [%q, {url: %q, priority: 2}]", silent, serve(t, says("b")))), "b")
}

func TestEjectionAndTheWayBack(t *testing.T) {
	var dead atomic.Bool
	var reached atomic.Int32
	a := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if reached.Add(1); dead.Load() {
			hangUp()
		}
		says("a")(w, r)
	})
	g := newGroup(t, "origins: [%q, {url: %q, priority: 2}]", a, serve(t, says("b")))
	dead.Store(true)
	equal(t, "answers", answers(g, 50), "map[b:50]")
	equal(t, "a was spared", reached.Load() < 10, true)
	equal(t, "status", g.Status()[0], Status{
		Group: "default", URL: a, Enabled: true, Reason: "requests fail: it gives no valid reply", Latency: g.Status()[0].Latency,
	})
	dead.Store(false)
	eventually(t, "a gets a trial", func() bool { return get(g) == "a" })
	equal(t, "answers", answers(g, 10), "map[a:10]")
}

// refuser speaks just enough HTTP/2 to refuse every stream.
func refuser(t *testing.T, refused *atomic.Int32) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(h2.ClientPreface)))
		framer := h2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for f, err := framer.ReadFrame(); err == nil; f, err = framer.ReadFrame() {
			if f.Header().Type == h2.FrameHeaders {
				refused.Add(1)
				_ = framer.WriteRSTStream(f.Header().StreamID, h2.ErrCodeRefusedStream)
			}
		}
	}()
	return "http://" + l.Addr().String()
}

func TestRefusedStreamIsSentAgainWhateverItsMethod(t *testing.T) {
	var refused atomic.Int32
	g := newGroup(t, "origins: [{url: %q, protocol: http2}, {url: %q, priority: 2}]", refuser(t, &refused), serve(t, echo))
	equal(t, "answer", question{method: "POST", body: "x", late: true}.put(g).body, "HTTP/1.1 www.shop.test x")
	equal(t, "refusals", refused.Load(), maxRefusals)
}
