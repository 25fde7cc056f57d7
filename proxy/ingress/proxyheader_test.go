package ingress

import (
	"bufio"
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"
)

const addressesV4 = "\xc0\x00\x02\x01\xc0\x00\x02\x02\x03\xe8\x01\xbb" // 192.0.2.1:1000 to 192.0.2.2:443

var proxyHeaders = []struct{ header, want string }{
	{"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n", "192.0.2.1:1000"},
	{"PROXY TCP6 2001:db8::1 2001:db8::2 1000 443\r\n", "[2001:db8::1]:1000"},
	{"PROXY TCP6 ::ffff:192.0.2.1 ::ffff:192.0.2.2 1000 443\r\n", "192.0.2.1:1000"},
	{"PROXY UNKNOWN\r\n", "nobody"},
	{"PROXY UNKNOWN 192.0.2.1 192.0.2.2 1000 443\r\n", "nobody"},
	{signatureV2 + "\x21\x11\x00\x0c" + addressesV4, "192.0.2.1:1000"},
	{signatureV2 + "\x21\x11\x00\x10" + addressesV4 + "\x04\x00\x01x", "192.0.2.1:1000"},
	{signatureV2 + "\x21\x21\x00\x24" + strings.Repeat("\x20\x01", 18), "[2001:2001:2001:2001:2001:2001:2001:2001]:8193"},
	{signatureV2 + "\x20\x00\x00\x00", "nobody"},
	{signatureV2 + "\x20\x11\x00\x0c" + addressesV4, "nobody"},
	{signatureV2 + "\x21\x00\x00\x01x", "nobody"},
	{signatureV2 + "\x21\x31\x00\xd8" + strings.Repeat("\x00", 216), "nobody"},
	{"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\n", "refused"},
	{"PROXY TCP4 192.0.2.1 192.0.2.2 70000 443\r\n", "refused"},
	{"PROXY TCP4 <b> 192.0.2.2 1000 443\r\n", "refused"},
	{"PROXY " + strings.Repeat("a", maxSizeV1), "refused"},
	{signatureV2 + "\x31\x11\x00\x0c" + addressesV4, "refused"},
	{signatureV2 + "\x21\x11\x00\x00", "refused"},
	{signatureV2 + "\x21\x11\xff\xff", "refused"},
}

// scanHeaderAnyway checks that the result does not depend on how bytes arrive.
func scanHeaderAnyway(t *testing.T, stream []byte) (h proxyHeader, done bool, err error) {
	t.Helper()
	h, done, err = scanProxyHeader(stream, true)
	for n := range stream {
		if early, d, e := scanProxyHeader(stream[:n], true); d {
			if early != h || !done || (e == nil) != (err == nil) {
				t.Fatalf("%q gives %v, %v, but its first %d bytes %v, %v", stream, h, err, n, early, e)
			}
			break
		}
	}
	return h, done, err
}

func TestProxyHeaders(t *testing.T) {
	for _, c := range proxyHeaders {
		h, done, err := scanHeaderAnyway(t, []byte(c.header+request))
		got := h.peer.String()
		if err != nil {
			got = "refused"
		} else if !h.peer.IsValid() {
			got = "nobody"
		}
		if !done || got != c.want || err == nil && h.size != len(c.header) {
			t.Errorf("%q: got %s after %d bytes (%v), want %s", c.header, got, h.size, err, c.want)
		}
		if _, _, err := scanProxyHeader([]byte(c.header), false); !errors.Is(err, errUntrustedHeader) {
			t.Errorf("%q from a stranger: got %v", c.header, err)
		}
	}
}

func TestWhatIsNoProxyHeaderIsLeftAlone(t *testing.T) {
	for _, stream := range []string{"G", "PROP", "PRI", "PROXYX", "\r\nG", "\r\n\r\nG", "\x16"} {
		for _, trusted := range []bool{true, false} {
			if h, done, err := scanProxyHeader([]byte(stream), trusted); h != (proxyHeader{}) || !done || err != nil {
				t.Errorf("%q: got %v, %v, %v", stream, h, done, err)
			}
		}
	}
}

// The library, reading the whole stream, must find the header's end where the scanner does.
func FuzzProxyHeaderEndsWhereTheLibrarySays(f *testing.F) {
	for _, c := range proxyHeaders {
		f.Add([]byte(c.header + request))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		h, done, err := scanHeaderAnyway(t, stream)
		if !done && len(stream) >= maxSizeV2 {
			t.Fatalf("still waiting after %d bytes", len(stream))
		}
		if !done || err != nil || h.size == 0 || bytes.HasPrefix(stream, []byte(unknownV2)) {
			return
		}
		r := bufio.NewReaderSize(bytes.NewReader(stream), len(stream))
		header, err := proxyproto.Read(r)
		if err != nil || len(stream)-r.Buffered() != h.size {
			t.Fatalf("the scanner took %d bytes, and the library %d (%v)", h.size, len(stream)-r.Buffered(), err)
		}
		if h.peer.IsValid() && h.peer != netip.MustParseAddrPort(header.SourceAddr.String()) {
			t.Fatalf("the scanner found %v, and the library %v", h.peer, header.SourceAddr)
		}
	})
}
