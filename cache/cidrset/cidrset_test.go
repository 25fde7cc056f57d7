package cidrset

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// addresses crowd at both ends of each family, so that networks overlap, touch and reach the ends.
func addresses() *rapid.Generator[netip.Addr] {
	return rapid.Custom(func(t *rapid.T) netip.Addr {
		b := bytes.Repeat([]byte{rapid.SampledFrom([]byte{0, 0x20, 0xFF}).Draw(t, "fill")}, rapid.SampledFrom([]int{4, 16}).Draw(t, "size"))
		b[len(b)-1] = rapid.Byte().Draw(t, "last")
		b[rapid.IntRange(0, len(b)-1).Draw(t, "at")] ^= rapid.Byte().Draw(t, "flip")
		a, _ := netip.AddrFromSlice(b)
		return a.Unmap()
	})
}

func prefixes() *rapid.Generator[netip.Prefix] {
	return rapid.Custom(func(t *rapid.T) netip.Prefix {
		a := addresses().Draw(t, "address")
		return netip.PrefixFrom(a, a.BitLen()-rapid.OneOf(rapid.IntRange(0, 3), rapid.IntRange(0, a.BitLen())).Draw(t, "free"))
	})
}

// edges are the ends of each network, and the addresses just outside.
func edges(all []netip.Prefix) (edges []netip.Addr) {
	for _, p := range all {
		first := p.Masked().Addr()
		b := first.AsSlice()
		for i := p.Bits(); i < first.BitLen(); i++ {
			b[i/8] |= 0x80 >> (i % 8)
		}
		last, _ := netip.AddrFromSlice(b)
		edges = append(edges, first.Prev(), first, last, last.Next())
	}
	return edges
}

func mustOpen(t rapid.TB, b []byte) Set {
	t.Helper()
	s, err := Open(b)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSetAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(prefixes(), 0, 200).Draw(t, "prefixes")
		built := Build(all)
		s := mustOpen(t, built)
		for _, a := range append(edges(all), addresses().Draw(t, "other")) {
			want := slices.ContainsFunc(all, func(p netip.Prefix) bool { return p.Contains(a.Unmap()) })
			if s.Contains(a) != want || a.IsValid() && s.Contains(netip.AddrFrom16(a.As16())) != want {
				t.Fatalf("Contains(%v) is not %v", a, want)
			}
		}
		if slices.Reverse(all); !bytes.Equal(built, Build(append(all, all...))) {
			t.Fatal("order or repetition changed the bytes")
		}
	})
}

func TestMapAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			b      MapBuilder
			taken  []netip.Prefix
			labels []Label
		)
		all := rapid.SliceOfN(prefixes(), 0, 200).Draw(t, "prefixes")
		slices.SortFunc(all, func(x, y netip.Prefix) int { return x.Masked().Addr().Compare(y.Masked().Addr()) })
		for _, p := range all {
			label := Label{rapid.ByteRange(0, 2).Draw(t, "label")}
			err := b.Add(p, label)
			if slices.ContainsFunc(taken, p.Overlaps) != (err != nil) {
				t.Fatalf("adding %v to %v: %v", p, taken, err)
			} else if err == nil {
				taken, labels = append(taken, p), append(labels, label)
			}
		}
		m, err := OpenMap(b.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range edges(all) {
			var want Label
			if i := slices.IndexFunc(taken, func(p netip.Prefix) bool { return p.Contains(a.Unmap()) }); i >= 0 {
				want = labels[i]
			}
			if got := m.Lookup(a); got != want {
				t.Fatalf("Lookup(%v) = %v, want %v", a, got, want)
			}
		}
	})
}

func randomAddress(r *rand.Rand, v6 bool) netip.Addr {
	b := binary.BigEndian.AppendUint32(nil, r.Uint32())
	if v6 {
		b = binary.BigEndian.AppendUint64(append([]byte{0x20, 0x01, 0x0d, 0xb8}, b...), r.Uint64())
	}
	a, _ := netip.AddrFromSlice(b)
	return a
}

func TestTreesOfEveryDepth(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 8, 9, 128, 129, 2048, 2049, 33_000} {
		listed := map[netip.Addr]bool{}
		var all []netip.Prefix
		for i := range 2 * n {
			a := randomAddress(r, i%2 == 0)
			listed[a], all = true, append(all, netip.PrefixFrom(a, a.BitLen()))
		}
		s := mustOpen(t, Build(all))
		for listedOne := range listed {
			for _, a := range []netip.Addr{listedOne.Prev(), listedOne, listedOne.Next()} {
				if s.Contains(a) != listed[a] {
					t.Fatalf("of %d: Contains(%v) is not %v", n, a, listed[a])
				}
			}
		}
		if allocs := testing.AllocsPerRun(10, func() { s.Contains(all[0].Addr()); s.Contains(all[1].Addr()) }); allocs != 0 {
			t.Errorf("lookups made %v allocations", allocs)
		}
	}
}

func TestBytesAreNotTrusted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(prefixes(), 1, 100).Draw(t, "prefixes")
		b := Build(all)
		s := mustOpen(t, b)
		at := rapid.IntRange(0, len(b)-1).Draw(t, "at")
		if _, err := Open(b[:at]); err == nil {
			t.Fatal("opened bytes that were cut")
		}
		if _, err := OpenMap(b); err == nil {
			t.Fatal("opened a set as a map")
		}
		b[at] ^= rapid.ByteMin(1).Draw(t, "flip")
		if _, err := Open(b); err == nil {
			t.Fatal("opened bytes that were changed")
		}
		_, _ = rand.NewChaCha8([32]byte{byte(at)}).Read(b)
		for _, a := range edges(all) {
			s.Contains(a) // must not panic
		}
	})
}

func TestParsePrefix(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7": "192.0.2.7/32", "192.0.2.7/24": "192.0.2.0/24", "2001:DB8::1/32": "2001:db8::/32", "::1": "::1/128",
		"::ffff:192.0.2.7": "192.0.2.7/32", "::ffff:192.0.2.7/120": "192.0.2.0/24", "0.0.0.0/0": "0.0.0.0/0",
		"": "", "192.0.2": "", "192.0.2.0/33": "", "192.0.02.1": "", "fe80::1%eth0": "", "example.com": "",
	} {
		if got, err := ParsePrefix(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("ParsePrefix(%q) = %v, %v; want %q", text, got, err, want)
		}
	}
}
