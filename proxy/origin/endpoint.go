package origin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/cache/translate"
	"lintel/proxy/exchange"
	"lintel/proxy/guard"
)

// DialFunc opens a connection that is ready for HTTP.
type DialFunc func(ctx context.Context) (net.Conn, error)

// endpointKey is all that must be equal for a connection to be shared.
type endpointKey struct {
	tenant   string
	url      string
	settings [sha256.Size]byte // the protocol, the fence and those of TLS
}

// Endpoint is one origin of one tenant, reached in one way. It is kept from one revision to the next.
type Endpoint struct {
	pool     *Pool
	key      endpointKey
	protocol fb.Protocol
	custom   DialFunc // if set, there is no host and no TLS
	instant  bool     // custom never waits
	host     *host
	tls      *tls.Config // nil if it is plain
	fleeting bool        // serves one probe, and is not tidied

	choseHTTP1 atomic.Bool // when it was last offered both

	// Guarded by pool.mu.
	idle     []*conn // oldest first
	shared   []*sharedConn
	dialling chan struct{} // closed when the dial for a shared connection ends
	holders  int
	released time.Time
	untidy   bool
}

// Custom returns an endpoint of the caller's own, which is reached through dial and never released.
// It is spoken to in HTTP/1.1.
func (p *Pool) Custom(dial DialFunc) *Endpoint {
	return &Endpoint{pool: p, protocol: fb.ProtocolHTTP1, custom: dial, holders: 1}
}

// StandIn is Custom for a dial that never waits, and so needs no watching.
func (p *Pool) StandIn(dial DialFunc) *Endpoint {
	e := p.Custom(dial)
	e.instant = true
	return e
}

// CustomHTTP2 is Custom for h2c. A request to upgrade still goes in HTTP/1.1, through the same dial.
func (p *Pool) CustomHTTP2(dial DialFunc) *Endpoint {
	e := p.Custom(dial)
	e.protocol = fb.ProtocolHTTP2
	return e
}

// newEndpoint returns an endpoint that the pool does not know yet.
func (p *Pool) newEndpoint(tenant string, o *fb.Origin) (*Endpoint, error) {
	e := &Endpoint{pool: p, protocol: o.Protocol(), host: newHost(p, string(o.Host()), o.Port())}
	e.host.fence = guard.NewFence(translate.FenceOf(o))
	var certificate, key []byte
	if client := o.Client(nil); client != nil {
		opened, err := p.config.Vault.Open(client.Key())
		if err != nil {
			return nil, fmt.Errorf("its client key: %w", err)
		}
		certificate, key = client.Certificate(), opened
	}
	scheme := "http://"
	if o.Tls() {
		scheme = "https://"
		e.tls = &tls.Config{
			ServerName: cmp.Or(string(o.ServerName()), e.host.name),
			// The cache has one entry for each server name.
			ClientSessionCache: tls.NewLRUClientSessionCache(1),
			RootCAs:            p.config.Roots,
		}
		if err := addCredentials(e.tls, o.Ca(), certificate, key); err != nil {
			return nil, err
		}
	}
	e.key = endpointKey{
		tenant:   tenant,
		url:      scheme + net.JoinHostPort(e.host.name, strconv.Itoa(int(o.Port()))),
		settings: sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %q %q", e.protocol, o.Fence(), o.ServerName(), o.Ca(), certificate, key)),
	}
	return e, nil
}

func addCredentials(config *tls.Config, ca, certificate, key []byte) error {
	if len(ca) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return errors.New("its CA holds no certificate")
		}
	}
	if len(certificate) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return fmt.Errorf("its client certificate: %w", err)
		}
		// Given whichever issuers the origin says that it accepts, since many say it wrongly.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return nil
}

// once returns a twin of e with no connections, for one request, and the function to call after it.
func (e *Endpoint) once() (twin *Endpoint, done func()) {
	twin = &Endpoint{pool: e.pool, protocol: e.protocol, host: e.host, tls: e.tls, fleeting: true}
	return twin, func() {
		for _, c := range twin.shared {
			c.Close()
		}
	}
}

// protocolFor says how r must be sent. Auto leaves it to ALPN.
func (e *Endpoint) protocolFor(r *exchange.Request) fb.Protocol {
	switch {
	case len(r.Upgrade) > 0:
		return fb.ProtocolHTTP1
	case e.protocol != fb.ProtocolAuto || e.tls != nil:
		return e.protocol
	case isGRPC(r):
		return fb.ProtocolHTTP2
	}
	return fb.ProtocolHTTP1
}

// isGRPC is false of gRPC-Web, which HTTP/1.1 can carry.
func isGRPC(r *exchange.Request) bool {
	const grpc = "application/grpc"
	if r.Version == "" || r.Version[0] != '2' {
		return false
	}
	kind, _ := r.Header.Get("Content-Type")
	if len(kind) > len(grpc) && (kind[len(grpc)] == '+' || kind[len(grpc)] == ';') {
		kind = kind[:len(grpc)]
	}
	return exchange.EqualFold(kind, grpc)
}
