//go:build !race

package origin

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"lintel/proxy/exchange"
)

// parrot answers each read with the same reply, and allocates nothing for it.
func parrot(t *testing.T) int {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				in, reply := make([]byte, 4<<10), []byte("HTTP/1.1 204 No Content\r\n\r\n")
				for _, err := conn.Read(in); err == nil; _, err = conn.Read(in) {
					_, _ = conn.Write(reply)
				}
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

type loopback struct{}

func (loopback) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestGroupWithEverythingAllocatesNothing(t *testing.T) {
	g := compile(newWorker(t, Config{Health: newTable(t), Resolver: loopback{}}),
		"affinity: true, latency_band: 1m, probe: {interval: 1h}, origins: ['http://a.test:%d', {url: 'http://b.test:%d', host_header: b.test}]",
		parrot(t), parrot(t))
	var x exchange.Exchange
	var trip Trip
	var body exchange.BytesBody
	equal(t, "allocations", testing.AllocsPerRun(2000, func() {
		x.Reset()
		r := &x.Request
		x.Client, body.Rest = probeClient{}, x.Text("a=b")
		r.Method, r.Target, r.Authority, r.Length, r.Body = x.Text("POST"), x.Text("/"), x.Text("shop.test"), 3, &body
		r.Header.Add(x.Text("Cookie"), x.Text("a=1; b=2"))
		if trip.Send(&x, g); x.Failure != nil {
			t.Fatal(x.Failure.Detail)
		}
		trip.Finish()
	}), 0)
}
