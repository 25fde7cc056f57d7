package proxy

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	"lintel/proxy/certs"
	"lintel/proxy/handoff"
	"lintel/proxy/hostname"
	"lintel/proxy/http1"
	"lintel/proxy/share"
)

const (
	// ticketTidyInterval is how long a ticket key may outstay its time.
	ticketTidyInterval = time.Minute

	alpnHTTP2 = "h2"
)

var (
	alpnProtocols = []string{alpnHTTP2, "http/1.1", "http/1.0"}
	// cipherSuites are those of TLS 1.2 with forward secrecy and authenticated encryption, as all of 1.3's are.
	cipherSuites = []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	}
)

// secureState is what a worker's handshakes share.
type secureState struct {
	issuer  *certs.Issuer
	tickets *certs.Tickets
}

// initTLS comes after conns.init.
func (s *Server) initTLS() {
	s.tls.issuer = certs.NewIssuer(s.config.AuthorityFile, s.config.Vault)
	if s.config.RunDir == "" {
		s.tls.tickets = certs.NewTickets("", s.config.Log)
		return
	}
	s.tls.tickets = certs.NewTickets(filepath.Join(s.config.RunDir, "tickets"), s.config.Log)
	go s.tidyTickets()
}

func (s *Server) tidyTickets() {
	for {
		s.tls.tickets.Tidy(time.Now())
		select {
		case <-s.conns.drained:
			return
		case <-time.After(ticketTidyInterval):
		}
	}
}

// covers reports whether the connection may carry a request for a normalised host.
func (c *caller) covers(host []byte) bool {
	return c.certificate == nil || len(host) == 0 || c.certificate.Covers(host)
}

// startTLS is start for a connection to the HTTPS port.
func (s *Server) startTLS(c handoff.Conn, from caller) {
	// A method begins with a capital, and no TLS record does.
	if len(c.Preread) > 0 && 'A' <= c.Preread[0] && c.Preread[0] <= 'Z' {
		from.wrongPort = true
		s.start(c.TCPConn, c.Preread, from)
		return
	}
	from.tls, from.started = true, true
	h := &handshake{server: s, socket: c.TCPConn, from: from}
	if !s.conns.add(h, nil) {
		h.Abort()
		return
	}
	go h.run(c.Preread)
}

// handshake is a connection until it has settled on a tenant and a protocol.
type handshake struct {
	server *Server
	socket net.Conn
	from   caller
	turn   share.Turn
}

// Drain does nothing: the client has yet to make its first request.
func (*handshake) Drain() {}

func (h *handshake) Abort() {
	_ = h.socket.Close()
	h.from.seat.Leave()
}

// Evict implements share.Holder.
func (h *handshake) Evict(share.Cause) { _ = h.socket.Close() }

// run leaves the serving to a new goroutine, because a handshake makes its own stack large.
func (h *handshake) run(preread []byte) {
	s := h.server
	defer s.conns.remove(h)
	defer s.survive(h)

	conn := tls.Server(http1.NewTransport(h.socket, preread), h.config())
	if err := h.complete(conn); err != nil {
		s.config.Log.Debug("a TLS handshake failed", "peer", h.from.peer, "error", err)
		h.Abort()
	} else if protocol := conn.ConnectionState().NegotiatedProtocol; protocol == alpnChallenge {
		h.Abort() // the handshake was the answer
	} else if protocol == alpnHTTP2 {
		s.startHTTP2(conn, &h.from)
	} else {
		s.start(conn, nil, h.from)
	}
}

func (h *handshake) complete(conn *tls.Conn) error {
	defer h.turn.End()
	if err := conn.SetDeadline(time.Now().Add(h.server.settings.client.Head)); err != nil {
		return err
	}
	if err := conn.Handshake(); err != nil {
		return err
	}
	h.from.seat.Settle()
	h.from.tlsVersion = conn.ConnectionState().Version
	return conn.SetDeadline(time.Time{})
}

// awaitTurn comes before the costly part, and as soon as the tenant is known.
func (h *handshake) awaitTurn(key uint64) error {
	h.from.seat.Name(key)
	h.server.shares.Prepare(&h.turn)
	need := share.Need{Holder: h, Cost: share.HandshakeCost, Memory: turnMemory}
	if verdict := h.turn.Begin(key, need, time.Now()); verdict.Shed {
		h.server.config.Recorder.CountClosed(verdict.Cause)
		return verdict.Cause
	}
	return nil
}

// config is for one connection, because the hooks for tickets are not told whose they are.
func (h *handshake) config() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, CipherSuites: cipherSuites, NextProtos: alpnProtocols,
		DynamicRecordSizingDisabled: true, // each record is a system call
		GetConfigForClient:          h.choose,
		GetCertificate:              h.present,
		WrapSession:                 h.seal,
		UnwrapSession:               h.open,
	}
}

// choose finds the tenant and its certificate. It runs first in every handshake, resumed or not.
func (h *handshake) choose(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	s := h.server
	var room [hostname.MaxLength]byte
	host, _ := hostname.Normalize(room[:0], []byte(hello.ServerName))
	if hello.ServerName == "" {
		host = hostname.OfAddress(room[:0], addressOf(h.socket.LocalAddr()))
	}
	ref, ok := s.config.Cache.Lookup(host)
	if !ok {
		return nil, h.awaitTurn(share.Nobody)
	}
	if err := h.awaitTurn(ref.Key); err != nil {
		return nil, err
	}
	a, err := s.assembleToGreet(ref.Location)
	if err == nil {
		defer a.release()
		if a.whole().interim != nil {
			if config, err := s.challengeConfig(hello, string(host)); config != nil || err != nil {
				return config, err
			}
		}
		h.from.handedFor = ref.Key
		h.from.certificate, err = s.certificateFor(&a, string(host))
		if clients := a.whole().clients; clients != nil && err == nil {
			return h.askForCertificate(clients), nil
		}
	}
	if now := time.Now().Unix(); err != nil && s.complained.Swap(now) != now {
		s.config.Log.Warn("a tenant has no certificate to present", "host", string(host), "error", err)
	}
	return nil, err
}

func (s *Server) certificateFor(a *assembly, host string) (*certs.Certificate, error) {
	set := cmp.Or(a.certificate, a.whole().certs)
	if a.whole().interim != nil {
		set = s.automaticSet(a, host, time.Now())
	}
	certificate, err := set.For(host, s.tls.issuer, time.Now())
	minted := int32(set.Minted())
	if charged := a.own.minted.Load(); minted > charged && a.own.minted.CompareAndSwap(charged, minted) {
		s.revisions.charge(a.own, int64(minted-charged)*certificateCost)
	}
	return certificate, err
}

// present gives none for a name that is no tenant's, which package tls words as unrecognized_name.
func (h *handshake) present(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if h.from.certificate == nil {
		return nil, nil
	}
	return &h.from.certificate.TLS, nil
}

func (h *handshake) seal(conn tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
	return h.server.tls.tickets.Seal(h.from.certificate, conn, session, time.Now())
}

func (h *handshake) open(ticket []byte, conn tls.ConnectionState) (*tls.SessionState, error) {
	if h.from.certificate == nil {
		return nil, nil
	}
	return h.server.tls.tickets.Open(h.from.certificate, conn, ticket, time.Now()), nil
}

func addressOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
