package origin

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"lintel/proxy/http1"
)

func TestEndpointOutlivesItsRevisionForAWhile(t *testing.T) {
	pool := NewPool(&http1.Buffers{}, nil)
	address := Address{Host: "origin.test", Port: 80}
	first := pool.Endpoint("shop", address)
	first.Release()
	pool.Tidy(time.Now())
	if pool.Endpoint("shop", address) != first {
		t.Fatal("the next revision got another endpoint")
	}

	later := time.Now().Add(2 * maxIdleTime)
	if pool.Tidy(later); len(pool.endpoints) != 1 {
		t.Fatal("an endpoint was forgotten while it was held")
	}
	first.Release()
	if pool.Tidy(later); len(pool.endpoints)+len(pool.untidy) != 0 {
		t.Fatal("an endpoint that nobody holds was kept")
	}
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	pool := NewPool(&http1.Buffers{}, nil)
	var farEnds []net.Conn
	for port := range uint16(maxIdle/maxIdlePerEndpoint + 1) {
		e := pool.Endpoint("shop", Address{Port: port})
		for range maxIdlePerEndpoint + 1 {
			near, far := net.Pipe()
			if e.keepIdle(&conn{OriginConn: http1.NewOriginConn(near, pool.buffers)}) {
				farEnds = append(farEnds, far)
			}
		}
		if len(e.idle) > maxIdlePerEndpoint {
			t.Fatalf("one endpoint keeps %d connections", len(e.idle))
		}
	}
	if len(farEnds) != maxIdle {
		t.Fatalf("the pool keeps %d connections, want %d", len(farEnds), maxIdle)
	}
	pool.Close()
	for _, far := range farEnds {
		_ = far.SetReadDeadline(time.Now())
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("a connection outlived the pool: %v", err)
		}
	}
}
