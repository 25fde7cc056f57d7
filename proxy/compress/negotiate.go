package compress

import (
	"bytes"

	"lintel/proxy/exchange"
)

// Coding is a content coding. Of those that a client likes equally, the last is chosen.
type Coding uint8

// The codings.
const (
	Identity Coding = iota
	Gzip
	Brotli
	Zstd
	codings
)

func (c Coding) String() string { return [codings]string{"identity", "gzip", "br", "zstd"}[c] }

// Wish is what a request says about compression. It is valid for as long as the request.
type Wish struct {
	Coding Coding
	held   []byte // the entity tags of If-None-Match
}

// WishOf must see the header as the client sent it.
func WishOf(request exchange.Header) Wish {
	if forbidsTransform(request) {
		return Wish{}
	}
	held, _ := request.Get("If-None-Match")
	return Wish{Coding: negotiate(request), held: held}
}

const (
	unnamed    = -1
	fullWeight = 1000
)

// negotiate follows RFC 9110, 12.5.3, but falls back on Identity even if that is refused.
func negotiate(request exchange.Header) Coding {
	weights, others := [codings]int{unnamed, unnamed, unnamed, unnamed}, 0
	for item := range items(request, "Accept-Encoding") {
		name, parameter, _ := bytes.Cut(item, []byte(";"))
		name = exchange.TrimSpace(name)
		weight := weightOf(exchange.TrimSpace(parameter))
		if string(name) == "*" {
			others = weight
		}
		for c := range codings {
			if exchange.EqualFold(name, c.String()) || c == Gzip && exchange.EqualFold(name, "x-gzip") {
				weights[c] = weight
			}
		}
	}
	best, heaviest := Identity, 1
	for c, weight := range weights {
		if weight == unnamed {
			weight = others
		}
		if weight >= heaviest {
			best, heaviest = Coding(c), weight
		}
	}
	return best
}

// weightOf reads "q=0.5" in thousandths. What it cannot read is a refusal, which is the safe mistake.
func weightOf(parameter []byte) int {
	if len(parameter) == 0 {
		return fullWeight
	}
	if !hasPrefix(parameter, "q=") {
		return 0
	}
	whole, fraction, _ := bytes.Cut(parameter[len("q="):], []byte("."))
	switch string(whole) {
	case "1":
		return fullWeight
	case "0":
		weight, unit := 0, fullWeight
		for _, digit := range fraction {
			if digit < '0' || digit > '9' {
				return 0
			}
			unit /= 10
			weight += int(digit-'0') * unit
		}
		return weight
	}
	return 0
}
