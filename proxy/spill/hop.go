// Package spill carries a client's connection from one node to another, byte for byte.
//
// A hop is one TLS 1.3 connection, whose two ends both prove that they hold the cluster's Key:
//
//	→ a Request: whose connection it is
//	← a Verdict
//	↔ if that is Accepted, the client's stream, from its first byte
//
// Nothing of the client's is sent before the verdict, so after any failure until then the connection
// can still go elsewhere. Later, close_notify stands for a half-close, and any other end for a reset.
//
// The package neither dials nor listens, and does not decide what should spill. Credentials are safe
// for concurrent use, and a Hop has one owner.
package spill

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/crypto/cryptobyte"
)

// Request describes the connection that is offered.
type Request struct {
	Host   string // normalised
	Client netip.AddrPort
	TLS    bool // it came to the HTTPS port
	Placed bool // the node that offers it may not serve its tenant
}

// The flags of an encoded Request.
const (
	flagTLS = 1 << iota
	flagPlaced
)

// Verdict is the far node's answer. All but Accepted are errors.
type Verdict byte

// The verdicts.
const (
	Accepted Verdict = iota + 1
	UnknownHost
	Quarantined
	NoBetter
	Full
	NotPlaced
)

func (v Verdict) Error() string {
	switch v {
	case UnknownHost:
		return "that node does not have the host"
	case Quarantined:
		return "the tenant is in quarantine on that node"
	case NoBetter:
		return "the tenant's shard is no better on that node"
	case NotPlaced:
		return "the tenant is not placed on that node"
	case Full:
		return "that node takes no more connections"
	default:
		return fmt.Sprintf("verdict %d", byte(v))
	}
}

var (
	errMalformed = errors.New("the request for a hop is malformed")
	errCut       = errors.New("the hop was cut")
)

// Hop is one end of a hop.
type Hop struct{ conn *tls.Conn }

// Offer asks the node at the other end of conn to take a connection. It takes over conn, and ctx bounds
// only the asking. If the node declines, the error is its Verdict.
func (c *Credentials) Offer(ctx context.Context, conn net.Conn, r Request) (*Hop, error) {
	h := &Hop{tls.Client(strictConn{conn}, c.config)}
	return h.opening(ctx, func() error {
		message, err := r.encode()
		if err != nil {
			return err
		}
		if _, err := h.conn.Write(message); err != nil {
			return err
		}
		var verdict [1]byte
		if _, err := io.ReadFull(h.conn, verdict[:]); err != nil || Verdict(verdict[0]) == Accepted {
			return err
		}
		return Verdict(verdict[0])
	})
}

// Answer is the other side of Offer. It calls judge only for a caller that has proved itself.
func (c *Credentials) Answer(ctx context.Context, conn net.Conn, judge func(Request) Verdict) (*Hop, error) {
	h := &Hop{tls.Server(strictConn{conn}, c.config)}
	return h.opening(ctx, func() error {
		r, err := readRequest(h.conn)
		if err != nil {
			return err
		}
		verdict := judge(r)
		if _, err := h.conn.Write([]byte{byte(verdict)}); err != nil || verdict == Accepted {
			return err
		}
		return verdict
	})
}

// opening returns h if talk succeeds before ctx ends, and otherwise closes it.
func (h *Hop) opening(ctx context.Context, talk func() error) (*Hop, error) {
	keep := context.AfterFunc(ctx, func() { _ = h.conn.SetDeadline(time.Now()) })
	err := talk()
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		h.cut()
		return nil, err
	}
	return h, nil
}

// cut closes the hop without a close_notify.
func (h *Hop) cut() { _ = h.conn.NetConn().Close() }

// strictConn keeps package tls from taking the end of the TCP stream for a close_notify.
type strictConn struct{ net.Conn }

func (c strictConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	return n, err
}

// SetWriteDeadline allows any write as long as a slow client may need. Package tls would give a
// close_notify five seconds.
func (c strictConn) SetWriteDeadline(time.Time) error {
	return c.Conn.SetWriteDeadline(time.Now().Add(stallLimit))
}

// encode gives a length of two bytes, and then a byte of flags, the client, and the host.
func (r Request) encode() ([]byte, error) {
	client, err := r.Client.MarshalBinary()
	if err != nil {
		return nil, err
	}
	var flags uint8
	if r.TLS {
		flags |= flagTLS
	}
	if r.Placed {
		flags |= flagPlaced
	}
	var b cryptobyte.Builder
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(flags)
		b.AddUint8LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(client) })
		b.AddUint8LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(r.Host)) })
	})
	return b.Bytes()
}

func readRequest(from io.Reader) (r Request, err error) {
	var size [2]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return r, err
	}
	message := make(cryptobyte.String, binary.BigEndian.Uint16(size[:]))
	if _, err := io.ReadFull(from, message); err != nil {
		return r, err
	}
	var flags uint8
	var client, host cryptobyte.String
	if !message.ReadUint8(&flags) || !message.ReadUint8LengthPrefixed(&client) || !message.ReadUint8LengthPrefixed(&host) ||
		r.Client.UnmarshalBinary(client) != nil || !r.Client.IsValid() {
		return r, errMalformed
	}
	r.Host, r.TLS, r.Placed = string(host), flags&flagTLS != 0, flags&flagPlaced != 0
	return r, nil
}
