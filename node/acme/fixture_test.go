package acme

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"

	"lintel/cache/tenant"
	"lintel/cache/vault"
	"lintel/node/acme/acmetest"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const patience = 30 * time.Second

// world is a cluster of one replica, whose rollouts end at once, and stand-ins for its workers.
type world struct {
	t *testing.T
	*Orderer
	key          *vault.Key
	config       acmetest.Config
	posted       atomic.Pointer[map[string]raftfsm.Challenge]
	httpIsBroken atomic.Bool
	rollsBack    atomic.Bool // the next certificate
}

type loneNetwork struct{ net.Listener }

func (loneNetwork) DialNode(context.Context, string) (net.Conn, error) {
	return nil, errors.New("there is no other node")
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, key: vault.NewKey()}
	quiet := slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	replica, err := raftfsm.Open(raftfsm.Config{Dir: t.TempDir(), NodeID: "one", Network: loneNetwork{listener}, Log: quiet})
	w.must(err)
	t.Cleanup(func() { w.must(replica.Close()) })
	w.must(replica.Found())
	for leader, changed := replica.Leader(); leader == ""; leader, changed = replica.Leader() {
		<-changed
	}
	w.Orderer = &Orderer{
		Replica: replica, Key: func() (*vault.Key, error) { return w.key, nil }, Taste: w.taste, Post: w.post, Log: quiet,
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.IPv6Loopback()}, nil
		},
		Timing: Timing{Pace: time.Millisecond, Poll: 10 * time.Millisecond, Backoff: time.Hour},
	}
	w.posted.Store(&map[string]raftfsm.Challenge{})
	w.startWorkers()
	w.background(w.endRollouts)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(stop)
	return stop
}

func (w *world) lead() (resign func()) { return w.background(w.Lead) }

func (w *world) startWorkers() {
	plain := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.Host)
		if c := (*w.posted.Load())[host]; c.Type == pipeline.HTTPChallenge && !w.httpIsBroken.Load() {
			_, _ = io.WriteString(reply, c.Answer)
		}
	}))
	secure := httptest.NewUnstartedServer(nil)
	secure.TLS = &tls.Config{NextProtos: []string{acmez.ACMETLS1Protocol}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		c := (*w.posted.Load())[hello.ServerName]
		return acmez.TLSALPN01ChallengeCert(acme.Challenge{Identifier: acme.Identifier{Type: "dns", Value: hello.ServerName}, KeyAuthorization: c.Answer})
	}}
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	w.t.Cleanup(plain.Close)
	w.t.Cleanup(secure.Close)
	w.config = acmetest.Config{HTTP: plain.Listener.Addr().String(), HTTPS: secure.Listener.Addr().String()}
}

func (w *world) post(context.Context, uint64) {
	for {
		old, pending := w.posted.Load(), read(w, raftfsm.View.Challenges)
		if w.posted.CompareAndSwap(old, &pending) {
			return
		}
	}
}

func (w *world) taste(_ context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
	doc, err := tenant.ParseAs(samples[0].Name, samples[0].Document)
	if err != nil {
		return nil, err
	}
	plain := doc.Canonical()
	return []taster.Verdict{{Digest: tenant.Digest(plain), Document: w.key.Seal(plain), View: doc.View(plain)}}, nil
}

func (w *world) endRollouts(ctx context.Context) {
	var running []pipeline.Rollout
	for w.Replica.State().Await(ctx, func(v raftfsm.View) bool { running = v.Running(); return len(running) > 0 }) == nil && ctx.Err() == nil {
		var decisions []pipeline.Decision
		for _, r := range running {
			d := pipeline.Decision{Rollout: r.ID, Step: r.Step, Action: pipeline.Finish}
			if r.Undoes && w.rollsBack.Swap(false) {
				d.Action = pipeline.Abandon
			}
			decisions = append(decisions, d)
		}
		_, _ = w.Replica.Propose(ctx, raftfsm.Command{Decisions: decisions}) // whoever waits for it notices
	}
}

