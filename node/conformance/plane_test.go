package conformance

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"lintel/cache/store"
	"lintel/proxy"
	"lintel/proxy/handoff"
	"lintel/proxy/shard"
)

const patience = 30 * time.Second

var (
	askedHosts = []string{"a.test", "b.test", "x.w.test", "y.w.test", "z.w.test", "nobody.test"}
	askedPaths = []string{"/", "/api/me", "/API/v1/a?q=1", "/login", "/caf%C3%A9"}
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// plane is a real cache with one real worker.
type plane struct {
	*proxy.Server
	dir    string
	store  *store.Store
	reader *store.Reader
	front  *net.TCPListener
	closed sync.Once
}

func newPlane(parent string) *plane {
	p := &plane{dir: must(os.MkdirTemp(parent, "cache"))}
	p.store = must(store.Open(p.dir))
	p.reader = must(store.OpenReader(p.dir))
	p.front = must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	p.Server = proxy.NewServer(proxy.Config{NodeID: "node", Shards: shard.New("node", 1), Cache: p.reader, Log: slog.New(slog.DiscardHandler)})
	return p
}

func (p *plane) close() {
	p.closed.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(p.front.Close())
		check(p.Shutdown(ctx))
		check(p.reader.Close())
		check(p.store.Close())
		check(os.RemoveAll(p.dir))
	})
}

// apply swaps as a master does. Flats has the translation of each draft that is not a deletion.
func (p *plane) apply(c change, flats map[uint64][]byte) {
	var swaps []store.Swap
	for _, d := range c {
		swap := store.Swap{Name: d.name}
		if d.document != nil {
			swap.Location = must(p.store.Stage([][]byte{flats[d.revision]}))[0]
			check(p.Load(swap.Location))
		}
		swaps = append(swaps, swap)
	}
	check(p.store.Commit(swaps, nil))
	p.Sweep()
}

type question struct {
	tls        bool
	host, path string
}

type answer struct {
	certificate            string // its DER
	status                 int    // 0 if there was no handshake
	location, stamp, route string
}

// survey asks every question.
func (p *plane) survey() map[question]answer {
	answers := map[question]answer{}
	for _, host := range askedHosts {
		p.visit(false, host, answers)
		p.visit(true, host, answers)
	}
	return answers
}

func (p *plane) visit(secure bool, host string, answers map[question]answer) {
	socket := must(net.DialTCP("tcp", nil, p.front.Addr().(*net.TCPAddr)))
	defer socket.Close()
	check(socket.SetLinger(0)) // a long run would use up the ports
	check(socket.SetDeadline(time.Now().Add(patience)))
	p.ServeConn(handoff.Conn{TCPConn: must(p.front.AcceptTCP()), TLS: secure})

	var conn net.Conn = socket
	var certificate string
	if secure {
		client := tls.Client(socket, &tls.Config{ServerName: host, InsecureSkipVerify: true}) // the test compares the certificate itself
		if client.Handshake() != nil {
			answers[question{secure, host, ""}] = answer{}
			return
		}
		conn, certificate = client, string(client.ConnectionState().PeerCertificates[0].Raw)
	}
	in := bufio.NewReader(conn)
	for _, path := range askedPaths {
		must(fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host))
		r, err := http.ReadResponse(in, nil)
		check(err)
		must(io.Copy(io.Discard, r.Body))
		check(r.Body.Close())
		answers[question{secure, host, path}] = answer{certificate, r.StatusCode, r.Header.Get("Location"), r.Header.Get("Stamp"), r.Header.Get("Route")}
		if r.Close {
			return
		}
	}
}
