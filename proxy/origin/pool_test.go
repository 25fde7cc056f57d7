package origin

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestEndpointOutlivesItsRevisionForAWhile(t *testing.T) {
	pool := newWorker(t, Config{})
	const origins = "origins: ['http://origin.test']"
	first := compile(pool, origins)
	first.Release()
	pool.Tidy(time.Now())
	next := compile(pool, origins)
	if next.only.endpoint != first.only.endpoint {
		t.Fatal("the next revision got another endpoint")
	}

	later := time.Now().Add(2 * maxIdleTime)
	if pool.Tidy(later); len(pool.endpoints) != 1 {
		t.Fatal("an endpoint was forgotten while it was held")
	}
	next.Release()
	if pool.Tidy(later); len(pool.endpoints)+len(pool.untidy) != 0 {
		t.Fatal("an endpoint that nobody holds was kept")
	}
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	pool := newWorker(t, Config{})
	var farEnds []net.Conn
	for range maxIdle/maxIdlePerEndpoint + 1 {
		e := pool.Custom(nil)
		for range maxIdlePerEndpoint + 1 {
			near, far := net.Pipe()
			if e.keepIdle(e.newConn(near)) {
				farEnds = append(farEnds, far)
			}
		}
		if len(e.idle) > maxIdlePerEndpoint || len(e.idle) < maxIdlePerEndpoint/4 { // the last finds the pool full
			t.Fatalf("one endpoint keeps %d connections", len(e.idle))
		}
	}
	if pool.idle != maxIdle {
		t.Fatalf("the pool keeps %d connections, want %d", pool.idle, maxIdle)
	}
	pool.Close()
	for _, far := range farEnds {
		_ = far.SetReadDeadline(time.Now())
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("a connection outlived the pool: %v", err)
		}
	}
}
