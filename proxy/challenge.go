package proxy

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net/http"
	"slices"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"

	"lintel/cache/tenant"
	"lintel/proxy/certs"
)

const (
	challengePath = "/.well-known/acme-challenge/"
	alpnChallenge = acmez.ACMETLS1Protocol
)

// answersChallenge answers an authority's HTTP-01 request. Any other token is left to the tenant's routes.
func (s *Server) answersChallenge(p *passage) bool {
	token, asks := bytes.CutPrefix(pathOf(p.Request.Target), []byte(challengePath))
	if !asks {
		return false
	}
	answer := certs.ChallengesIn(s.config.RunDir).Answer(certs.Challenge{Type: acme.ChallengeTypeHTTP01, Host: string(p.host)})
	if pending, _, found := bytes.Cut(answer, []byte(".")); !found || !bytes.Equal(pending, token) {
		return false
	}
	p.replyItself(http.StatusOK, answer)
	p.Response.Header.Add(p.Text("Cache-Control"), p.Text("no-store"))
	return true
}

// challengeConfig returns what answers an authority's TLS-ALPN-01 handshake, or nil if hello is none.
func (s *Server) challengeConfig(hello *tls.ClientHelloInfo, host string) (*tls.Config, error) {
	if !slices.Equal(hello.SupportedProtos, []string{alpnChallenge}) {
		return nil, nil
	}
	answer := certs.ChallengesIn(s.config.RunDir).Answer(certs.Challenge{Type: acme.ChallengeTypeTLSALPN01, Host: host})
	if answer == nil {
		return nil, nil
	}
	proof, err := acmez.TLSALPN01ChallengeCert(acme.Challenge{Identifier: acme.Identifier{Type: "dns", Value: host}, KeyAuthorization: string(answer)})
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, CipherSuites: cipherSuites, NextProtos: []string{alpnChallenge},
		Certificates: []tls.Certificate{*proof}, SessionTicketsDisabled: true,
	}, nil
}

// automaticSet chooses for a tenant that has acme: the host's issued certificate, or the imported one,
// or the cluster's, whichever is the first that is good now.
func (s *Server) automaticSet(a *assembly, host string, now time.Time) *certs.Set {
	if issued, _, err := s.holdShared(tenant.IssuedFor(host)); err == nil {
		defer issued.release()
		if set := issued.revision.certs; set.IsGoodFor(host, now) {
			return set
		}
	} else {
		s.noteDamage(err)
	}
	if imported := cmp.Or(a.certificate, a.whole().certs); imported.IsGoodFor(host, now) {
		return imported
	}
	return a.whole().interim
}
