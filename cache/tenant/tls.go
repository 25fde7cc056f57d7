package tenant

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// TLS is the certificate that a tenant's clients are shown.
type TLS struct {
	// Certificate is PEM: the chain, leaf first.
	Certificate string `json:"certificate,omitempty"`
	// Key is PEM: the certificate's private key. The API shows it as (masked), which may be sent back.
	Key Secret `json:"key,omitempty"`
	// CertificateRef names a shared certificate, in place of certificate and key.
	CertificateRef string `json:"certificate_ref,omitempty"`
	// ClientAuth has clients asked for a certificate.
	ClientAuth *ClientAuth `json:"client_auth,omitempty"`
	// ACME has the cluster order a certificate for each host.
	ACME *bool `json:"acme,omitempty"`

	leaf *Leaf // nil unless it is known to be the key's
}

func (t *TLS) check(r *report, at *place) {
	t.CertificateRef = respell(r, at, "certificate_ref", t.CertificateRef, sharedName(Certificates))
	if t.CertificateRef != "" && (t.Certificate != "" || t.Key != "") {
		r.fault(at.field("certificate_ref"), "takes the place of certificate and key; keep it or them")
		return
	}
	t.leaf = newLeaf(checkKeyPair(r, at, &t.Certificate, &t.Key))
}

// Leaf is what a certificate says of itself.
type Leaf struct {
	// Names are spelt as hosts are.
	Names    []string
	NotAfter time.Time

	covered map[string]bool
}

func newLeaf(c *x509.Certificate) *Leaf {
	if c == nil {
		return nil
	}
	var names []string
	for _, name := range c.DNSNames {
		names = append(names, strings.ToLower(name))
	}
	for _, ip := range c.IPAddresses {
		names = append(names, bracketed(ip.String()))
	}
	return &Leaf{Names: names, NotAfter: c.NotAfter, covered: setOf(names)}
}

// Leaf describes the certificate that the document itself holds, or is nil.
func (d *Document) Leaf() *Leaf {
	if d.TLS == nil {
		return nil
	}
	return d.TLS.leaf
}

// checkCoverage refuses a certificate that a client of one of the hosts would.
func (t *TLS) checkCoverage(r *report, at *place, hosts []string) {
	if t.leaf == nil {
		return
	}
	if len(t.leaf.Names) == 0 {
		r.fault(at, `names no host in subjectAltName, and clients ignore the common name; issue it again, with openssl by adding -addext "subjectAltName=DNS:HOST"`)
		return
	}
	missing := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		_, parent, _ := strings.Cut(host, ".")
		return t.leaf.covered[host] || t.leaf.covered["*."+parent]
	})
	if len(missing) > 0 {
		r.fault(at, "does not cover %s: it is for %s; use one that covers every host, or move the others to a tenant of their own",
			quoteSome(missing), quoteSome(t.leaf.Names))
	}
}

func quoteSome(names []string) string {
	quoted := make([]string, min(len(names), maxQuotedNames))
	for i := range quoted {
		quoted[i] = quote(names[i])
	}
	text := strings.Join(quoted, ", ")
	if more := len(names) - len(quoted); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// OriginTLS says how an https origin is verified, and what it is shown.
type OriginTLS struct {
	// ServerName is the name to send as SNI and to verify.
	ServerName string `json:"server_name,omitempty"`
	// CA is PEM. It takes the place of the system's roots.
	CA string `json:"ca,omitempty"`
	// Certificate is PEM: a client certificate to show the origin.
	Certificate string `json:"certificate,omitempty"`
	// Key is PEM: that certificate's private key. The API shows it as (masked), which may be sent back.
	Key Secret `json:"key,omitempty"`
}

func (t *OriginTLS) check(r *report, at *place) {
	t.ServerName = respell(r, at, "server_name", t.ServerName, canonicalServerName)
	t.CA = respell(r, at, "ca", t.CA, func(written string) (string, error) {
		roots, err := readCertificates(written, maxRoots)
		return writeCertificates(roots), err
	})
	checkKeyPair(r, at, &t.Certificate, &t.Key)
}

func canonicalServerName(written string) (string, error) {
	name, err := canonicalAddress(written)
	if err != nil {
		return "", fmt.Errorf("%s is not a name such as app.example.com: %w", quote(written), err)
	}
	return name, nil
}

// checkKeyPair checks the fields certificate and key, of which there must be both or neither. It
// puts them in canonical spelling, and returns the key's certificate.
func checkKeyPair(r *report, at *place, certificate *string, key *Secret) *x509.Certificate {
	certificateAt, keyAt := at.field("certificate"), at.field("key")
	if !certificateAt.node.present() && !keyAt.node.present() {
		return nil
	}
	chain, chainErr := readCertificates(*certificate, maxChainLength)
	if *certificate == "" {
		r.fault(certificateAt, "is required with a key; paste the certificate and its chain, as PEM")
	} else if chainErr != nil {
		r.fault(certificateAt, "%v", chainErr)
	}
	signer, canonicalKey, keyErr := readKey(string(*key))
	if *key == "" {
		r.fault(keyAt, "is required with a certificate; paste the private key, as PEM. A file that holds both can go in both fields")
	} else if keyErr != nil {
		r.fault(keyAt, "%v", keyErr)
	}
	if chainErr != nil || keyErr != nil {
		return nil
	}

	i := slices.IndexFunc(chain, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if i < 0 {
		r.fault(keyAt, "does not match the certificate; paste the key that this certificate was requested with")
		return nil
	}
	leaf := chain[i]
	*certificate, *key = writeCertificates(slices.Insert(slices.Delete(chain, i, i+1), 0, leaf)), canonicalKey
	checkDates(r, certificateAt, leaf)
	return leaf
}

func checkDates(r *report, at *place, c *x509.Certificate) {
	switch {
	case r.now.IsZero():
	case r.now.After(c.NotAfter):
		checkExpiry(r, at, c.NotAfter)
	case r.now.Before(c.NotBefore):
		r.fault(at, "is not valid until %s, and this node's clock says %s; send it then, or correct the clock",
			c.NotBefore.UTC().Format(time.RFC3339), r.now.UTC().Format(time.RFC3339))
	}
}

func checkExpiry(r *report, at *place, notAfter time.Time) {
	if r.now.After(notAfter) {
		r.fault(at, "expired at %s; renew it", notAfter.UTC().Format(time.RFC3339))
	}
}
