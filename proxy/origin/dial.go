package origin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"lintel/proxy/http1"
)

// dialTimeout bounds the look-up, the connection and the handshake of one attempt together.
const dialTimeout = 10 * time.Second

var errHandshake = errors.New("TLS handshake")

// DialFunc opens a connection that is ready for HTTP/1.1.
type DialFunc func(ctx context.Context) (net.Conn, error)

func (a Address) dialer(roots *x509.CertPool) DialFunc {
	return func(ctx context.Context) (net.Conn, error) {
		var dialer net.Dialer
		plain, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))))
		if err != nil || !a.TLS {
			return plain, err
		}
		config := &tls.Config{ServerName: a.Host, RootCAs: roots, NextProtos: []string{"http/1.1"}}
		secure := tls.Client(&valve{Conn: plain}, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = plain.Close()
			return nil, fmt.Errorf("%w: %w", errHandshake, err)
		}
		return secure, nil
	}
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

// conn is a connection to an endpoint.
type conn struct {
	*http1.OriginConn
	endpoint  *Endpoint
	secure    *tls.Conn // nil if it is plain
	idleSince time.Time
}

func (e *Endpoint) connect(ctx context.Context) (*conn, error) {
	raw, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	secure, _ := raw.(*tls.Conn)
	return &conn{OriginConn: http1.NewOriginConn(raw, e.pool.buffers), endpoint: e, secure: secure}, nil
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

// dial connects the trip to e. It does so on a goroutine of its own: this one is then free to notice
// a client that leaves, and its stack, which an idle client keeps, stays small.
func (t *Trip) dial(e *Endpoint) (c *conn, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), min(dialTimeout, t.group.silence))
	defer cancel()
	t.mu.Lock()
	t.cancelDial = cancel
	if t.aborted != nil {
		cancel()
	}
	t.mu.Unlock()

	done := make(chan struct{})
	go func() {
		defer close(done)
		c, err = e.connect(ctx)
	}()
	slow := time.NewTimer(patience)
	defer slow.Stop()
	select {
	case <-done:
	case <-slow.C:
		if t.request.Whole() {
			t.watchClient()
		}
		<-done
	}
	return c, err
}
