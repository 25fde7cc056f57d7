package exchange

import (
	"bytes"
	"slices"
)

// Field is one header line. Protocols write it as it is, so whoever makes one vouches that Name is
// a token and that Value has no control characters.
type Field struct{ Name, Value []byte }

// Header is a message's fields, in the order and the case that they came in.
type Header []Field

// Get returns the value of the first field of that name.
func (h Header) Get(name string) ([]byte, bool) {
	for i := range h {
		if EqualFold(h[i].Name, name) {
			return h[i].Value, true
		}
	}
	return nil, false
}

// Add appends a field. It copies neither name nor value.
func (h *Header) Add(name, value []byte) {
	*h = append(*h, Field{name, value})
}

// Delete removes every field of that name.
func (h *Header) Delete(name string) {
	h.DeleteFunc(func(f Field) bool { return EqualFold(f.Name, name) })
}

// DeleteFunc removes the fields that unwanted picks.
func (h *Header) DeleteFunc(unwanted func(Field) bool) {
	*h = slices.DeleteFunc(*h, unwanted)
}

func (h Header) emptied() Header {
	if cap(h) > maxKeptFields {
		return nil
	}
	clear(h)
	return h[:0]
}

// EqualFold reports whether b and s are equal but for ASCII case.
func EqualFold(b []byte, s string) bool {
	if len(b) != len(s) {
		return false
	}
	for i, c := range b {
		if c != s[i] && lower(c) != lower(s[i]) {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// CutItem splits the first item off a comma-separated list.
func CutItem(list []byte) (item, rest []byte) {
	item, rest, _ = bytes.Cut(list, []byte(","))
	return TrimSpace(item), rest
}

// TrimSpace removes the spaces and tabs around b.
func TrimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b
}
