package rules

import (
	"bytes"

	"lintel/cache/tenant/urlpath"
	"lintel/proxy/exchange"
)

// someHeader also knows the fields that the protocols take out of a header.
func (f *Facts) someHeader(name string, visit func([]byte) bool) bool {
	r := &f.x.Request
	switch name {
	case "Host":
		return visit(r.Authority)
	case "Upgrade":
		return len(r.Upgrade) > 0 && visit(r.Upgrade)
	}
	return f.someField(f.header, name, visit) || f.someLength(name, r.Length, visit)
}

func (f *Facts) someLength(name string, length int64, visit func([]byte) bool) bool {
	return name == "Content-Length" && length != exchange.UnknownLength && visit(f.number(length))
}

func (f *Facts) someField(h exchange.Header, name string, visit func([]byte) bool) bool {
	if !f.spend(len(h)) {
		return false
	}
	for i := range h {
		if len(h[i].Name) == len(name) && exchange.EqualFold(h[i].Name, name) && visit(h[i].Value) {
			return true
		}
	}
	return false
}

func (f *Facts) someCookie(line []byte, name string, visit func([]byte) bool) bool {
	if !f.spend(len(line)) {
		return false
	}
	for len(line) > 0 {
		var pair []byte
		pair, line, _ = bytes.Cut(line, []byte(";"))
		key, value, _ := bytes.Cut(pair, []byte("="))
		if string(exchange.TrimSpace(key)) != name {
			continue
		}
		if value = exchange.TrimSpace(value); len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		if visit(value) {
			return true
		}
	}
	return false
}

// someArgument decodes names and values, as the origin will.
func (f *Facts) someArgument(list []byte, name string, visit func([]byte) bool) bool {
	if !f.spend(len(list)) {
		return false
	}
	for start := len(f.passing); len(list) > 0; f.passing = f.passing[:start] {
		var pair []byte
		pair, list, _ = bytes.Cut(list, []byte("&"))
		key, value, _ := bytes.Cut(pair, []byte("="))
		if len(key) >= len(name) && string(f.pass(appendDecoded(f.passing, key, true))) == name && visit(f.pass(appendDecoded(f.passing, value, true))) {
			return true
		}
	}
	return false
}

// appendDecoded leaves a "%" that starts no escape as it is.
func appendDecoded(dst, text []byte, plusIsSpace bool) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' && plusIsSpace {
			c = ' '
		} else if decoded, ok := urlpath.Unescape(text[i:]); ok {
			c, i = decoded, i+2
		}
		dst = append(dst, c)
	}
	return dst
}

// form returns the start of the body, if that is an encoded form. No other body is waited for.
func (f *Facts) form() []byte {
	const encodedForm = "application/x-www-form-urlencoded"
	if f.someField(f.header, "Content-Type", func(kind []byte) bool {
		return exchange.EqualFold(kind[:min(len(kind), len(encodedForm))], encodedForm)
	}) {
		return f.peek()
	}
	return nil
}

// deviceClass follows the browser makers' own advice: a phone says "Mobi", and Android without that is a tablet.
func (f *Facts) deviceClass() []byte {
	if f.device != nil {
		return f.device
	}
	agent, _ := f.header.Get("User-Agent")
	hint, _ := f.header.Get("Sec-CH-UA-Mobile")
	says := func(word string) bool { return bytes.Contains(agent, []byte(word)) }
	class := "desktop"
	switch {
	case string(hint) == "?1" || says("Mobi") && !says("iPad"):
		class = "mobile"
	case says("iPad") || says("Android") || says("Tablet"):
		class = "tablet"
	}
	start := len(f.text)
	f.text = append(f.text, class...)
	f.device = f.since(start)
	return f.device
}
