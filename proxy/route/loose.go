package route

import (
	"bytes"

	"lintel/cache/tenant/urlpath"
)

// Loosely returns a target's path as a lenient origin reads it, and whether that differs from how routes do.
// Such an origin takes a backslash or an escaped slash for a slash, merges slashes, and ends a segment at a semicolon.
func Loosely(target []byte) ([]byte, bool) {
	path, _ := splitQuery(target)
	if !bytes.ContainsAny(path, `%\;#`) && !bytes.Contains(path, []byte("//")) {
		return path, false
	}
	rest, _, _ := bytes.Cut(path, []byte("#"))
	loose := make([]byte, 0, len(rest))
	for inParameters := false; len(rest) > 0; {
		c, size := rest[0], 1
		if decoded, escaped := urlpath.Unescape(rest); escaped && (decoded == '/' || decoded == '\\') {
			c, size = decoded, len("%2F")
		}
		switch rest = rest[size:]; {
		case c == '/' || c == '\\':
			if inParameters = false; !bytes.HasSuffix(loose, []byte("/")) {
				loose = append(loose, '/')
			}
		case c == ';' || inParameters:
			inParameters = true
		default:
			loose = append(loose, c)
		}
	}
	loose, _ = Resolve(nil, loose) // nothing is left that it would refuse
	return loose, !bytes.Equal(loose, path)
}
