// Package tenanttest makes the certificates that tests put in tenant documents. It keeps no state,
// and fails the test when it cannot do its job.
package tenanttest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"
)

// Pair is a self-signed certificate and its key, as PEM in canonical spelling.
type Pair struct{ Certificate, Key string }

// JSON returns the pair as the value of a tls field.
func (p Pair) JSON() string {
	return fmt.Sprintf(`{"certificate":%q,"key":%q}`, p.Certificate, p.Key)
}

// NewPair makes a pair that is valid for an hour on either side of a time.
func NewPair(t testing.TB, at time.Time, hosts ...string) Pair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return PairFor(t, key, at, hosts...)
}

// PairFor is NewPair with a given key.
func PairFor(t testing.TB, key crypto.Signer, at time.Time, hosts ...string) Pair {
	t.Helper()
	template := &x509.Certificate{NotBefore: at.Add(-time.Hour), NotAfter: at.Add(time.Hour)}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return Pair{Certificate: PEM("CERTIFICATE", certificate), Key: PEM("PRIVATE KEY", der)}
}

// PEM encodes one block.
func PEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
