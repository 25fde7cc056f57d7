package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/block"
	"lintel/proxy/handoff"
	"lintel/proxy/shard"
	"lintel/proxy/signature"
)

// hang is how long a test waits for something that should happen at once.
const hang = 20 * time.Second

// rig is a node's cache with workers around it, each behind a listener that stands for the ingress.
type rig struct {
	t         testing.TB
	dir       string
	store     *store.Store
	shards    shard.Map
	widths    shard.Widths
	workers   []*Server
	addresses []string
	relays    []net.Listener
	revision  uint64
	blocks    block.Paths
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(began) > hang {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(hang):
		t.Fatalf("never happened: %s", what)
		panic("unreachable")
	}
}

// failOnError fails the test if the proxy logs an error, as it does for a panic.
type failOnError struct{ t testing.TB }

func (f failOnError) Write(line []byte) (int, error) {
	f.t.Errorf("%s", line)
	return len(line), nil
}

func newRig(t testing.TB, workers int, adjust ...func(*settings)) *rig {
	dir := t.TempDir()
	r := &rig{t: t, dir: dir, store: must(store.Open(dir)), shards: shard.New("node", workers)}
	cache := must(store.OpenReader(dir))
	t.Cleanup(func() { cache.Close(); r.store.Close() })
	r.blocks = block.Paths{Cache: dir, Dir: t.TempDir(), Run: t.TempDir()}
	settings := defaultSettings()
	for _, change := range adjust {
		change(&settings)
	}
	for range workers {
		r.relays = append(r.relays, listen(t))
	}
	for i := range workers {
		s := startServer(Config{
			NodeID: "node", Worker: i, Shards: r.shards.Widened(&r.widths), Cache: cache, Signatures: must(signature.Open(t.TempDir())),
			Log:    slog.New(slog.NewTextHandler(failOnError{t}, &slog.HandlerOptions{Level: slog.LevelError})),
			Blocks: must(block.NewReader(r.blocks, slog.New(slog.DiscardHandler))),
			DialRelay: func(ctx context.Context, worker int) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", r.relays[worker].Addr().String())
			},
		}, settings)
		front := listen(t)
		var serving sync.WaitGroup
		serving.Go(func() {
			if err := s.ServeRelay(r.relays[i]); err != nil {
				t.Error(err)
			}
		})
		serving.Go(func() {
			for conn, err := front.Accept(); err == nil; conn, err = front.Accept() {
				s.ServeConn(handoff.Conn{TCPConn: conn.(*net.TCPConn)})
			}
		})
		t.Cleanup(func() {
			front.Close()
			ctx, cancel := context.WithTimeout(context.Background(), hang)
			defer cancel()
			if err := s.Shutdown(ctx); err != nil {
				t.Errorf("a connection outlived its client: %v", err)
			}
			serving.Wait()
		})
		r.workers, r.addresses = append(r.workers, s), append(r.addresses, front.Addr().String())
	}
	return r
}

// shop is a rig of one worker, whose tenant shop.test has these origins.
func shop(t testing.TB, origins ...string) *rig {
	r := newRig(t, 1)
	r.put("shop", origins...)
	return r
}

func flatTenant(name string, revision uint64, origins ...string) []byte {
	document := fmt.Sprintf(`{"hosts": ["%s.test"], "origins": %s}`, name, must(json.Marshal(origins)))
	return translate.Tenant(must(tenant.ParseAs(name, []byte(document))), revision)
}

func (r *rig) stage(name string, origins ...string) store.Location {
	r.revision++
	return must(r.store.Stage([][]byte{flatTenant(name, r.revision, origins...)}))[0]
}

func (r *rig) commit(name string, l store.Location) {
	check(r.t, r.store.Commit([]store.Swap{{Name: name, Location: l}}, nil))
}

func (r *rig) put(name string, origins ...string) { r.commit(name, r.stage(name, origins...)) }

