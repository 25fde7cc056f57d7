package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"testing"
	"time"
)

func TestClientsAreJudgedByTheirWholeChain(t *testing.T) {
	now := time.Now()
	keys := map[*x509.Certificate]ed25519.PrivateKey{}
	issue := func(name string, by *x509.Certificate, life time.Duration, usage x509.ExtKeyUsage) *x509.Certificate {
		public, key, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(life),
			ExtKeyUsage: []x509.ExtKeyUsage{usage}, BasicConstraintsValid: true, IsCA: usage == x509.ExtKeyUsageAny,
		}
		if by == nil {
			by, keys[template] = template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, by, public, keys[by])
		if err != nil {
			t.Fatal(err)
		}
		c, _ := x509.ParseCertificate(der)
		keys[c] = key
		return c
	}
	root := issue("root", nil, 9*time.Hour, x509.ExtKeyUsageAny)
	middle := issue("middle", root, time.Hour, x509.ExtKeyUsageAny)
	leaf := issue("Zoë\r\nA: b,O=c", middle, 9*time.Hour, x509.ExtKeyUsageClientAuth)
	clients := &Clients{tenant: "shop", roots: x509.NewCertPool()}
	clients.roots.AddCert(root)

	sent := &Credential{tenant: "shop", chain: slices.Concat(leaf.Raw, middle.Raw)}
	shown := ParseCredential(sent.AppendTo(nil))
	identity, err := clients.Identify(shown, now)
	if err != nil || !clients.Asked(shown) || clients.Changed(shown) {
		t.Fatalf("a relayed credential is refused: %v", err)
	}
	if want := `CN=Zo\C3\AB\0D\0AA: b\,O=c`; string(identity.Subject) != want {
		t.Errorf("the subject is %q, want %q", identity.Subject, want)
	}
	if _, err := clients.Identify(shown, now.Add(2*time.Hour)); err == nil {
		t.Error("a connection outlasts its intermediate")
	}
	for name, c := range map[string]struct {
		chain []byte
		want  error
	}{
		"none":            {nil, ErrNoCertificate},
		"no intermediate": {leaf.Raw, ErrUntrusted},
		"a server's":      {issue("server", root, time.Hour, x509.ExtKeyUsageServerAuth).Raw, ErrUntrusted},
		"expired":         {issue("late", root, -time.Minute, x509.ExtKeyUsageClientAuth).Raw, ErrOutOfDate},
	} {
		if _, err := clients.Identify(&Credential{chain: c.chain}, now); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}
