package certs

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeAuthority returns the roots that trust it.
func writeAuthority(t *testing.T, path string) *x509.CertPool {
	source := must(NewAuthority(time.Now()))
	if err := os.WriteFile(path, source, 0o600); err != nil {
		t.Fatal(err)
	}
	root := must(RootPEM(source))
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(root) || strings.Contains(string(root), "KEY") {
		t.Fatalf("the root is %s", root)
	}
	return roots
}

func TestIssuedCertificates(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "ca"), time.Now()
	issuer := NewIssuer(path, nil)
	set := &Set{hosts: []string{"a.test", "*.a.test", "*.localhost", "127.0.0.1", "[::1]"}}
	if _, err := set.For("a.test", issuer, now); err == nil {
		t.Error("signed without an authority")
	}
	roots := writeAuthority(t, path)
	verified := func(host string, at time.Time) *Certificate {
		t.Helper()
		c := must(set.For(host, issuer, at))
		if _, err := c.TLS.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at}); err != nil {
			t.Errorf("%s: %v", host, err)
		}
		if !c.Covers([]byte(host)) || c.Covers([]byte("x.y."+host)) || c.Covers([]byte("b.test")) {
			t.Errorf("the certificate for %s covers %v and %v", host, c.exact, c.wildcards)
		}
		return c
	}
	for _, host := range []string{"a.test", "x.a.test", "x.localhost", "127.0.0.1", "[::1]"} {
		first := verified(host, now)
		if verified(host, now.Add(time.Hour)) != first {
			t.Errorf("%s was signed for twice", host)
		}
		if renewed := verified(host, now.Add(leafLifetime*3/4)); renewed == first || renewed.identity != first.identity {
			t.Errorf("%s was not renewed as itself", host)
		}
		verified(host, now) // the clock is put back
	}
	if _, err := set.For("b.test", issuer, now); err == nil {
		t.Error("signed for another's host")
	}

	for i := range 3 * maxSpeltOut {
		verified(fmt.Sprint(i, ".a.test"), now)
		verified(fmt.Sprint(i, ".localhost"), now)
	}
	if got, want := len(set.issued), len(set.hosts)+maxSpeltOut; got != want {
		t.Errorf("clients had %d certificates made, want %d", got, want)
	}

	roots = writeAuthority(t, path)
	verified("a.test", now.Add(rereadInterval))
}

func TestLoadRefusesKeysThatCannotServe(t *testing.T) {
	load := func(certificate, key []byte) error {
		b := flatbuffers.NewBuilder(0)
		certificateAt, keyAt := b.CreateByteString(certificate), b.CreateByteString(key)
		fb.KeyPairStart(b)
		fb.KeyPairAddCertificate(b, certificateAt)
		fb.KeyPairAddKey(b, keyAt)
		pair := fb.KeyPairEnd(b)
		fb.TenantStart(b)
		fb.TenantAddTls(b, pair)
		b.Finish(fb.TenantEnd(b))
		_, err := Load(fb.GetRootAsTenant(b.FinishedBytes(), 0), nil)
		return err
	}
	expired, other := must(NewAuthority(time.Unix(0, 0))), must(NewAuthority(time.Now()))
	if err := load(expired, expired); err != nil {
		t.Errorf("an expired certificate: %v", err)
	}
	if load(expired, other) == nil || load(expired, nil) == nil || load([]byte("text"), other) == nil {
		t.Error("a pair that does not match was loaded")
	}
}

func TestTicketKeysAreSharedRotatedAndDeleted(t *testing.T) {
	dir, now := filepath.Join(t.TempDir(), "tickets"), time.Now()
	worker := func() *Tickets { return NewTickets(dir, slog.New(slog.DiscardHandler)) }
	keys := func(periods int64, fresh byte) []ticketKey {
		return must(worker().shared(periodOf(now)+periods, ticketKey{fresh}))
	}
	var racing sync.WaitGroup
	var agreed [8]ticketKey
	for i := range agreed {
		racing.Go(func() { agreed[i] = keys(0, byte(i))[0] })
	}
	racing.Wait()
	for _, key := range agreed {
		if key != agreed[0] {
			t.Fatalf("workers disagree: %v", agreed)
		}
	}
	if got := keys(keptPeriods-1, 100); len(got) != 2 || got[0] != (ticketKey{100}) || got[1] != agreed[0] {
		t.Errorf("before the first key's end: %v", got)
	}
	if got := keys(keptPeriods, 101); len(got) != 2 || got[1] != (ticketKey{100}) {
		t.Errorf("after it: %v", got)
	}
	if err := os.Truncate(worker().path(periodOf(now)+keptPeriods), 0); err != nil {
		t.Fatal(err)
	}
	if got := keys(keptPeriods, 102); got[0] != (ticketKey{102}) {
		t.Errorf("after damage: %v", got)
	}
	worker().Tidy(now.Add(2 * keptPeriods * keyPeriod))
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("an idle worker left %v", left)
	}
}

func TestAKeyThatCannotBeSharedIsStillKept(t *testing.T) {
	tickets, now := NewTickets(filepath.Join(t.TempDir(), "gone", "tickets"), slog.New(slog.DiscardHandler)), time.Now()
	first := tickets.keysAt(now)
	if tickets.Tidy(now); tickets.keysAt(now) != first || tickets.keysAt(now.Add(keyPeriod)) == first {
		t.Error("the key does not last for exactly its period")
	}
}
