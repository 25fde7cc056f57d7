package rules

import (
	"slices"
	"strings"
	"unicode/utf8"

	"lintel/cache/tenant/expr"
	"lintel/cache/tenant/urlpath"
	"lintel/proxy/exchange"
)

// kind is what a value is, and so which of its characters have a meaning that it may keep.
type kind uint8

const (
	plainText   kind = iota
	hostText         // its dots part labels
	pathText         // its slashes part segments, and it is escaped already
	decodedPath      // its slashes part segments
	queryText        // its "&", "=" and "+" are a query's, and it is escaped already
)

func kindOf(field expr.Field) kind {
	switch {
	case field.OfPath():
		return pathText
	case field == expr.Query:
		return queryText
	case field == expr.Host:
		return hostText
	}
	return plainText
}

func (k kind) decoded() kind {
	if k == pathText || k == decodedPath {
		return decodedPath
	}
	return plainText
}

// setting is where a template's text goes, and so how its variables are escaped.
type setting uint8

const (
	inHeader setting = iota
	inHost
	inPath
	inQuery // or a fragment
	inText
	inMarkup
	inJSON
)

// template is a text with variables.
type template struct {
	parts []part
	in    setting
}

type part struct {
	text []byte // nil for a variable
	selector
}

// compileTemplate returns nil for a text that is absent.
func compileTemplate(text []byte, in setting) (*template, error) {
	if text == nil {
		return nil, nil
	}
	parts, err := expr.ParseTemplate(string(text))
	t := &template{in: in}
	for _, p := range parts {
		var literal []byte
		switch {
		case p.Text == "":
		case in == inPath:
			literal = appendEscaped(nil, []byte(p.Text), pathMarks, true)
		case in == inQuery:
			literal = appendEscaped(nil, []byte(p.Text), queryMarks, true)
		case in == inHeader:
			literal = appendForHeader(nil, []byte(p.Text))
		default:
			literal = []byte(p.Text)
		}
		t.parts = append(t.parts, part{slices.Clip(literal), newSelector(p.Field, p.Name, p.Index)})
	}
	return t, err
}

func (t *template) reads(field expr.Field) bool {
	return t != nil && slices.ContainsFunc(t.parts, func(p part) bool { return p.text == nil && p.field == field })
}

// expand returns the template's text, which nobody may write to.
func (t *template) expand(f *Facts, captures []capture) []byte {
	if len(t.parts) == 1 && t.parts[0].text != nil {
		return t.parts[0].text
	}
	// Whatever is worked out on first use goes into f.text too, and must not land in the middle.
	for i := range t.parts {
		if p := &t.parts[i]; p.text == nil && (p.field.OfPath() || p.field == expr.Device) {
			f.single(&p.selector)
		}
	}
	start := len(f.text)
	for i := range t.parts {
		switch p := &t.parts[i]; {
		case !f.spend(1):
			return nil
		case p.text != nil:
			f.text = append(f.text, p.text...)
		case p.field == expr.Capture:
			c := p.among(captures)
			f.put(c.value, c.kind, t.in)
		default:
			f.some(&p.selector, func(value []byte) bool {
				f.put(value, kindOf(p.field), t.in)
				return true
			})
		}
	}
	return f.since(start)
}

func (p *part) among(captures []capture) capture {
	for i, c := range captures {
		if i+1 == p.index || p.index == 0 && c.name == p.name {
			return c
		}
	}
	return capture{}
}

// What may stand unescaped, besides letters, digits and "-._~".
const (
	segmentMarks = "!$&'()*+,=:@"
	pathMarks    = segmentMarks + "/;[]"
	valueMarks   = "/:@"
	queryMarks   = pathMarks + "?"
)

// put appends a variable's value, so that it cannot be more than a value where it lands.
func (f *Facts) put(value []byte, k kind, in setting) {
	switch {
	case in == inHeader:
		f.text = appendForHeader(f.text, value)
	case in == inHost:
		if k != hostText && slices.ContainsFunc(value, func(c byte) bool { return c == '.' || c == '~' || !urlpath.IsUnreserved(c) }) {
			f.refuse(unsafeHost)
		}
		f.text = append(f.text, value...)
	case in == inPath && (k == pathText || k == decodedPath):
		f.text = appendEscaped(f.text, value, pathMarks, k == pathText)
	case in == inPath:
		f.text = appendEscaped(f.text, value, segmentMarks, false)
	case in == inQuery && k == queryText:
		f.text = appendEscaped(f.text, value, queryMarks, true)
	case in == inQuery:
		// A piece of the path is escaped already. Only the whole of it is a URL, whose escapes are part of the value.
		f.text = appendEscaped(f.text, value, valueMarks, k == pathText && (len(value) == 0 || value[0] != '/'))
	case in == inMarkup:
		f.text = appendForMarkup(f.text, value)
	case in == inJSON:
		f.text = appendForJSON(f.text, value)
	default:
		f.text = append(f.text, value...)
	}
}

const hexDigits = "0123456789ABCDEF"

func appendEscaped(dst, value []byte, marks string, keepEscapes bool) []byte {
	for i, c := range value {
		plain := urlpath.IsUnreserved(c) || strings.IndexByte(marks, c) >= 0
		if c == '%' && keepEscapes {
			_, plain = urlpath.Unescape(value[i:])
		}
		if plain {
			dst = append(dst, c)
		} else {
			dst = urlpath.AppendEscape(dst, c)
		}
	}
	return dst
}

func appendForHeader(dst, value []byte) []byte {
	for _, c := range value {
		if c < ' ' && c != '\t' || c == 0x7F {
			dst = urlpath.AppendEscape(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func appendForMarkup(dst, value []byte) []byte {
	for _, c := range value {
		if strings.IndexByte(`<>&"'`+"`", c) >= 0 {
			dst = append(dst, '&', '#', 'x', hexDigits[c>>4], hexDigits[c&0xF], ';')
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// appendForJSON is for the inside of a string, whichever quotes a script has put around it.
func appendForJSON(dst, value []byte) []byte {
	for len(value) > 0 {
		r, size := utf8.DecodeRune(value)
		if r < ' ' || strings.ContainsRune(`"\'<$`+"`", r) {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[r>>4], hexDigits[r&0xF])
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		value = value[size:]
	}
	return dst
}

func settingOfBody(contentType []byte) setting {
	kind, _, _ := strings.Cut(strings.ToLower(string(contentType)), ";")
	switch {
	case strings.Contains(kind, "html") || strings.Contains(kind, "xml"):
		return inMarkup
	case strings.Contains(kind, "json") || strings.Contains(kind, "script"):
		return inJSON
	}
	return inText
}

// headerValue has no space around it, which HTTP/2 forbids.
func (t *template) headerValue(f *Facts, captures []capture) []byte {
	return slices.Clip(exchange.TrimSpace(t.expand(f, captures)))
}
