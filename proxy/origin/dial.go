package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"lintel/cache/fb"
)

const (
	// dialTimeout bounds the look-up, the connection and the handshake of one attempt together.
	dialTimeout = 10 * time.Second
	// hastyDialTimeout takes its place while there is another origin to try.
	hastyDialTimeout = 3 * time.Second

	alpnHTTP1, alpnHTTP2 = "http/1.1", "h2"
)

var (
	errHandshake = errors.New("TLS handshake")
	errNoHTTP2   = errors.New("the origin does not speak HTTP/2")
)

// open makes a new connection, and says how long that took once the address was known.
func (e *Endpoint) open(ctx context.Context, protocol fb.Protocol) (l link, took time.Duration, err error) {
	var raw net.Conn
	if e.custom != nil {
		raw, err = e.custom(ctx)
	} else {
		raw, took, err = e.dial(ctx)
	}
	if err == nil && e.tls != nil {
		raw, protocol, err = e.handshake(ctx, raw, protocol)
	}
	switch {
	case err != nil:
		return link{}, 0, err
	case protocol == fb.ProtocolHTTP2:
		l, err = e.share(ctx, raw)
		return l, took, err
	}
	return link{conn: e.newConn(raw)}, took, nil
}

func (e *Endpoint) dial(ctx context.Context) (net.Conn, time.Duration, error) {
	addresses, err := e.host.addresses(ctx)
	if err == nil {
		addresses, err = e.host.permitted(addresses)
	}
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	raw, err := e.host.dial(ctx, addresses)
	return raw, time.Since(began), err
}

// handshake returns the protocol that was agreed. It closes plain if it fails.
func (e *Endpoint) handshake(ctx context.Context, plain net.Conn, wanted fb.Protocol) (net.Conn, fb.Protocol, error) {
	config := e.tls.Clone()
	if wanted != fb.ProtocolHTTP1 {
		config.NextProtos = append(config.NextProtos, alpnHTTP2)
	}
	if wanted != fb.ProtocolHTTP2 {
		config.NextProtos = append(config.NextProtos, alpnHTTP1)
	}
	secure := tls.Client(&valve{Conn: plain}, config)
	err := secure.HandshakeContext(ctx)
	agreed := fb.ProtocolHTTP1
	if secure.ConnectionState().NegotiatedProtocol == alpnHTTP2 {
		agreed = fb.ProtocolHTTP2
	}
	if err == nil && wanted == fb.ProtocolHTTP2 && agreed != wanted {
		err = errNoHTTP2
	}
	if err != nil {
		_ = plain.Close()
		return nil, 0, fmt.Errorf("%w: %w", errHandshake, err)
	}
	if wanted == fb.ProtocolAuto {
		e.choseHTTP1.Store(agreed == fb.ProtocolHTTP1)
	}
	return secure, agreed, nil
}

// dial connects the trip to its origin. It does so on a goroutine of its own: this one is then free to
// notice a client that leaves, and its stack, which an idle client keeps, stays small.
func (t *Trip) dial(protocol fb.Protocol) (l link, err error) {
	if e := t.member.endpoint; e.instant {
		l, _, err = e.open(context.Background(), protocol)
		return l, err
	}
	limit := dialTimeout
	if t.choice.more() {
		limit = hastyDialTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(limit, t.group.silence))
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
		var took time.Duration
		l, took, err = t.member.endpoint.connect(ctx, protocol)
		t.group.noteConnection(t.member, took)
	}()
	slow := time.NewTimer(patience)
	defer slow.Stop()
	for {
		select {
		case <-done:
			return l, err
		case <-slow.C:
			if t.whole() || t.multiplexed() {
				t.watchClient()
			}
			slow.Reset(t.checkAlarm(limit))
		}
	}
}
