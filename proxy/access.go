package proxy

import (
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"lintel/proxy/certs"
	"lintel/proxy/exchange"
	"lintel/proxy/route"
	"lintel/proxy/signed"
)

const (
	// clientCertField is RFC 9440's. Every field whose name begins so is Lintel's to write.
	clientCertField = "Client-Cert"
	// What it takes to check a signed URL, and a client's chain.
	signatureCost, chainCost = 2 * time.Microsecond, 150 * time.Microsecond
)

// isSample reports whether the request is a rehearsal's or a plan's. Those are taken to have what a
// tenant demands, or they would try nothing beyond the refusal.
func (p *passage) isSample() bool {
	_, is := p.Client.(sampleClient)
	return is
}

// needs names what a request had to show, to come as far as it has.
func (p *passage) needs() string {
	certificate := p.revision.clients != nil && !p.revision.clients.Optional
	switch signature := p.delivery != nil && p.delivery.signing != nil; {
	case certificate && signature:
		return "a client certificate and a signed URL"
	case certificate:
		return "a client certificate"
	case signature:
		return "a signed URL"
	}
	return ""
}

// checkSignature takes the signature out of the target, so that no later phase sees it.
func checkSignature(p *passage, v *signed.Verifier) bool {
	if p.isSample() {
		return true
	}
	p.turn.Charge(signatureCost)
	p.outcome.Target = signed.WithoutSignature(p.outcome.Target)
	target, err := v.Verify(p.Scratch(), p.Request.Target, p.outcome.Began)
	switch {
	case err == nil:
		p.retarget(target)
	case errors.Is(err, signed.ErrMismatch), errors.Is(err, signed.ErrUnknownKey):
		// The gates count these, since a revision with a wrong key causes them.
		p.Fail(&exchange.Failure{Blame: exchange.BlameClient, Status: http.StatusForbidden, Kind: "http_request_denied", Detail: err.Error()})
	default:
		p.Fail(exchange.BadRequest(http.StatusForbidden, err.Error()))
	}
	return err == nil
}

// skirtsSignature reports whether an origin could take the request's path for one of another route, which wants a signature.
func (p *passage) skirtsSignature(match route.Match) bool {
	loose, differs := route.Loosely(p.Request.Target)
	if !differs {
		return false
	}
	other, ok := p.revision.routes.Match(p.TLS, p.host, loose)
	if !ok || other.Route.Index == match.Route.Index {
		return false
	}
	d := p.revision.deliveries[other.Route.Index]
	return d != nil && d.signing != nil
}

// askForCertificate returns the handshake's config, for a tenant that has client_auth.
func (h *handshake) askForCertificate(clients *certs.Clients) *tls.Config {
	config := h.config()
	h.from.certificate, h.from.credential = clients.Ask(config, h.from.certificate)
	return config
}

func isClientClaim(f exchange.Field) bool { return startsLike(f.Name, "client-cert") }

// authenticate judges the connection's credential by the request's own revision, whatever the handshake
// was told. Its refusals are what the tenant asked for, and count neither for a revision nor against it.
func authenticate(p *passage, clients *certs.Clients) bool {
	p.Request.Header.DeleteFunc(isClientClaim) // a trusted proxy's too
	shown := p.from.credential
	switch secure := p.from.tls || p.from.relayed && p.TLS; {
	case p.isSample(), !secure && clients.Optional:
		return true
	case !secure:
		p.Fail(exchange.BadRequest(http.StatusForbidden, "a client certificate is required, which takes HTTPS"))
		return false
	case !clients.Asked(shown):
		p.turnAway(http.StatusMisdirectedRequest, "this connection was not asked for a client certificate for the site; open a new one")
		return false
	}
	if !clients.Settled(shown) {
		p.turn.Charge(chainCost)
	}
	identity, err := clients.Identify(shown, p.outcome.Began)
	switch {
	case err != nil && clients.Changed(shown):
		p.turnAway(http.StatusMisdirectedRequest, "the site has changed which client certificates it takes; open a new connection")
	case err != nil:
		p.turnAway(http.StatusForbidden, err.Error())
	case identity != nil:
		h := &p.Request.Header
		h.Add(p.Text(clientCertField), identity.Certificate)
		h.Add(p.Text(clientCertField+"-Subject"), identity.Subject)
		h.Add(p.Text(clientCertField+"-Fingerprint"), identity.Fingerprint)
	}
	return err == nil
}

// turnAway also ends the connection, since only another handshake can do better.
func (p *passage) turnAway(status int, detail string) {
	p.Fail(exchange.BadRequest(status, detail))
	if !p.from.relayed {
		p.from.stay.conn.Drain()
	}
}
