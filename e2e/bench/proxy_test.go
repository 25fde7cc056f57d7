//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"
)

const idleConnections = 10_000

// work does something to a contender for a while, and returns how many units it did.
type work func(t *testing.T, c contender, lasting time.Duration) float64

func keepAlive(t *testing.T, c contender, lasting time.Duration) float64 {
	return wrk(t, url("http", c.HTTP), lasting)
}

// interleave gives each contender a turn in each round, so that a slow minute of the machine falls on all.
func interleave(t *testing.T, contenders []contender, measure work) figures {
	f := figures{}
	for _, c := range contenders {
		measure(t, c, time.Second) // to warm it up
	}
	for range *rounds {
		for _, c := range contenders {
			f[c.name] = append(f[c.name], measure(t, c, *duration))
		}
	}
	return f
}

// cpuOf measures the CPU time of each unit of work, in microseconds.
func cpuOf(do work) work {
	return func(t *testing.T, c contender, lasting time.Duration) float64 {
		before := c.cpu()
		units := do(t, c, lasting)
		return float64((c.cpu() - before).Microseconds()) / units
	}
}

func TestRequestPath(t *testing.T) {
	prepare(t, "nginx", "haproxy", "caddy", "wrk", "h2load")
	s, results := newSite(t), table{names: contenderNames()}
	defer results.print()
	var contenders []contender
	for _, name := range results.names {
		contenders = append(contenders, s.start(t, name))
	}
	for _, row := range cpuRows() {
		t.Run(row.id, func(t *testing.T) {
			results.add(t, row.title, interleave(t, contenders, cpuOf(row.do)), row.targets...)
		})
	}
	t.Run("latency", func(t *testing.T) {
		rate := keepAlive(t, s.start(t, caddy), *duration) / duration.Seconds() / 2
		f := interleave(t, contenders, func(t *testing.T, c contender, lasting time.Duration) float64 { return p99(t, c.HTTP, rate, lasting) })
		results.add(t, fmt.Sprintf("p99 at half of Caddy's top rate (%.0f a second), ms", rate), f, target{1, caddy})
	})
	t.Run("idle", func(t *testing.T) {
		f := figures{}
		for _, name := range results.names {
			// A fresh process has no free memory from earlier work to hide the cost in.
			t.Run(name, func(t *testing.T) { f[name] = []float64{idleCost(t, s.start(t, name))} })
		}
		results.add(t, "10,000 idle keep-alive connections, KiB each", f, target{factor: 12})
	})
}

type cpuRow struct {
	id, title string
	do        work
	targets   []target
}

func cpuRows() []cpuRow {
	small, upload := head("GET /", "Connection: close"), make([]byte, largeSize)
	const mebibytes = largeSize >> 20
	return []cpuRow{
		{"http1", "HTTP/1.1 keep-alive, µs a request", keepAlive, []target{{1.3, nginx}, {0.4, caddy}}},
		{"tls", "The same over TLS", func(t *testing.T, c contender, lasting time.Duration) float64 {
			return wrk(t, url("https", c.HTTPS), lasting)
		}, []target{{1.5, nginx}, {0.7, caddy}}},
		{"http2", "The same over HTTP/2", func(t *testing.T, c contender, lasting time.Duration) float64 {
			return h2load(t, "https", c.HTTPS, lasting)
		}, []target{{0.7, caddy}}},
		{"connect", "A new connection for each request", func(t *testing.T, c contender, lasting time.Duration) float64 {
			return repeat(t, connections, c.HTTP, lasting, func(conn net.Conn) error { return ask(conn, small, nil, smallSize) })
		}, []target{{1, caddy}}},
		{"handshake", "The same with a full TLS handshake", func(t *testing.T, c contender, lasting time.Duration) float64 {
			return repeat(t, connections, c.HTTPS, lasting, func(conn net.Conn) error { return ask(secure(conn), small, nil, smallSize) })
		}, []target{{1, caddy}}},
		{"download", "100 MiB replies, µs a MiB", func(t *testing.T, c contender, lasting time.Duration) float64 {
			return mebibytes * repeat(t, 2, c.HTTP, lasting, func(conn net.Conn) error { return ask(conn, head("GET /large"), nil, largeSize) })
		}, []target{{1.2, nginx}}},
		{"upload", "100 MiB uploads, µs a MiB", func(t *testing.T, c contender, lasting time.Duration) float64 {
			request := head("PUT /upload", fmt.Sprint("Content-Length: ", largeSize))
			return mebibytes * repeat(t, 2, c.HTTP, lasting, func(conn net.Conn) error { return ask(conn, request, bytes.NewReader(upload), 0) })
		}, []target{{1.2, nginx}}},
	}
}

// idleCost returns the memory of a connection that has made one request, in KiB.
func idleCost(t *testing.T, c contender) float64 {
	before := c.memory()
	for range idleConnections {
		conn, err := net.Dial("tcp", c.HTTP)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		if err := ask(conn, head("GET /"), nil, smallSize); err != nil {
			t.Fatal(err)
		}
	}
	return (c.memory() - before) / idleConnections
}
