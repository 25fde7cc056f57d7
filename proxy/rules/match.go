package rules

import (
	"bytes"
	"net/netip"
	"regexp"
	"slices"

	"lintel/cache/tenant/expr"
)

// Holds tests the conditions on the request. If they hold, their captures are the last of f's.
func (t *Test) Holds(f *Facts) bool {
	first := len(f.captures)
	for range t.captures {
		f.captures = append(f.captures, capture{})
	}
	if allHold(t.early, f, f.captures[first:]) {
		return true
	}
	clear(f.captures[first:])
	f.captures = f.captures[:first]
	return false
}

func allHold(conditions []condition, f *Facts, captures []capture) bool {
	for i := range conditions {
		if c := &conditions[i]; c.found(f, captures) == c.negate || f.x.Failure != nil {
			return false
		}
	}
	return true
}

func (c *condition) found(f *Facts, captures []capture) bool {
	switch ofAddress := c.op == expr.CIDR || c.op == expr.InList; {
	case ofAddress && c.field == expr.ClientIP:
		return c.coversOrLists(f, f.x.Peer)
	case ofAddress && c.field == expr.SocketIP:
		return c.coversOrLists(f, f.client.Socket)
	}
	return f.some(&c.selector, func(value []byte) bool {
		if !f.spend((len(value)+1)*c.weight + len(c.texts) + len(c.networks)) {
			return false
		}
		start := len(f.passing)
		for _, transform := range c.transforms {
			value = f.transform(value, transform, c.field)
		}
		matched := c.matches(f, value, captures)
		f.passing = f.passing[:start]
		return matched
	})
}

func (f *Facts) transform(value []byte, transform expr.Transform, field expr.Field) []byte {
	switch transform {
	case expr.Trim:
		return bytes.TrimSpace(value)
	case expr.URLDecode:
		return f.pass(appendDecoded(f.passing, value, !field.OfPath()))
	}
	return f.pass(appendInCase(f.passing, value, transform))
}

// appendInCase changes only ASCII, so that bytes which are not UTF-8 stay as they are.
func appendInCase(dst, value []byte, transform expr.Transform) []byte {
	first := byte('A')
	if transform == expr.Uppercase {
		first = 'a'
	}
	dst = append(dst, value...)
	for i := len(dst) - len(value); i < len(dst); i++ {
		if dst[i]-first < 26 {
			dst[i] ^= 'a' - 'A'
		}
	}
	return dst
}

func (c *condition) matches(f *Facts, value []byte, captures []capture) bool {
	switch c.op {
	case expr.Equals:
		return slices.ContainsFunc(c.texts, func(text []byte) bool { return bytes.Equal(value, text) })
	case expr.Contains:
		return slices.ContainsFunc(c.texts, func(text []byte) bool { return bytes.Contains(value, text) })
	case expr.Prefix:
		return slices.ContainsFunc(c.texts, func(text []byte) bool { return bytes.HasPrefix(value, text) })
	case expr.Suffix:
		return slices.ContainsFunc(c.texts, func(text []byte) bool { return bytes.HasSuffix(value, text) })
	case expr.Wildcard:
		return slices.ContainsFunc(c.wildcards, func(pieces [][]byte) bool { return fitsWildcard(value, pieces) })
	case expr.Regex:
		return slices.ContainsFunc(c.patterns, func(pattern *regexp.Regexp) bool { return c.fitsPattern(f, value, pattern, captures) })
	case expr.Length:
		return slices.ContainsFunc(c.spans, func(s expr.Span) bool { return s.Least <= len(value) && len(value) <= s.Most })
	case expr.CIDR, expr.InList:
		address, err := netip.ParseAddr(string(value))
		return err == nil && c.coversOrLists(f, address.Unmap())
	}
	return true
}

func (c *condition) covers(address netip.Addr) bool {
	return slices.ContainsFunc(c.networks, func(network netip.Prefix) bool { return network.Contains(address) })
}

// fitsWildcard takes each piece at its first place, which is never worse than a later one. So it never goes back.
func fitsWildcard(value []byte, pieces [][]byte) bool {
	value, fits := bytes.CutPrefix(value, pieces[0])
	if len(pieces) == 1 {
		return fits && len(value) == 0
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if fits {
			_, value, fits = bytes.Cut(value, piece)
		}
	}
	return fits && bytes.HasSuffix(value, pieces[len(pieces)-1])
}

func (c *condition) fitsPattern(f *Facts, value []byte, pattern *regexp.Regexp, captures []capture) bool {
	// Most paths lack an expression's literal start, and looking for that is far cheaper than starting the matcher.
	if literal, _ := pattern.LiteralPrefix(); !bytes.Contains(value, []byte(literal)) {
		return false
	}
	if c.captures == 0 {
		return pattern.Match(value)
	}
	bounds := pattern.FindSubmatchIndex(value)
	if bounds == nil {
		return false
	}
	start := len(f.text)
	f.text = append(f.text, value[bounds[0]:bounds[1]]...)
	match := f.since(start)
	for i, name := range pattern.SubexpNames()[1:] {
		if from, to := bounds[2*i+2], bounds[2*i+3]; from >= 0 {
			captures[c.firstCapture+i] = capture{name, match[from-bounds[0] : to-bounds[0]], c.kind}
		}
	}
	return true
}
