package cidrset

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// Set is some networks. The zero value is empty.
type Set struct {
	// Their keys are by turns the first address of a stretch that is in the set, and of one that is not.
	v4, v6 tree
}

// Open reads what Build made, in place: b must outlive the set. It reads all of b once, for the checksum.
func Open(b []byte) (Set, error) {
	v4, v6, _, err := setFormat().open(b)
	return Set{v4, v6}, err
}

// Contains reports whether one of the networks has the address.
func (s Set) Contains(a netip.Addr) bool {
	if a = a.Unmap(); a.Is4() {
		return s.v4.rank(keyOf(a), width4)%2 == 1
	}
	return a.IsValid() && s.v6.rank(keyOf(a), width6)%2 == 1
}

// Build returns the bytes of a set. They depend only on which addresses are in it.
func Build(prefixes []netip.Prefix) []byte {
	var b Builder
	for _, p := range prefixes {
		b.Add(p)
	}
	return b.Bytes()
}

// Builder gathers a set, in any order. The zero value is ready.
type Builder struct {
	v4 []uint64 // the first address above the last: a quarter of a span's size, and far quicker to sort
	v6 []span
}

// Grow makes room for n more of either family.
func (b *Builder) Grow(n int) {
	// Unlike slices.Grow, make touches no page of what stays unused.
	b.v4 = append(make([]uint64, 0, len(b.v4)+n), b.v4...)
	b.v6 = append(make([]span, 0, len(b.v6)+n), b.v6...)
}

// Add adds a network, unless it is invalid.
func (b *Builder) Add(p netip.Prefix) {
	if p = unmap(p); p.IsValid() {
		b.add(spanOf(p), p.Addr().Is4())
	}
}

// AddRange adds the addresses from first to last.
func (b *Builder) AddRange(first, last netip.Addr) error {
	first, last = first.Unmap(), last.Unmap()
	s := span{keyOf(first), keyOf(last)}
	switch {
	case !first.IsValid() || first.BitLen() != last.BitLen():
		return errors.New("is a range whose ends are not both IPv4 or both IPv6")
	case s.first.compare(s.last) > 0:
		return errors.New("is a range that ends before it begins")
	}
	b.add(s, first.Is4())
	return nil
}

func (b *Builder) add(s span, is4 bool) {
	if is4 {
		b.v4 = append(b.v4, s.first.low<<32|s.last.low)
	} else {
		b.v6 = append(b.v6, s)
	}
}

// Bytes returns what Open reads.
func (b *Builder) Bytes() []byte {
	slices.Sort(b.v4)
	slices.SortFunc(b.v6, func(x, y span) int { return x.first.compare(y.first) })
	out := make([]byte, headerSize, setFormat().size(2*len(b.v4), 2*len(b.v6)))
	out, count4 := appendMerged(out, width4, len(b.v4), func(i int) span {
		return span{key{low: b.v4[i] >> 32}, key{low: uint64(uint32(b.v4[i]))}}
	})
	out, count6 := appendMerged(out, width6, len(b.v6), func(i int) span { return b.v6[i] })
	return setFormat().seal(out, count4, count6)
}

// appendMerged appends the tree of n sorted spans. Those that overlap or touch become one.
func appendMerged(out []byte, width, n int, at func(int) span) (_ []byte, keys int) {
	start := len(out)
	for i := 0; i < n; {
		merged := at(i)
		after, ends := merged.last.next(width)
		for i++; i < n && (!ends || at(i).first.compare(after) <= 0); i++ {
			if last := at(i).last; last.compare(merged.last) > 0 {
				merged.last = last
				after, ends = last.next(width)
			}
		}
		if out = merged.first.appendTo(out, width); ends {
			out = after.appendTo(out, width)
		}
	}
	return growTree(out, start, width), (len(out) - start) / width
}

// ErrSyntax is worded to follow the text that it is about.
var ErrSyntax = errors.New(`is not an address or a network; write it as "192.0.2.7", "192.0.2.0/24" or "2001:db8::/32"`)

// ParsePrefix reads a network or one address. It clears the host's bits, and unmaps IPv4.
func ParsePrefix(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		if p, err := netip.ParsePrefix(text); err == nil {
			return unmap(p).Masked(), nil
		}
	} else if a, err := netip.ParseAddr(text); err == nil && a.Zone() == "" {
		return unmap(netip.PrefixFrom(a, a.BitLen())), nil
	}
	return netip.Prefix{}, ErrSyntax
}

func unmap(p netip.Prefix) netip.Prefix {
	const mappedBits = 96
	if p.Addr().Is4In6() && p.Bits() >= mappedBits {
		return netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
	}
	return p
}
