package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"lintel/cache/vault"
)

const (
	authorityYears = 20
	leafLifetime   = 7 * 24 * time.Hour
	// backdating allows for a client whose clock is behind.
	backdating = 24 * time.Hour
	// rereadInterval is how long an Issuer may go on with an authority whose file has been replaced.
	rereadInterval = 10 * time.Second
	organization   = "Lintel"
)

// NewAuthority makes a cluster's certificate authority: its root certificate and its key, in PEM.
func NewAuthority(now time.Time) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making the authority's key: %w", err)
	}
	root := &x509.Certificate{
		// Trust stores confuse two roots of one name, and one person may run many clusters.
		Subject:   pkix.Name{Organization: []string{organization}, CommonName: "Lintel cluster CA " + rand.Text()[:8]},
		NotBefore: now.Add(-backdating), NotAfter: now.AddDate(authorityYears, 0, 0),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	rootDER, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("signing the authority's root: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the authority's key: %w", err)
	}
	return append(certificatePEM(rootDER), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), nil
}

// RootPEM returns the public half of an authority.
func RootPEM(authorityPEM []byte) ([]byte, error) {
	a, err := parseAuthority(authorityPEM)
	if err != nil {
		return nil, err
	}
	return certificatePEM(a.root.Leaf.Raw), nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

type authority struct {
	source []byte
	root   tls.Certificate
}

func parseAuthority(source []byte) (*authority, error) {
	root, err := parsePair(source, source)
	if err != nil {
		return nil, fmt.Errorf("the cluster's authority is unreadable: %w", err)
	}
	return &authority{source: source, root: root}, nil
}

// sign makes a certificate, with a key of its own, for hosts that are spelt as a tenant's are.
func (a *authority) sign(hosts []string, now time.Time) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{organization}},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(leafLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(strings.Trim(host, "[]")); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root.Leaf, key.Public(), a.root.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err = x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Issuer is the cluster's authority, as a worker knows it.
type Issuer struct {
	path  string
	vault *vault.Keeper

	mu     sync.Mutex
	known  *authority
	readAt time.Time
}

// NewIssuer signs with the authority in the file at path, which need not exist until it is first needed.
func NewIssuer(path string, keeper *vault.Keeper) *Issuer { return &Issuer{path: path, vault: keeper} }

// authority fails only if the file has never been readable.
func (i *Issuer) authority(now time.Time) (*authority, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.known != nil && now.Sub(i.readAt).Abs() < rereadInterval {
		return i.known, nil
	}
	i.readAt = now
	if err := i.read(); err != nil && i.known == nil {
		return nil, err
	}
	return i.known, nil
}

func (i *Issuer) read() error {
	source, err := os.ReadFile(i.path)
	if err == nil {
		source, err = i.vault.Open(source)
	}
	if err != nil {
		return fmt.Errorf("reading the cluster's authority: %w", err)
	}
	if i.known != nil && bytes.Equal(source, i.known.source) {
		return nil
	}
	a, err := parseAuthority(source)
	if err == nil {
		i.known = a
	}
	return err
}
