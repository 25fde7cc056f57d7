// Package acmetest runs Pebble, an ACME authority, inside a test. It has a resolver of its own, which
// knows no address but loopback. An Authority is safe for concurrent use, and ends with its test.
package acmetest

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
)

// The beginnings of Pebble's paths.
const (
	NewAccount = "/sign-me-up"
	NewOrder   = "/order-plz"
	Challenge  = "/chalZ/"
	Finalize   = "/finalize-order/"
)

// The external account that an Authority knows.
const (
	KeyID   = "customer-1"
	HMACKey = "bGludGVsLXRlc3RzLWV4dGVybmFsLWFjY291bnQta2V5LTAxMjM0NTY3"
)

// Config says how an Authority behaves.
type Config struct {
	// HTTP and HTTPS are the loopback addresses at whose ports it validates.
	HTTP, HTTPS string
	// Lifetime is in seconds; 0 is Pebble's own.
	Lifetime             uint64
	NeedsExternalAccount bool
}

// Authority is a running Pebble.
type Authority struct {
	Directory string
	// CA is the PEM that the directory's certificate is trusted by, and Roots trusts what it issues.
	CA    string
	Roots *x509.CertPool

	mu         sync.Mutex
	paths      []string
	intercepts map[string]http.HandlerFunc
}

// Start starts one. Every name has the address 127.0.0.1, but those that begin with "nowhere.".
func Start(t testing.TB, c Config) *Authority {
	t.Helper()
	for name, value := range map[string]string{"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"} {
		if err := os.Setenv(name, value); err != nil { //nolint:usetesting // t.Setenv rules out t.Parallel, and every test sets the same
			t.Fatal(err)
		}
	}
	quiet, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	if err := store.AddExternalAccountKeyByID(KeyID, HMACKey); err != nil {
		t.Fatal(err)
	}
	port := func(address string) int { return int(netip.MustParseAddrPort(address).Port()) }
	signer := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: c.Lifetime}})
	validator := va.New(quiet, port(c.HTTP), port(c.HTTPS), false, startResolver(t), store)
	front := wfe.New(quiet, store, validator, signer, []string{"pebble.test"}, false, c.NeedsExternalAccount, 0, 0)
	pebble := front.Handler()

	a := &Authority{Roots: x509.NewCertPool(), intercepts: map[string]http.HandlerFunc{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := a.note(r.URL.Path); intercept != nil {
			intercept(w, r)
		} else {
			pebble.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	a.Directory = server.URL + wfe.DirectoryPath
	a.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	a.Roots.AddCert(signer.GetRootCert(0).Cert)
	return a
}

func (a *Authority) note(path string) http.HandlerFunc {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.paths = append(a.paths, path)
	for prefix, intercept := range a.intercepts {
		if strings.HasPrefix(path, prefix) {
			delete(a.intercepts, prefix)
			return intercept
		}
	}
	return nil
}

// Intercept has answer take Pebble's place for the next request whose path has a prefix.
func (a *Authority) Intercept(prefix string, answer http.HandlerFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercepts[prefix] = answer
}

// Stall leaves the next such request unanswered until its client goes, and closes the channel when it comes.
func (a *Authority) Stall(prefix string) <-chan struct{} {
	came := make(chan struct{})
	a.Intercept(prefix, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client go
		close(came)
		<-r.Context().Done()
	})
	return came
}

// Requests counts those whose paths had a prefix.
func (a *Authority) Requests(prefix string) (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, path := range a.paths {
		if strings.HasPrefix(path, prefix) {
			n++
		}
	}
	return n
}

func startResolver(t testing.TB) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &dns.Server{Listener: listener, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA && !strings.HasPrefix(q.Name, "nowhere.") {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply) // Pebble reports an answer that it did not get
	})}
	go func() { _ = server.ActivateAndServe() }() // it ends with its listener
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}
