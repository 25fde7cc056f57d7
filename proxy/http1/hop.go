package http1

import (
	"bytes"
	"net/http"

	"lintel/proxy/exchange"
)

// maxOptions bounds the fields that Connection may name, each of which costs a pass over the header.
const maxOptions = 16

// hopField is a kind of field that concerns one connection, and is not passed on as it came.
type hopField uint8

const (
	endToEnd hopField = iota
	fieldHost
	fieldContentLength
	fieldTransferEncoding
	fieldConnection
	fieldUpgrade
	fieldTE
	fieldIgnored
)

func classify(name []byte) hopField {
	is := func(s string) bool { return exchange.EqualFold(name, s) }
	switch {
	case is("Host"):
		return fieldHost
	case is("Content-Length"):
		return fieldContentLength
	case is("Transfer-Encoding"):
		return fieldTransferEncoding
	case is("Connection"):
		return fieldConnection
	case is("Upgrade"):
		return fieldUpgrade
	case is("TE"):
		return fieldTE
	case is("Keep-Alive"), is("Proxy-Connection"), is("Proxy-Authorization"), is("Proxy-Authenticate"), is("HTTP2-Settings"):
		return fieldIgnored
	}
	return endToEnd
}

// hop is what a head says about its own connection and framing.
type hop struct {
	host       []byte
	hosts      int
	length     int64
	lengthText []byte
	chunked    bool
	upgrade    []byte

	close, keepAlive, wantsUpgrade, wantsTrailers bool
}

// parseHeader puts a block's end-to-end fields in header, and returns what the others say.
func parseHeader(block []byte, version string, header *exchange.Header) (hop, error) {
	h := hop{length: exchange.UnknownLength}
	if err := parseFields(block, header); err != nil {
		return h, err
	}
	var room [maxOptions][]byte
	named := room[:0]
	kept := (*header)[:0]
	for _, f := range *header {
		var err error
		switch kind := classify(f.Name); kind {
		case endToEnd:
			kept = append(kept, f)
		case fieldConnection:
			named, err = h.noteOptions(f.Value, named)
		default:
			err = h.note(kind, f.Value)
		}
		if err != nil {
			return h, err
		}
	}
	clear((*header)[len(kept):])
	*header = kept
	for _, name := range named {
		header.DeleteFunc(func(f exchange.Field) bool { return bytes.EqualFold(f.Name, name) })
	}
	switch {
	case h.chunked && h.length != exchange.UnknownLength:
		return h, malformed("the message has both Content-Length and Transfer-Encoding")
	case h.chunked && version == "1.0":
		return h, malformed("HTTP/1.0 has no Transfer-Encoding")
	}
	h.close = h.close || version == "1.0" && !h.keepAlive
	return h, nil
}

func (h *hop) note(kind hopField, value []byte) error {
	switch kind {
	case fieldHost:
		h.host = value
		h.hosts++
	case fieldContentLength:
		length, ok := parseDecimal(value)
		if !ok || h.lengthText != nil && !bytes.Equal(h.lengthText, value) {
			return malformed("Content-Length is not one number")
		}
		h.length, h.lengthText = length, value
	case fieldTransferEncoding:
		if h.chunked || !exchange.EqualFold(value, "chunked") {
			return malformed("Transfer-Encoding is not chunked alone")
		}
		h.chunked = true
	case fieldUpgrade:
		h.upgrade = value
	case fieldTE:
		h.wantsTrailers = h.wantsTrailers || hasItem(value, "trailers")
	}
	return nil
}

// noteOptions reads a Connection field, and appends the fields that it names to named.
func (h *hop) noteOptions(list []byte, named [][]byte) ([][]byte, error) {
	for len(list) > 0 {
		var option []byte
		switch option, list = exchange.CutItem(list); {
		case len(option) == 0:
		case exchange.EqualFold(option, "close"):
			h.close = true
		case exchange.EqualFold(option, "keep-alive"):
			h.keepAlive = true
		case exchange.EqualFold(option, "upgrade"):
			h.wantsUpgrade = true
		case len(named) == maxOptions:
			return nil, &Violation{http.StatusRequestHeaderFieldsTooLarge, "Connection names more than 16 fields"}
		default:
			named = append(named, option)
		}
	}
	return named, nil
}

func hasItem(list []byte, want string) bool {
	for len(list) > 0 {
		var item []byte
		if item, list = exchange.CutItem(list); exchange.EqualFold(item, want) {
			return true
		}
	}
	return false
}
