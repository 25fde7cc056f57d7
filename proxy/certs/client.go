package certs

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
)

// What a client may present is bounded, because a connection keeps it and a relay carries it.
const maxClientChain, maxClientBytes = 6, 12 << 10

// The reasons why a client is not let in. They are fit to show to it.
var (
	ErrNoCertificate = errors.New("a client certificate is required")
	ErrOutOfDate     = errors.New("the client certificate has expired, or is not valid yet")
	ErrUntrusted     = errors.New("the client certificate is not one that the site's authority has issued to a client")

	errLongChain = errors.New("the client's certificate chain is too long")
)

// Clients is what one revision of a tenant asks of its clients. It never changes.
type Clients struct {
	Optional bool

	tenant string
	roots  *x509.CertPool
	digest [sha256.Size]byte // of the roots
}

// LoadClients returns nil if the tenant asks for no certificate.
func LoadClients(t *fb.Tenant) (*Clients, error) {
	source := t.ClientAuth(nil)
	if source == nil {
		return nil, nil
	}
	c := &Clients{Optional: source.Optional(), tenant: string(t.Name()), roots: x509.NewCertPool(), digest: sha256.Sum256(source.Ca())}
	if !c.roots.AppendCertsFromPEM(source.Ca()) {
		return nil, errors.New("the authority of the tenant's clients cannot be read")
	}
	return c, nil
}

// Ask has a handshake ask for a certificate, and check only that the client has its key: Identify judges
// it, for each request. It returns what to present in place of own, whose session tickets are good only
// while the same is asked, and the credential that the handshake will fill in.
func (c *Clients) Ask(config *tls.Config, own *Certificate) (*Certificate, *Credential) {
	asking, credential := *own, &Credential{tenant: c.tenant, asked: c.digest}
	asking.identity = sha256.Sum256(slices.Concat(own.identity[:], c.digest[:]))
	config.ClientAuth, config.ClientCAs = tls.RequestClientCert, c.roots
	config.VerifyConnection = func(state tls.ConnectionState) error { // resumed or not
		for _, certificate := range state.PeerCertificates {
			credential.chain = append(credential.chain, certificate.Raw...)
		}
		if len(state.PeerCertificates) > maxClientChain || len(credential.chain) > maxClientBytes {
			return errLongChain
		}
		return nil
	}
	return &asking, credential
}

// Credential is what a client answered when it was asked for a certificate. The streams of a connection share it.
type Credential struct {
	tenant   string
	asked    [sha256.Size]byte
	chain    []byte // DER, leaf first; empty if it showed none
	identity atomic.Pointer[Identity]
}

// Identity is a client that has been verified, as the values of header fields. It never changes.
type Identity struct {
	Certificate []byte // as RFC 9440 has it
	Subject     []byte // as RFC 4514 has it, in ASCII
	Fingerprint []byte // the hex SHA-256

	by    [sha256.Size]byte
	until time.Time
}

// Asked reports whether the credential, which may be nil, was shown to this tenant.
func (c *Clients) Asked(shown *Credential) bool { return shown != nil && shown.tenant == c.tenant }

// Changed reports whether the client was told of other authorities than these.
func (c *Clients) Changed(shown *Credential) bool { return shown.asked != c.digest }

// Settled reports whether Identify has no chain to verify, unless one has expired.
func (c *Clients) Settled(shown *Credential) bool {
	known := shown.identity.Load()
	return len(shown.chain) == 0 || known != nil && known.by == c.digest
}

// Identify returns nil and no error for a client that need not show a certificate, and has not.
func (c *Clients) Identify(shown *Credential, now time.Time) (*Identity, error) {
	if len(shown.chain) == 0 {
		if c.Optional {
			return nil, nil
		}
		return nil, ErrNoCertificate
	}
	if known := shown.identity.Load(); known != nil && known.by == c.digest && now.Before(known.until) {
		return known, nil
	}
	chain, err := c.verify(shown.chain, now)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return nil, ErrOutOfDate
	} else if err != nil {
		return nil, ErrUntrusted
	}
	leaf := chain[0]
	identity := &Identity{
		Certificate: append(base64.StdEncoding.AppendEncode([]byte(":"), leaf.Raw), ':'),
		Subject:     inASCII(subjectOf(leaf)),
		Fingerprint: fmt.Appendf(nil, "%x", sha256.Sum256(leaf.Raw)),
		by:          c.digest,
		until:       slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter,
	}
	shown.identity.Store(identity)
	return identity, nil
}

func (c *Clients) verify(raw []byte, now time.Time) ([]*x509.Certificate, error) {
	shown, err := x509.ParseCertificates(raw)
	if err != nil || len(shown) == 0 {
		return nil, ErrUntrusted
	}
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range shown[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := shown[0].Verify(options)
	if err != nil {
		return nil, err
	}
	return chains[0], nil
}

// subjectOf keeps the order and the repeats that Certificate.Subject loses.
func subjectOf(c *x509.Certificate) string {
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(c.RawSubject, &name); err != nil {
		return c.Subject.String()
	}
	return name.String()
}

// inASCII escapes, as RFC 4514 allows, the bytes that a header cannot carry.
func inASCII(name string) (text []byte) {
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' {
			text = fmt.Appendf(text, `\%02X`, c)
		} else {
			text = append(text, c)
		}
	}
	return text
}

// AppendTo writes the credential as one word, for another worker of the node.
func (c *Credential) AppendTo(b []byte) []byte {
	raw := slices.Concat(c.asked[:], binary.BigEndian.AppendUint16(nil, uint16(len(c.tenant))), []byte(c.tenant), c.chain)
	return base64.StdEncoding.AppendEncode(b, raw)
}

// ParseCredential is the inverse of AppendTo. It returns nil for anything else.
func ParseCredential(word []byte) *Credential {
	const nameAt = sha256.Size + 2
	if len(word) == 0 {
		return nil
	}
	raw, err := base64.StdEncoding.AppendDecode(nil, word)
	if err != nil || len(raw) < nameAt {
		return nil
	}
	chainAt := nameAt + int(binary.BigEndian.Uint16(raw[sha256.Size:]))
	if chainAt > len(raw) {
		return nil
	}
	return &Credential{asked: [sha256.Size]byte(raw), tenant: string(raw[nameAt:chainAt]), chain: raw[chainAt:]}
}
