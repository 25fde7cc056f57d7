package clusterport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"lintel/node/keyring"
)

// With a secret, the greeting goes inside TLS, after an exchange that picks the key:
//
//	→ LINTEL/1 tls KEY KEY
//	← OK KEY   or   NO REASON
//
// A caller that cannot name a key never sees the certificate, against which it
// could try guesses at leisure.
const (
	secured Service = "tls"

	wrongSecret    = "that node has another cluster secret; give this one the same with --secret-file or --secret"
	missingSecret  = "that node has a cluster secret, and this one has none; give it with --secret-file or --secret"
	needlessSecret = "that node has no cluster secret, and this one has; start all with the same --secret, or all without"

	complaintInterval = 30 * time.Second
)

// guard is what a Port knows of the secret.
type guard struct {
	keys *keyring.Ring // nil without a secret
	log  *slog.Logger

	mu         sync.Mutex
	complained time.Time
	refused    int
}

// Protect gives the port its keys, or nil for none. It must come before SetCluster and Dial.
func (p *Port) Protect(keys *keyring.Ring, log *slog.Logger) {
	p.guard.Store(&guard{keys: keys, log: log})
}

// Keys returns what Protect was given.
func (p *Port) Keys() *keyring.Ring { return p.guard.Load().keys }

// offerKeys is the caller's half of the exchange.
func offerKeys(conn net.Conn, ring *keyring.Ring) (net.Conn, error) {
	keys := ring.Keys()
	name, err := ask(conn, secured, keys[0].Name, keys[len(keys)-1].Name)
	if err != nil {
		return nil, err
	}
	key := named(keys, name)
	if key == nil {
		return nil, errors.New(wrongSecret)
	}
	return handshake(tls.Client(conn, key.TLS), key)
}

// acceptKeys is the other half. It returns nil for a caller that it has turned away.
func (g *guard) acceptKeys(conn net.Conn, names []string) net.Conn {
	if g.keys == nil {
		g.refuse(conn, needlessSecret, "it has a cluster secret, and this node has none")
		return nil
	}
	key := named(g.keys.Keys(), names...)
	if key == nil {
		g.refuse(conn, wrongSecret, "its cluster secret is not this node's")
		return nil
	}
	fmt.Fprintln(conn, "OK", key.Name)
	inner, _ := handshake(tls.Server(conn, key.TLS), key) // most often, the caller has given up
	return inner
}

func named(keys []*keyring.Key, names ...string) *keyring.Key {
	for _, key := range keys {
		if slices.Contains(names, key.Name) {
			return key
		}
	}
	return nil
}

// refuse tells the caller its refusal, and the log the cause, though not every time.
func (g *guard) refuse(conn net.Conn, refusal, cause string) {
	fmt.Fprintln(conn, "NO", refusal)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refused++; time.Since(g.complained) >= complaintInterval {
		g.log.Warn("turned a caller away from the cluster port", "from", conn.RemoteAddr(), "cause", cause, "times", g.refused)
		g.complained, g.refused = time.Now(), 0
	}
}

// keyedConn ends when its key is dropped: who knew the old secret must not stay on.
type keyedConn struct {
	*tls.Conn
	unbind func() bool
}

func handshake(conn *tls.Conn, key *keyring.Key) (net.Conn, error) {
	if err := conn.Handshake(); err != nil {
		return nil, fmt.Errorf("TLS under the cluster secret: %w", err)
	}
	return &keyedConn{Conn: conn, unbind: key.AfterDrop(func() { conn.NetConn().Close() })}, nil
}

// Close sends no alert, which could wait on a peer that is stuck. Every service frames its own messages.
func (c *keyedConn) Close() error {
	c.unbind()
	return c.NetConn().Close()
}
