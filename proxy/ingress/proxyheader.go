package ingress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/pires/go-proxyproto"
)

// From the specification of the PROXY protocol.
const (
	signatureV1 = "PROXY "
	signatureV2 = "\r\n\r\n\x00\r\nQUIT\n"
	maxSizeV1   = 107
	fixedSizeV2 = 16
	// unknownV2 is the command PROXY with no address family, which stands for version 1's UNKNOWN.
	unknownV2 = signatureV2 + "\x21\x00"
)

// maxSizeV2 leaves room for the extensions that load balancers add, which are skipped.
const maxSizeV2 = fixedSizeV2 + 4096

var (
	errUntrustedHeader = errors.New("a PROXY header came from an address that is not a trusted proxy")
	errLongHeader      = errors.New("a PROXY header is too long")
)

// proxyHeader is what the start of a stream says of its source.
type proxyHeader struct {
	size int            // 0 if the stream has no header
	peer netip.AddrPort // zero if it names no TCP client
}

// scanProxyHeader is given the stream from its start, longer each time. It finds the header's end itself,
// because the library can only wait for bytes by blocking.
func scanProxyHeader(stream []byte, trusted bool) (h proxyHeader, done bool, err error) {
	v1, v2 := startsLike(stream, signatureV1), startsLike(stream, signatureV2)
	switch {
	case !v1 && !v2:
		return h, true, nil
	case len(stream) < len(signatureV1) || v2 && len(stream) < len(signatureV2):
		return h, false, nil
	case !trusted:
		return h, true, errUntrustedHeader
	case v1:
		h.size = bytes.IndexByte(stream[:min(len(stream), maxSizeV1)], '\n') + 1
		if h.size == 0 && len(stream) >= maxSizeV1 {
			return h, true, errLongHeader
		}
	case len(stream) >= fixedSizeV2:
		if h.size = fixedSizeV2 + int(binary.BigEndian.Uint16(stream[fixedSizeV2-2:])); h.size > maxSizeV2 {
			return h, true, errLongHeader
		}
	}
	if h.size == 0 || len(stream) < h.size {
		return proxyHeader{}, false, nil
	}
	h.peer, err = sourceOf(stream[:h.size])
	return h, true, err
}

// startsLike reports whether stream and signature agree as far as both go.
func startsLike(stream []byte, signature string) bool {
	n := min(len(stream), len(signature))
	return string(stream[:n]) == signature[:n]
}

func sourceOf(whole []byte) (netip.AddrPort, error) {
	if bytes.HasPrefix(whole, []byte(unknownV2)) {
		return netip.AddrPort{}, nil
	}
	header, err := proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(whole), len(whole)))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("a PROXY header is malformed: %w", err)
	}
	source, ok := header.SourceAddr.(*net.TCPAddr)
	if !ok || header.Command.IsLocal() {
		return netip.AddrPort{}, nil
	}
	peer := source.AddrPort()
	return netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port()), nil
}