// settled sums a worker's tallies once its connections have closed.
func (r *rig) settled(worker int) (requests, failures uint64) {
	eventually(r.t, "the connections close", func() bool { return r.workers[worker].Connections() == 0 })
	for _, tally := range r.workers[worker].DrainTallies() {
		requests, failures = requests+tally.Requests, failures+tally.Errors
	}
	return requests, failures
}

func (r *rig) wantTally(requests, failures uint64) {
	r.t.Helper()
	gotRequests, gotFailures := r.settled(0)
	equal(r.t, "requests and errors", [2]uint64{gotRequests, gotFailures}, [2]uint64{requests, failures})
}

func listen(t testing.TB) net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return l
}

// deadOrigin refuses connections: its port is held, by a connected socket, but nothing listens there.
func deadOrigin(t testing.TB) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", listen(t).Addr().String()))
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func httpOrigin(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func namedOrigin(t testing.TB, name string) string {
	return httpOrigin(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
}

// scriptedOrigin is an origin whose every byte the test writes.
type scriptedOrigin struct {
	t        testing.TB
	listener *net.TCPListener
	url      string
}

func newScriptedOrigin(t testing.TB) *scriptedOrigin {
	l := listen(t).(*net.TCPListener)
	return &scriptedOrigin{t: t, listener: l, url: "http://" + l.Addr().String()}
}

func (o *scriptedOrigin) accept() *peer {
	o.t.Helper()
	check(o.t, o.listener.SetDeadline(time.Now().Add(hang)))
	conn, err := o.listener.Accept()
	check(o.t, err)
	return newPeer(o.t, conn)
}

// scripted returns a rig, a client of it that has sent request, and the origin's end of that request.
func scripted(t testing.TB, request string, adjust ...func(*settings)) (r *rig, client, origin *peer) {
	o := newScriptedOrigin(t)
	r = newRig(t, 1, adjust...)
	r.put("shop", o.url)
	client = r.dial(0)
	client.send(request)
	return r, client, o.accept()
}

// peer is one end of a connection to the proxy.
type peer struct {
	*net.TCPConn
	t  testing.TB
	in *bufio.Reader
}

func newPeer(t testing.TB, conn net.Conn) *peer {
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(hang)))
	return &peer{TCPConn: conn.(*net.TCPConn), t: t, in: bufio.NewReader(conn)}
}

func (r *rig) dial(worker int) *peer { return newPeer(r.t, must(net.Dial("tcp", r.addresses[worker]))) }

func (p *peer) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	check(p.t, err)
}

// head reads the lines of a head as they are on the wire.
func (p *peer) head() (head string) {
	p.t.Helper()
	for line := ""; line != "\r\n"; head += line {
		var err error
		line, err = p.in.ReadString('\n')
		check(p.t, err)
	}
	return head
}

func (p *peer) expect(text string) {
	p.t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(p.in, got)
	check(p.t, err)
	equal(p.t, "bytes", string(got), text)
}

func (p *peer) expectEnd() {
	p.t.Helper()
	rest, err := io.ReadAll(p.in)
	check(p.t, err)
	equal(p.t, "bytes before the end", string(rest), "")
}

type reply struct {
	status          int
	header, trailer http.Header
	body            string
	closes          bool
	err             error // of reading the body
}

func (p *peer) reply() reply {
	p.t.Helper()
	r, err := http.ReadResponse(p.in, nil)
	check(p.t, err)
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return reply{r.StatusCode, r.Header, r.Trailer, string(body), r.Close, err}
}

func (p *peer) ask(request string) reply {
	p.t.Helper()
	p.send(request)
	return p.reply()
}

// request is the head of an HTTP/1.1 request to shop.test.
func request(method, target string, fields ...string) string {
	head := method + " " + target + " HTTP/1.1\r\nHost: shop.test\r\n"
	for _, field := range fields {
		head += field + "\r\n"
	}
	return head + "\r\n"
}

func get(name string) string { return "GET / HTTP/1.1\r\nHost: " + name + ".test\r\n\r\n" }

const plainOK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
