package harness

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"
)

// RootPEM is GET /v1/ca.pem.
func (a API) RootPEM() string {
	a.t.Helper()
	return a.Do(http.MethodGet, "/v1/ca.pem", "").Expect(a.t, http.StatusOK).Body
}

// TLSConfig trusts the cluster's CA alone, and offers those protocols by ALPN.
func (a API) TLSConfig(serverName string, protocols ...string) *tls.Config {
	a.t.Helper()
	return trusting(a.t, a.RootPEM(), serverName, protocols)
}

func trusting(t testing.TB, root, serverName string, protocols []string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(root)) {
		t.Fatalf("no certificate is in %q", root)
	}
	return &tls.Config{RootCAs: roots, ServerName: serverName, NextProtos: protocols}
}

// TLSClient sends every https:// request to address, whatever its host, and keeps its connections until
// the test ends. It speaks HTTP/2 if config offers "h2", and otherwise HTTP/1.1. It follows no redirect.
func TLSClient(t testing.TB, address string, config *tls.Config) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP2(slices.Contains(config.NextProtos, "h2"))
	protocols.SetHTTP1(!protocols.HTTP2())
	transport := &http.Transport{
		TLSClientConfig: config.Clone(), Protocols: &protocols, DisableCompression: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{
		Transport: transport, Timeout: Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// CA is a certificate authority of a test's own.
type CA struct {
	PEM string // its root certificate

	t    testing.TB
	root *x509.Certificate
	key  *ecdsa.PrivateKey
}

// KeyPair is a certificate and its key, in PEM.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// NewCA makes an authority that nobody trusts yet.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t}
	var pair KeyPair
	pair, ca.root, ca.key = ca.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA"}, KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	})
	ca.PEM = pair.Certificate
	return ca
}

// TLSConfig trusts this authority alone, and offers those protocols by ALPN.
func (ca *CA) TLSConfig(serverName string, protocols ...string) *tls.Config {
	ca.t.Helper()
	return trusting(ca.t, ca.PEM, serverName, protocols)
}

// Issue makes a certificate for names, wildcards and IP addresses, which a server or a client may use.
// The first is also its common name.
func (ca *CA) Issue(hosts ...string) KeyPair {
	ca.t.Helper()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: hosts[0]}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, _, _ := ca.sign(template)
	return pair
}

// sign makes a root if the authority has none yet.
func (ca *CA) sign(template *x509.Certificate) (KeyPair, *x509.Certificate, *ecdsa.PrivateKey) {
	check := func(err error) {
		if err != nil {
			ca.t.Fatalf("making a certificate: %v", err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 3, 0)
	parent, signer := ca.root, ca.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(err)
	certificate, err := x509.ParseCertificate(der)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	return KeyPair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}, certificate, key
}

// JSON is the pair as a document writes it.
func (p KeyPair) JSON() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// TLS is the pair as package tls takes it.
func (p KeyPair) TLS(t testing.TB) tls.Certificate {
	t.Helper()
	certificate, err := tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}
