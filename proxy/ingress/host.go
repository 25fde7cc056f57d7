package ingress

import (
	"bytes"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// hostScanner finds the host of an HTTP/1 request. It does not judge the
// request: the worker does, and relays one whose host it reads otherwise.
type hostScanner struct {
	line       int // where the current line starts
	scanned    int // how far it has been searched for its end
	pastMethod bool
	inHeaders  bool
}

// scan is given the stream from its start, longer each time, and looks at each
// byte a bounded number of times. When done, authority is empty if there is none.
func (s *hostScanner) scan(stream []byte) (authority []byte, done bool) {
	if !s.skipMethod(stream) {
		return nil, true
	}
	for {
		end := bytes.IndexByte(stream[s.scanned:], '\n')
		if end < 0 {
			s.scanned = len(stream)
			return nil, false
		}
		end += s.scanned
		line := bytes.TrimSuffix(stream[s.line:end], []byte("\r"))
		s.line, s.scanned = end+1, end+1

		if s.inHeaders {
			authority, done = hostOfHeader(line)
		} else {
			authority, done = hostOfRequestLine(line)
		}
		if done {
			return authority, true
		}
		s.inHeaders = true
	}
}

// skipMethod passes over leading empty lines and the method. It returns false
// for a stream that is not HTTP, in which a line may never end.
func (s *hostScanner) skipMethod(stream []byte) bool {
	for ; !s.pastMethod && s.scanned < len(stream); s.scanned++ {
		switch c := stream[s.scanned]; {
		case s.scanned == s.line && (c == '\r' || c == '\n'):
			s.line++
		case c == ' ':
			s.pastMethod = true
		case !httpguts.IsTokenRune(rune(c)):
			return false
		}
	}
	return true
}

// hostOfRequestLine is not done when it takes the Host header to tell.
func hostOfRequestLine(line []byte) (authority []byte, done bool) {
	method, rest, _ := bytes.Cut(line, []byte(" "))
	target, _, hasVersion := bytes.Cut(rest, []byte(" "))
	if !hasVersion || len(target) == 0 {
		return nil, true
	}
	if target[0] == '/' {
		return nil, false
	}

	authority = target
	if string(method) != http.MethodConnect {
		scheme, afterScheme, _ := bytes.Cut(target, []byte(":"))
		var absolute bool
		if authority, absolute = bytes.CutPrefix(afterScheme, []byte("//")); !absolute || len(scheme) == 0 {
			return nil, false
		}
	}
	if end := bytes.IndexAny(authority, "/?"); end >= 0 {
		authority = authority[:end]
	}
	authority = authority[bytes.LastIndexByte(authority, '@')+1:]
	return authority, len(authority) > 0
}

// hostOfHeader is done at the Host header, or at the end of the head.
func hostOfHeader(line []byte) (authority []byte, done bool) {
	const name = "host:"
	if len(line) >= len(name) && bytes.EqualFold(line[:len(name)], []byte(name)) {
		return bytes.Trim(line[len(name):], " \t"), true
	}
	return nil, len(line) == 0
}