func read[T any](w *world, get func(raftfsm.View) T) (value T) {
	if err := w.Replica.State().Read(func(v raftfsm.View) { value = get(v) }); err != nil {
		w.t.Error(err)
	}
	return value
}

func (w *world) propose(c raftfsm.Command) {
	w.t.Helper()
	result, err := w.Replica.Propose(w.t.Context(), c)
	if w.must(err); result.Refused {
		w.t.Fatal(result.Rejections)
	}
}

// authority starts one, and makes it the policy's.
func (w *world) authority() *acmetest.Authority {
	a := acmetest.Start(w.t, w.config)
	w.setPolicy(a, pipeline.ACMEPolicy{})
	return a
}

func (w *world) setPolicy(a *acmetest.Authority, policy pipeline.ACMEPolicy) {
	policy.Directory, policy.CA = a.Directory, a.CA
	w.propose(raftfsm.Command{Policy: &pipeline.PolicyPatch{ACME: &policy}})
}

// store returns once the revision is complete.
func (w *world) store(name string, content raftfsm.Content) {
	content.Digest = rand.Text()
	w.propose(raftfsm.Command{Change: &raftfsm.Change{Rollout: rand.Text(), Proposals: []raftfsm.Proposal{{Tenant: name, Content: content, Document: []byte("{}")}}}})
	w.await(name+" to be complete", func(v raftfsm.View) bool { return v.Tenant(name).Pending == 0 })
}

func (w *world) addTenant(name string, hosts ...string) {
	w.store(name, raftfsm.Content{Hosts: hosts, ACME: "true"})
}

func (w *world) await(what string, done func(raftfsm.View) bool) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	if w.Replica.State().Await(ctx, done) != nil {
		w.t.Fatalf("waited in vain for %s; the events: %v", what, read(w, func(v raftfsm.View) string { return fmt.Sprint(slices.Collect(v.Events(0))) }))
	}
}

func (w *world) awaitHost(host string, good func(raftfsm.Issuance) bool) (record raftfsm.Issuance) {
	w.t.Helper()
	w.await(host, func(v raftfsm.View) bool { record, _ = v.Issuance(host); return good(record) })
	return record
}

func (w *world) awaitState(host string, state raftfsm.IssuanceState) raftfsm.Issuance {
	w.t.Helper()
	return w.awaitHost(host, func(i raftfsm.Issuance) bool { return i.State == state })
}

// expectCertificate waits for the host to have one, and checks that it is sealed, whole and from a.
func (w *world) expectCertificate(host string, a *acmetest.Authority) (raftfsm.Issuance, *x509.Certificate) {
	w.t.Helper()
	record := w.awaitHost(host, func(i raftfsm.Issuance) bool { return i.State == raftfsm.Issued && i.Held.Directory == a.Directory })
	name := tenant.IssuedFor(host)
	sealed := read(w, func(v raftfsm.View) []byte { return v.Document(name, v.Tenant(name).Complete) })
	plain, err := w.key.Open(sealed)
	w.must(err)
	doc, err := tenant.ParseAs(name, plain)
	w.must(err)
	pair, err := tls.X509KeyPair([]byte(doc.TLS.Certificate), []byte(doc.TLS.Key))
	w.must(err)
	between, err := x509.ParseCertificate(pair.Certificate[1])
	w.must(err)
	options := x509.VerifyOptions{DNSName: host, Roots: a.Roots, Intermediates: x509.NewCertPool(), CurrentTime: pair.Leaf.NotAfter}
	options.Intermediates.AddCert(between)
	_, err = pair.Leaf.Verify(options)
	w.must(err)
	return record, pair.Leaf
}

func (w *world) expectRequests(a *acmetest.Authority, prefix string, want int) {
	w.t.Helper()
	if got := a.Requests(prefix); got != want {
		w.t.Errorf("the authority had %d requests for %s, want %d", got, prefix, want)
	}
}

func problem(status int, kind, detail string, retryAfter int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"type": %q, "detail": %q}`, kind, detail)
	}
}
