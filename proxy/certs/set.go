package certs

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/vault"
)

// maxSpeltOut bounds the names under a wildcard of one label that are spelt out in certificates.
const maxSpeltOut = 64

// Set is the certificates of one revision of a tenant.
type Set struct {
	tenant string
	own    *Certificate
	hosts  []string // if it has none of its own

	mu       sync.Mutex
	issued   map[string]issued // by the first host that each names
	speltOut int
}

type issued struct {
	*Certificate
	by *authority
	at time.Time
}

// Load reads a tenant's certificate, if it has one, and copies what it keeps. It does not look at dates:
// a revision must not stop loading as time passes.
func Load(t *fb.Tenant, keeper *vault.Keeper) (*Set, error) {
	source := t.Tls(nil)
	if source == nil {
		return FromIssuer(t), nil
	}
	s := &Set{tenant: string(t.Name())}
	key, err := keeper.Open(source.Key())
	if err != nil {
		return nil, fmt.Errorf("the tenant's key cannot be opened: %w", err)
	}
	pair, err := parsePair(source.Certificate(), key)
	if err == nil {
		err = trySigning(pair)
	}
	if err != nil {
		return nil, fmt.Errorf("the tenant's certificate cannot be used: %w", err)
	}
	s.own = newCertificate(pair, s.tenant, source.Certificate())
	return s, nil
}

// FromIssuer returns a set that leaves all of a tenant's hosts to the cluster's authority.
func FromIssuer(t *fb.Tenant) *Set {
	s := &Set{tenant: string(t.Name()), hosts: make([]string, t.HostsLength())}
	for i := range s.hosts {
		s.hosts[i] = string(t.Hosts(i))
	}
	return s
}

// IsGoodFor reports whether the set has a certificate of its own that covers a host and has not expired.
func (s *Set) IsGoodFor(host string, now time.Time) bool {
	return s.own != nil && s.own.Covers([]byte(host)) && !now.After(s.own.TLS.Leaf.NotAfter)
}

// trySigning finds a key that parses but would fail every handshake, such as one that is too short.
func trySigning(pair tls.Certificate) error {
	signer, ok := pair.PrivateKey.(crypto.Signer)
	if !ok {
		return errors.New("its key cannot sign")
	}
	hash := crypto.SHA256
	if _, ok := signer.(ed25519.PrivateKey); ok {
		hash = 0
	}
	if _, err := signer.Sign(rand.Reader, make([]byte, sha256.Size), hash); err != nil {
		return err
	}
	return (&tls.ClientHelloInfo{
		SupportedVersions: []uint16{tls.VersionTLS13},
		SignatureSchemes: []tls.SignatureScheme{
			tls.ECDSAWithP256AndSHA256, tls.ECDSAWithP384AndSHA384, tls.ECDSAWithP521AndSHA512, tls.PSSWithSHA256, tls.Ed25519,
		},
	}).SupportsCertificate(&pair)
}

// For returns the certificate for a normalised host that is the tenant's: its own, or else one from
// issuer, which is made when it is first needed and again when half of its life is over.
func (s *Set) For(host string, issuer *Issuer, now time.Time) (*Certificate, error) {
	if s.own != nil {
		return s.own, nil
	}
	a, err := issuer.authority(now)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	hosts := s.subjects(host)
	if hosts == nil {
		return nil, fmt.Errorf("%q is not a host of the tenant", host)
	}
	old, known := s.issued[hosts[0]]
	if age := now.Sub(old.at); known && old.by == a && -backdating/2 < age && age < leafLifetime/2 {
		return old.Certificate, nil
	}

	pair, err := a.sign(hosts, now)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", hosts[0], err)
	}
	c := newCertificate(pair, s.tenant, slices.Concat(a.root.Leaf.Raw, []byte(strings.Join(hosts, " "))))
	if s.issued == nil {
		s.issued = map[string]issued{}
	}
	// By the wall clock, as clients judge it: the monotonic one stops while a machine sleeps.
	s.issued[hosts[0]] = issued{Certificate: c, by: a, at: now.Round(0)}
	if !known && len(hosts) > 1 {
		s.speltOut++
	}
	return c, nil
}

// Minted returns how many certificates the set keeps from its issuer.
func (s *Set) Minted() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.issued)
}

// subjects returns what the certificate for host names, or nil if host is not the tenant's. Whatever
// clients ask for, there are only so many results.
func (s *Set) subjects(host string) []string {
	if slices.Contains(s.hosts, host) {
		return []string{host}
	}
	_, parent, _ := strings.Cut(host, ".")
	wildcard := "*." + parent
	if !slices.Contains(s.hosts, wildcard) {
		return nil
	}
	// curl and browsers do not believe a wildcard of one label, such as *.localhost.
	if _, known := s.issued[host]; !strings.Contains(parent, ".") && (known || s.speltOut < maxSpeltOut) {
		return []string{host, wildcard}
	}
	return []string{wildcard}
}
