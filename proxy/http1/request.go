package http1

import (
	"bytes"
	"net/http"

	"lintel/proxy/exchange"
)

// parseRequest fills in x.Request, but for its Body.
func parseRequest(head []byte, x *exchange.Exchange) (hop, error) {
	r := &x.Request
	line, block := cutLine(head)
	method, line, _ := bytes.Cut(line, []byte(" "))
	target, version, _ := bytes.Cut(line, []byte(" "))
	if !isToken(method) || len(target) == 0 || !allIn(inTarget, target) {
		return hop{}, malformed("the request line is not a method, a target and a version")
	}
	r.Method = method
	var err error
	if r.Version, err = parseVersion(version); err != nil {
		return hop{}, err
	}
	h, err := parseHeader(block, r.Version, &r.Header)
	if err != nil {
		return h, err
	}
	if h.hosts > 1 || h.hosts == 0 && r.Version == "1.1" {
		return h, malformed("a request needs exactly one Host")
	}
	r.Authority, r.Length = h.host, h.length
	if err := parseTarget(target, x); err != nil {
		return h, err
	}
	if h.wantsTrailers {
		r.Header.Add(x.Text("TE"), x.Text("trailers"))
	}
	if r.Version == "1.0" {
		r.Header.Delete("Expect")
		return h, nil
	}
	if h.chunked || h.length > 0 {
		expect, _ := r.Header.Get("Expect")
		r.ExpectsContinue = exchange.EqualFold(expect, "100-continue")
	} else if h.wantsUpgrade && !offersHTTP(h.upgrade) {
		r.Upgrade = h.upgrade
	}
	return h, nil
}

// offersHTTP finds the upgrades whose tunnel would carry further requests past every phase.
func offersHTTP(protocols []byte) bool {
	for len(protocols) > 0 {
		var protocol []byte
		protocol, protocols = exchange.CutItem(protocols)
		name, _, _ := bytes.Cut(protocol, []byte("/"))
		for _, known := range [...]string{"h2c", "h2", "HTTP", "TLS"} {
			if exchange.EqualFold(name, known) {
				return true
			}
		}
	}
	return false
}

// parseTarget reduces a target to its path and query. The host in a whole URL outranks Host.
func parseTarget(target []byte, x *exchange.Exchange) error {
	r := &x.Request
	if string(r.Method) == http.MethodConnect {
		return &Violation{http.StatusNotImplemented, "CONNECT is not served"}
	}
	if target[0] == '/' || string(target) == "*" && string(r.Method) == http.MethodOptions {
		r.Target = target
		return nil
	}
	scheme, rest, _ := bytes.Cut(target, []byte("://"))
	if !exchange.EqualFold(scheme, "http") && !exchange.EqualFold(scheme, "https") {
		return malformed("the target is neither a path nor an http URL")
	}
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	r.Authority, r.Target = rest[:end], rest[end:]
	if end == 0 || bytes.ContainsAny(r.Authority, "@#") {
		return malformed("the target's URL has no plain host")
	}
	if len(r.Target) == 0 || r.Target[0] == '?' {
		r.Target = x.Keep(append(append(x.Scratch(), '/'), r.Target...))
	}
	return nil
}

func appendRequestHead(b []byte, r *exchange.Request) []byte {
	b = append(append(b, r.Method...), ' ')
	b = append(append(b, r.Target...), " HTTP/1.1\r\nHost: "...)
	b = append(append(b, r.Authority...), crlf...)
	b = appendFields(b, r.Header)
	b = appendUpgrade(b, r.Upgrade)
	b = appendFraming(b, r.Length, r.Body != nil && r.Length == exchange.UnknownLength)
	return append(b, crlf...)
}
