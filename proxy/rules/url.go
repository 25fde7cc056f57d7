package rules

import (
	"bytes"

	"lintel/proxy/hostname"
)

const (
	unsafeHost = "a value of the request cannot be part of a host"
	unsafePath = "a value of the request would lead out of the path that it is put in"
)

// destination is a redirect or a rewrite. A part that is nil stays as it is.
type destination struct {
	status                      int
	scheme                      string
	host, path, query, fragment *template
}

// pathFor returns a path that starts with exactly one slash, and has no dot segment.
func (d *destination) pathFor(f *Facts, captures []capture) []byte {
	path := d.path.expand(f, captures)
	if f.climbs(path) {
		f.refuse(unsafePath)
	}
	return f.rooted(path)
}

// rooted leaves one slash at the start, since a browser takes what follows two for a host.
func (f *Facts) rooted(path []byte) []byte {
	rest := bytes.TrimLeft(path, "/")
	if len(rest) < len(path) {
		return path[len(path)-len(rest)-1:]
	}
	start := len(f.text)
	f.text = append(append(f.text, '/'), path...)
	return f.since(start)
}

// climbs looks for dot segments as the most lenient origin would: after decoding, between backslashes too,
// and before a ";" or a NUL.
func (f *Facts) climbs(path []byte) bool {
	start := len(f.passing)
	rest := f.pass(appendDecoded(f.passing, path, false))
	f.passing = f.passing[:start]
	dots := 0 // with which the segment starts, or -1 if it has more than those
	for _, c := range rest {
		switch ends := c == '/' || c == '\\'; {
		case (ends || c == ';' || c == 0) && (dots == 1 || dots == 2):
			return true
		case ends:
			dots = 0
		case c == '.' && dots >= 0:
			dots++
		default:
			dots = -1
		}
	}
	return dots == 1 || dots == 2
}

// queryFor drops the "&" that an empty {query} leaves at either end.
func (d *destination) queryFor(f *Facts, captures []capture) []byte {
	return bytes.Trim(d.query.expand(f, captures), "&")
}

// location is relative if neither the scheme nor the host changes, so that it holds behind any port or proxy.
func (d *destination) location(f *Facts, captures []capture) []byte {
	var host, path, fragment []byte
	scheme, query := f.x.Scheme(), f.query
	if d.scheme != "" && d.scheme != scheme {
		scheme, host = d.scheme, f.client.Host
	}
	if d.host != nil {
		var room [hostname.MaxLength]byte
		host = d.host.expand(f, captures)
		if _, ok := hostname.Normalize(room[:0], host); !ok {
			f.refuse(unsafeHost)
		}
	}
	if d.path != nil {
		path = d.pathFor(f, captures)
	} else {
		path = f.rooted(f.rawPath)
	}
	if d.query != nil {
		query = d.queryFor(f, captures)
	}
	if d.fragment != nil {
		fragment = d.fragment.expand(f, captures)
	}

	start := len(f.text)
	if host != nil {
		f.text = append(append(append(f.text, scheme...), "://"...), host...)
	}
	f.text = appendEscaped(f.text, path, pathMarks, true)
	if len(query) > 0 {
		f.text = appendEscaped(append(f.text, '?'), query, queryMarks, true)
	}
	if len(fragment) > 0 {
		f.text = append(append(f.text, '#'), fragment...)
	}
	return f.since(start)
}

// rewrite changes the target that the request has by now, so a rule that sets only the query keeps an earlier path.
func (d *destination) rewrite(f *Facts, captures []capture) {
	path, query, _ := bytes.Cut(f.x.Request.Target, []byte("?"))
	if string(path) == "*" {
		return
	}
	if d.path != nil {
		path = d.pathFor(f, captures)
	}
	if d.query != nil {
		query = d.queryFor(f, captures)
	}
	start := len(f.text)
	if f.text = append(f.text, path...); len(query) > 0 {
		f.text = append(append(f.text, '?'), query...)
	}
	f.x.Request.Target = f.since(start)
}
