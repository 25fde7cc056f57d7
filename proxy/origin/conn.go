package origin

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"lintel/proxy/http1"
)

// conn is an HTTP/1.1 connection to an endpoint.
type conn struct {
	*http1.OriginConn
	endpoint  *Endpoint
	address   netip.Addr
	secure    *tls.Conn // nil if it is plain
	idleSince time.Time
}

func (e *Endpoint) newConn(raw net.Conn) *conn {
	secure, _ := raw.(*tls.Conn)
	return &conn{OriginConn: http1.NewOriginConn(raw, e.pool.config.Buffers), endpoint: e, address: addressOf(raw), secure: secure}
}

// drained reports whether TLS holds nothing past the reply, which would be taken for the next one.
func (c *conn) drained() bool {
	if c.secure == nil {
		return true
	}
	v, ok := c.secure.NetConn().(*valve)
	if !ok {
		return false
	}
	v.shut = true
	n, err := c.secure.Read(v.probe[:])
	v.shut = false
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
}

// valve lies under TLS. While it is shut, TLS can return only what it has already taken in.
type valve struct {
	net.Conn
	shut  bool
	probe [1]byte
}

func (v *valve) Read(p []byte) (int, error) {
	if v.shut {
		return 0, os.ErrDeadlineExceeded // the one error that TLS recovers from
	}
	return v.Conn.Read(p)
}

// NetConn lets the codec find the socket.
func (v *valve) NetConn() net.Conn { return v.Conn }
