package guard

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Public is the pattern that stands for every public address.
const Public = "public"

const maxNameLength, maxLabelLength = 253, 63

// ErrFenced refuses an address that a Fence does not allow.
var ErrFenced = errors.New("the origin's address is not among those allowed to the token that wrote the tenant")

// pattern is one allowed origin. It has a network or a name, or neither if it is Public.
type pattern struct {
	network netip.Prefix
	name    string
	port    uint16 // 0 for any
}

// CheckPattern says what is wrong with an allowed origin: "public", a CIDR or an address, or a host name
// with an optional "*.", each with an optional port.
func CheckPattern(text string) error {
	_, err := parsePattern(text)
	return err
}

func parsePattern(text string) (p pattern, err error) {
	if network, ok := parseNetwork(text); ok {
		return pattern{network: network}, nil
	}
	host := text
	if i := strings.LastIndexByte(text, ':'); i >= 0 {
		port, err := strconv.ParseUint(text[i+1:], 10, 16)
		if err != nil || port == 0 {
			return p, badPattern(text)
		}
		host, p.port = text[:i], uint16(port)
	}
	var isNetwork bool
	if p.network, isNetwork = parseNetwork(host); isNetwork || host == Public {
		return p, nil
	}
	if p.name = strings.ToLower(strings.TrimSuffix(host, ".")); !isName(strings.TrimPrefix(p.name, "*.")) {
		return p, badPattern(text)
	}
	return p, nil
}

func badPattern(text string) error {
	return fmt.Errorf(`%q is not an allowed origin: write "public", a network, an address or an ASCII host name, with a port from 1 to 65535 if need be, `+
		`as in "10.1.0.0/16", "[fd00::1]:8080" or "*.example.com:443"`, text)
}

func parseNetwork(text string) (netip.Prefix, bool) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	return network.Masked(), err == nil && !network.Addr().Is4In6()
}

// isName is false of a mistyped address, whose last label is a number.
func isName(name string) bool {
	labels := strings.Split(name, ".")
	return len(name) <= maxNameLength && strings.Trim(labels[len(labels)-1], "0123456789") != "" &&
		!slices.ContainsFunc(labels, func(label string) bool {
			return label == "" || len(label) > maxLabelLength || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
		})
}

func (p pattern) takesPort(port uint16) bool { return p.port == 0 || p.port == port }

func (p pattern) takesName(name string) bool {
	suffix, wild := strings.CutPrefix(p.name, "*")
	return p.name == "" || p.name == name || wild && strings.HasSuffix(name, suffix)
}

// Fence is where a revision's origins may be. A nil Fence allows everything.
type Fence struct{ patterns []pattern }

// NewFence returns nil if there are no patterns.
func NewFence(patterns []string) *Fence {
	if len(patterns) == 0 {
		return nil
	}
	f := new(Fence)
	for _, text := range patterns {
		if p, err := parsePattern(text); err == nil {
			f.patterns = append(f.patterns, p)
		}
	}
	return f
}

// Allows judges one address of the origin called name. Whoever owns a name can point it anywhere, so
// only a network allows an address that is not public.
func (f *Fence) Allows(name string, to netip.AddrPort) bool {
	return f == nil || slices.ContainsFunc(f.patterns, func(p pattern) bool {
		if p.network.IsValid() {
			return p.takesPort(to.Port()) && p.network.Contains(plain(to.Addr()))
		}
		return p.takesPort(to.Port()) && p.takesName(name) && IsPublic(to.Addr())
	})
}

// MayAllow is false of an origin that Allows would refuse whatever DNS said.
func (f *Fence) MayAllow(host string, port uint16) bool {
	at := func(address netip.Addr) bool { return f.Allows(host, netip.AddrPortFrom(address, port)) }
	if address, err := netip.ParseAddr(host); err == nil {
		return at(address)
	}
	if strings.HasSuffix("."+host, ".localhost") {
		return at(netip.AddrFrom4([4]byte{127, 0, 0, 1})) || at(netip.IPv6Loopback())
	}
	return f == nil || slices.ContainsFunc(f.patterns, func(p pattern) bool { return p.takesPort(port) && p.takesName(host) })
}
