package proxy

import (
	"bytes"
	"net/http"
	"strconv"

	"lintel/proxy/exchange"
	"lintel/proxy/route"
)

const standardHTTPSPort = 443

// direct finds the request's route, and so its origin group and the target that the origin sees.
func (s *Server) direct(p *passage) {
	if p.revision.interim != nil && s.answersChallenge(p) {
		return
	}
	resolved, ok := route.Resolve(p.Scratch(), p.Request.Target)
	if !ok {
		p.Fail(exchange.BadRequest(http.StatusBadRequest, "the request's path is ambiguous"))
		return
	}
	sent := p.Request.Target
	p.retarget(resolved)
	if w := p.revision.firewall; w != nil && !s.guard(p, w, sent) {
		return
	}
	match, ok := p.revision.routes.Match(p.TLS, p.host, p.Request.Target)
	if !ok {
		p.Fail(notFound("no route of the tenant matches this request"))
		return
	}
	p.outcome.Route = match.Route.Name
	if match.Route.HTTPSRedirect && !p.TLS {
		s.redirectToHTTPS(p)
		return
	}
	if clients := p.revision.clients; clients != nil && !authenticate(p, clients) {
		return
	}
	if p.revision.deliveries != nil && p.skirtsSignature(match) {
		p.Fail(exchange.BadRequest(http.StatusBadRequest, "the request's path could be read as one that needs a signed URL"))
		return
	}
	if all := p.revision.deliveries; all != nil && all[match.Route.Index] != nil {
		s.prepare(p, all[match.Route.Index], match)
	} else {
		p.aim(match)
	}
}

// aim sends the request where its route says.
func (p *passage) aim(match route.Match) {
	p.retarget(match.OriginTarget(p.Scratch(), p.Request.Target))
	if group := match.Route.Group; group >= 0 {
		p.group = p.revision.groups[group]
	}
}

// retarget takes a target that is either the request's own, or built in scratch space.
func (p *passage) retarget(target []byte) {
	if !bytes.Equal(target, p.Request.Target) {
		p.Request.Target = p.Keep(target)
	}
}

// redirectToHTTPS answers 308, which keeps the method and the body. A client that
// named this node's HTTP port is sent to its HTTPS port; any other came through
// something in front, which is taken to listen on the standard one.
func (s *Server) redirectToHTTPS(p *passage) {
	location := append([]byte("https://"), p.host...)
	if bytes.HasSuffix(p.Request.Authority, []byte(":"+strconv.Itoa(s.config.HTTPPort))) && s.config.HTTPSPort != standardHTTPSPort {
		location = strconv.AppendInt(append(location, ':'), int64(s.config.HTTPSPort), 10)
	}
	if p.Request.Target[0] == '/' {
		location = append(location, p.Request.Target...)
	}
	p.replyItself(http.StatusPermanentRedirect, nil)
	p.Response.Header.Add(p.Text("Location"), location)
}

func notFound(detail string) *exchange.Failure {
	return &exchange.Failure{Blame: exchange.BlameClient, Status: http.StatusNotFound, Kind: "destination_not_found", Detail: detail}
}
