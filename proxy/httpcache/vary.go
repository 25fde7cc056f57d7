package httpcache

import (
	"bytes"
	"slices"

	"lintel/proxy/exchange"
)

const (
	acceptEncoding = "accept-encoding"
	maxVaryFields  = 16
)

// varyOf returns the fields that select an answer, sorted, and whether later requests can be matched by them.
func varyOf(answer, request exchange.Header) (vary []byte, selectable bool) {
	var names []string
	coding := valueOf(answer, "Content-Encoding")
	if codingBit(coding) != 0 {
		names = append(names, acceptEncoding) // origins often forget to say so
	}
	for _, f := range answer {
		for list := f.Value; len(list) > 0 && exchange.EqualFold(f.Name, "Vary"); {
			var name []byte
			if name, list = exchange.CutItem(list); len(name) > 0 {
				names = append(names, string(bytes.ToLower(name)))
			}
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxVaryFields || slices.Contains(names, "*") {
		return nil, false
	}
	for _, name := range names {
		vary = append(append(vary, name...), ',')
	}
	// Requests share a variant if they accept the same known codings, so it must be in one of those.
	plain := len(coding) == 0 || exchange.EqualFold(coding, "identity")
	return vary, plain || !slices.Contains(names, acceptEncoding) || acceptedCodings(request)&codingBit(coding) != 0
}

// appendSelection appends what a request says in the fields that vary names.
func appendSelection(b, vary []byte, request exchange.Header) []byte {
	for len(vary) > 0 {
		var name []byte
		if name, vary, _ = bytes.Cut(vary, []byte(",")); string(name) == acceptEncoding {
			b = append(b, acceptedCodings(request))
			continue
		}
		separator := "="
		for _, f := range request {
			if bytes.EqualFold(f.Name, name) {
				b, separator = append(append(b, separator...), f.Value...), ", "
			}
		}
		b = append(b, '\n')
	}
	return b
}

func acceptedCodings(request exchange.Header) (set byte) {
	var refused byte
	for _, f := range request {
		for list := f.Value; len(list) > 0 && exchange.EqualFold(f.Name, acceptEncoding); {
			var item []byte
			item, list = exchange.CutItem(list)
			coding, weight, _ := bytes.Cut(item, []byte(";"))
			bit := codingBit(exchange.TrimSpace(coding))
			if weight = exchange.TrimSpace(weight); hasPrefixFold(weight, "q=0") && len(bytes.Trim(weight[2:], "0.")) == 0 {
				refused |= bit
			}
			set |= bit
		}
	}
	return set &^ refused
}

func codingBit(coding []byte) byte {
	for i, known := range [...]string{"gzip", "br", "zstd", "deflate"} {
		if exchange.EqualFold(coding, known) {
			return 1 << i
		}
	}
	return 0
}
