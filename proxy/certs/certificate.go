package certs

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"strings"

	"lintel/proxy/hostname"
)

// Certificate is what a handshake presents. It never changes.
type Certificate struct {
	TLS tls.Certificate

	exact     map[string]bool
	wildcards map[string]bool // without their "*"
	// identity is the same in all workers for certificates of one tenant that can stand for each other.
	identity [sha256.Size]byte
}

// newCertificate takes as basis whatever tells pair from the tenant's other certificates, past or future.
func newCertificate(pair tls.Certificate, tenant string, basis []byte) *Certificate {
	c := &Certificate{TLS: pair, exact: map[string]bool{}, wildcards: map[string]bool{}}
	c.identity = sha256.Sum256(append([]byte(tenant+"\x00"), basis...))
	for _, name := range pair.Leaf.DNSNames {
		if name = strings.ToLower(name); strings.HasPrefix(name, "*.") {
			c.wildcards[name[1:]] = true
		} else {
			c.exact[name] = true
		}
	}
	for _, ip := range pair.Leaf.IPAddresses {
		if address, ok := netip.AddrFromSlice(ip); ok {
			c.exact[string(hostname.OfAddress(nil, address))] = true
		}
	}
	return c
}

// Covers reports whether the certificate is good for a normalised host. It does not allocate.
func (c *Certificate) Covers(host []byte) bool {
	if c.exact[string(host)] {
		return true
	}
	dot := bytes.IndexByte(host, '.')
	return dot > 0 && c.wildcards[string(host[dot:])]
}

// parsePair sets Leaf, which tls.X509KeyPair can be told by the environment not to do.
func parsePair(chain, key []byte) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil && pair.Leaf == nil {
		pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0])
	}
	return pair, err
}
