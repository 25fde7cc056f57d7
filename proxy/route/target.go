package route

import (
	"bytes"

	"lintel/cache/tenant/urlpath"
)

// Resolve removes the dot segments, plain or escaped, from a target's path, as RFC 3986 does: ".."
// at the root stays there. Every other byte is kept. It returns target itself if there are none,
// and otherwise builds its result in dst, which must be empty.
//
// It refuses a target that is neither a path nor "*", and one in which a backslash or a "#" bounds
// a dot segment. No valid target has those, and origins disagree on whether they end a segment.
func Resolve(dst, target []byte) ([]byte, bool) {
	if len(target) == 0 || target[0] != '/' {
		return target, string(target) == "*"
	}
	path, query := splitQuery(target)
	found, ambiguous := findDotSegments(path)
	if !found {
		return target, true
	}
	if ambiguous {
		return target, false
	}
	for len(path) > 0 {
		var segment []byte
		segment, path = cutSegment(path)
		dots, rest := urlpath.Dots(segment[1:])
		if len(rest) > 0 || dots == 0 || dots > 2 {
			dst = append(dst, segment...)
			continue
		}
		if dots == 2 {
			dst = dst[:max(bytes.LastIndexByte(dst, '/'), 0)]
		}
		if len(path) == 0 {
			dst = append(dst, '/')
		}
	}
	return append(dst, query...), true
}

func findDotSegments(path []byte) (found, ambiguous bool) {
	for i := 1; i < len(path); i++ {
		if path[i] != '.' && path[i] != '%' || path[i-1] != '/' && path[i-1] != '\\' {
			continue
		}
		switch dots, rest := urlpath.Dots(path[i:]); {
		case dots == 0 || dots > 2:
		case len(rest) == 0 || rest[0] == '/':
			found, ambiguous = true, ambiguous || path[i-1] == '\\'
		case rest[0] == '\\' || rest[0] == '#':
			found, ambiguous = true, true
		}
	}
	return found, ambiguous
}

// splitQuery leaves the "?" with the query.
func splitQuery(target []byte) (path, query []byte) {
	if i := bytes.IndexByte(target, '?'); i >= 0 {
		return target[:i], target[i:]
	}
	return target, nil
}

// cutSegment takes from a path its first slash, and all before its second.
func cutSegment(path []byte) (segment, rest []byte) {
	if i := bytes.IndexByte(path[1:], '/'); i >= 0 {
		return path[:1+i], path[1+i:]
	}
	return path, nil
}

// OriginTarget puts the route's origin_path in place of the literal part of the pattern that
// target matched. It returns target itself if the route has none, and otherwise builds its result
// in dst, which must be empty.
func (m Match) OriginTarget(dst, target []byte) []byte {
	base := m.Route.originPath
	if base == "" || target[0] != '/' {
		return target
	}
	dst = append(dst, base...)
	if m.depth == exactMatch {
		_, query := splitQuery(target)
		return append(dst, query...)
	}
	// Without the slash, "/v2" and a rest of "-admin" would name a sibling.
	if base[len(base)-1] != '/' {
		dst = append(dst, '/')
	}
	// Spellings of a prefix differ in length, but not in their number of slashes.
	for range m.depth {
		target = target[bytes.IndexByte(target, '/')+1:]
	}
	return append(dst, target...)
}
