// Package hostname turns the host that a client names into the one spelling
// under which tenants are looked up. The ingress and the workers both use it,
// so they cannot disagree on whose request it is.
//
// It keeps no state, and reports bad input with a false result.
package hostname

import "bytes"

// MaxLength is the length of the longest result of Normalize, and of the
// longest name that DNS can carry.
const MaxLength = 253

// Normalize appends to dst the host of authority (a Host header, the authority
// of a URL or a TLS server name) in lower case, without port or trailing dot.
// An IPv6 literal keeps its brackets. If authority names no host, it returns
// dst as it was and false.
//
// It does not allocate when dst has room for MaxLength more bytes.
func Normalize(dst, authority []byte) ([]byte, bool) {
	host := withoutPort(authority)
	if !isIPLiteral(host) {
		host = bytes.TrimSuffix(host, []byte("."))
		if !isName(host) {
			return dst, false
		}
	}
	if len(host) > MaxLength {
		return dst, false
	}
	for _, c := range host {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst, true
}

// withoutPort removes a final colon and its digits, of which RFC 3986 allows
// there to be none.
func withoutPort(authority []byte) []byte {
	i := len(authority) - 1
	for i >= 0 && isDigit(authority[i]) {
		i--
	}
	if i >= 0 && authority[i] == ':' {
		return authority[:i]
	}
	return authority
}

// isName allows underscores, which are common in internal names. It does not
// allow "*", so no client can ask for a wildcard by its own spelling.
func isName(host []byte) bool {
	previous := byte('.')
	for _, c := range host {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', isDigit(c), c == '-', c == '_':
		case c == '.' && previous != '.':
		default:
			return false
		}
		previous = c
	}
	return previous != '.'
}

// isIPLiteral checks the alphabet only: a malformed address matches no tenant.
func isIPLiteral(host []byte) bool {
	if len(host) < len("[::]") || host[0] != '[' || host[len(host)-1] != ']' {
		return false
	}
	for _, c := range host[1 : len(host)-1] {
		switch {
		case 'a' <= c && c <= 'f', 'A' <= c && c <= 'F', isDigit(c), c == ':', c == '.':
		default:
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
