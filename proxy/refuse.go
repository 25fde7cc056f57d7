package proxy

import (
	"bytes"
	"net/http"

	"lintel/proxy/exchange"
)

// screen refuses a request like those that have crashed its tenant's workers.
func (s *Server) screen(p *passage) {
	left := s.config.Signatures.Refuses(p.outcome.Tenant, p.outcome.Revision, p.Peer, p.Request.Method, pathOf(p.Request.Target), p.outcome.Began)
	if left > 0 {
		// A 5xx that is the client's doing counts neither for a revision nor against it.
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusServiceUnavailable, RetryAfter: left,
			Kind: "http_request_denied", Detail: "requests like this one have crashed the site's workers",
		})
		p.revision = nil
	}
}

func pathOf(target []byte) []byte {
	if query := bytes.IndexByte(target, '?'); query >= 0 {
		return target[:query]
	}
	return target
}
