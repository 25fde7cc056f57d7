package acme

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"lintel/cache/tenant"
	"lintel/cache/vault"
	"lintel/node/acme/acmetest"
	"lintel/pipeline"
	"lintel/raftfsm"
)

func TestEachHostIsOrderedOnceAndNotBeforeThereIsADirectory(t *testing.T) {
	w := newWorld(t)
	w.lead()
	w.addTenant("shop", "a.test", "b.test", "*.c.test", "192.0.2.1")
	w.store("plain", raftfsm.Content{Hosts: []string{"plain.test"}})
	w.awaitState("a.test", raftfsm.Queued)
	w.propose(raftfsm.Command{Policy: &pipeline.PolicyPatch{Frozen: new(true)}})

	a := w.authority()
	record, leaf := w.expectCertificate("a.test", a)
	w.expectCertificate("b.test", a)
	w.awaitState("*.c.test", raftfsm.Ineligible)
	w.awaitState("192.0.2.1", raftfsm.Ineligible)
	w.expectRequests(a, acmetest.NewOrder, 2)
	w.expectRequests(a, acmetest.NewAccount, 1)
	if lifetime := leaf.NotAfter.Sub(leaf.NotBefore); record.NextTry.Sub(leaf.NotBefore.Add(lifetime/3*2)).Abs() > time.Second {
		t.Errorf("it is to be renewed at %v, and lasts from %v to %v", record.NextTry, leaf.NotBefore, leaf.NotAfter)
	}
	if n, pending := read(w, raftfsm.View.TenantCount), read(w, raftfsm.View.Challenges); n != 2 || len(pending) > 0 {
		t.Errorf("there are %d tenants, and the challenges %v", n, pending)
	}
	rollout := read(w, func(v raftfsm.View) string { return v.Tenant(tenant.IssuedFor("a.test")).Rollout })
	w.propose(raftfsm.Command{Soaked: []string{rollout}})
	if read(w, func(v raftfsm.View) bool {
		_, made := v.Checkpoint(1)
		return made || v.Tenant(tenant.IssuedFor("a.test")).Good != 1
	}) {
		t.Error("the end of a certificate's soak must make it good, and no checkpoint")
	}
	if !vault.IsSealed(read(w, raftfsm.View.Account).Key) {
		t.Error("the account's key is not sealed")
	}
}

func TestItFallsBackToTheOtherChallengeIfThePolicyAllows(t *testing.T) {
	w := newWorld(t)
	a := acmetest.Start(t, w.config)
	w.httpIsBroken.Store(true)
	w.setPolicy(a, pipeline.ACMEPolicy{Challenges: []string{pipeline.HTTPChallenge}})
	w.addTenant("shop", "a.test")
	w.lead()
	if failed := w.awaitState("a.test", raftfsm.Failed); !strings.HasPrefix(failed.Error, "http-01: ") || failed.Order != nil {
		t.Errorf("got %+v", failed)
	}
	w.setPolicy(a, pipeline.ACMEPolicy{})
	w.expectCertificate("a.test", a)
	w.expectRequests(a, acmetest.NewOrder, 3)
}

func TestANewLeaderGoesOnWithTheOrder(t *testing.T) {
	for _, step := range []string{"/authZ/", acmetest.Challenge, acmetest.Finalize, "/certZ/"} {
		t.Run(strings.Trim(step, "/"), func(t *testing.T) {
			w := newWorld(t)
			a := w.authority()
			stalled := a.Stall(step)
			w.addTenant("shop", "a.test")
			resign := w.lead()
			<-stalled
			resign()
			if order := w.awaitState("a.test", raftfsm.Ordering).Order; !vault.IsSealed(order.Key) {
				t.Error("the order's key is not sealed")
			}
			w.lead()
			w.expectCertificate("a.test", a)
			w.expectRequests(a, acmetest.NewOrder, 1)
			w.expectRequests(a, acmetest.NewAccount, 1)
		})
	}
}

func TestRetryAfterHoldsEveryHostUnderTheNextLeaderToo(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{
		"rate limited": problem(http.StatusTooManyRequests, acme.ProblemTypeRateLimited, "too many new orders from this account", 2),
		"unavailable":  problem(http.StatusServiceUnavailable, acme.ProblemTypeServerInternal, "down for maintenance", 2),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.authority()
			var refused atomic.Int64
			early := make(chan time.Duration, 1)
			a.Intercept(acmetest.NewOrder, func(reply http.ResponseWriter, r *http.Request) {
				refused.Store(time.Now().UnixNano())
				a.Intercept("/", func(http.ResponseWriter, *http.Request) {
					early <- 2*time.Second - time.Since(time.Unix(0, refused.Load()))
					panic(http.ErrAbortHandler) // which the client tries again after
				})
				refusal(reply, r)
			})
			w.addTenant("shop", "a.test")
			resign := w.lead()
			w.await("a hold", func(v raftfsm.View) bool { return v.Account().Hold.Reason != "" })
			resign()
			w.addTenant("blog", "b.test")
			w.lead()
			w.expectCertificate("a.test", a)
			w.expectCertificate("b.test", a)
			if by := <-early; by > 0 {
				t.Errorf("the authority was asked again %v too early", by)
			}
		})
	}
}

func TestALimitOnOneDomainHoldsNoOther(t *testing.T) {
	w := newWorld(t)
	a := w.authority()
	const day = 24 * 60 * 60
	a.Intercept(acmetest.NewOrder, problem(http.StatusTooManyRequests, acme.ProblemTypeRateLimited, `too many certificates for "a.test"`, day))
	w.addTenant("shop", "www.a.test")
	w.lead()
	if failed := w.awaitState("www.a.test", raftfsm.Failed); time.Until(failed.NextTry) < 23*time.Hour || !strings.Contains(failed.Error, "rateLimited") {
		t.Errorf("got %+v", failed)
	}
	w.addTenant("blog", "b.test")
	w.expectCertificate("b.test", a)
}

func TestAHostWithoutDNSBacksOffAndCostsAPublicAuthorityNothing(t *testing.T) {
	w := newWorld(t)
	var lookups []time.Time // only the one host's attempts write it, in turn
	w.Timing.Backoff = 20 * time.Millisecond
	w.Resolve = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "late.test." {
			if lookups = append(lookups, time.Now()); len(lookups) <= 3 {
				return nil, &net.DNSError{IsNotFound: true}
			}
		}
		return []netip.Addr{netip.MustParseAddr("2600::1")}, nil // public, and never dialled
	}
	a := w.authority()
	w.addTenant("shop", "late.test")
	resign := w.lead()
	w.expectCertificate("late.test", a)
	resign()
	w.expectRequests(a, acmetest.NewOrder, 1)
	for i, least := range []time.Duration{20 * time.Millisecond, 80 * time.Millisecond, 320 * time.Millisecond} {
		if gap := lookups[i+1].Sub(lookups[i]); gap < least {
			t.Errorf("failure %d was followed by a try after %v, want %v", i+1, gap, least)
		}
	}
}

func TestAPrivateAuthorityIsAskedWhateverThisNodeResolves(t *testing.T) {
	w := newWorld(t)
	w.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return nil, &net.DNSError{IsNotFound: true}
	}
	a := w.authority()
	w.addTenant("shop", "a.test", "nowhere.test")
	w.lead()
	w.expectCertificate("a.test", a)
	if failed := w.awaitState("nowhere.test", raftfsm.Failed); time.Until(failed.NextTry) < 59*time.Minute || !strings.Contains(failed.Error, "resolve") {
		t.Errorf("got %+v", failed)
	}
}

func TestItRenewsUntilTheHostLeaves(t *testing.T) {
	w := newWorld(t)
	w.config.Lifetime, w.Timing.Backoff = 5, 100*time.Millisecond
	a := w.authority()
	w.addTenant("shop", "a.test")
	w.lead()
	first, leaf := w.expectCertificate("a.test", a)
	w.awaitHost("a.test", func(i raftfsm.Issuance) bool { return i.Held.NotAfter.After(first.Held.NotAfter) })
	if _, next := w.expectCertificate("a.test", a); bytes.Equal(next.RawSubjectPublicKeyInfo, leaf.RawSubjectPublicKeyInfo) {
		t.Error("the renewal has the same key")
	}
	w.store("shop", raftfsm.Content{Hosts: []string{"a.test"}})
	w.await("the certificate to be dropped", func(v raftfsm.View) bool {
		_, queued := v.Issuance("a.test")
		for range v.Turns() {
			return false
		}
		return !queued && !v.Wanted(tenant.IssuedFor("a.test")).Exists()
	})
}

func TestAnotherDirectoryOrdersAnewAndAnotherTenantDoesNot(t *testing.T) {
	w := newWorld(t)
	old := w.authority()
	w.addTenant("shop", "a.test")
	w.lead()
	w.expectCertificate("a.test", old)
	w.store("shop", raftfsm.Content{Hosts: []string{"other.test"}})
	w.addTenant("heir", "a.test")
	w.setPolicy(old, pipeline.ACMEPolicy{Email: "ops@example.com"})
	w.awaitHost("a.test", func(i raftfsm.Issuance) bool { return i.Tenant == "heir" && i.NextTry.Equal(i.Held.RenewAt) })
	w.addTenant("blog", "b.test")
	w.expectCertificate("b.test", old)
	w.expectRequests(old, "/my-account/", 1)
	w.expectRequests(old, acmetest.NewOrder, 2)

	w.expectCertificate("a.test", w.authority())
}

func TestACertificateThatIsRolledBackIsNotOrderedAgain(t *testing.T) {
	w := newWorld(t)
	a := w.authority()
	w.rollsBack.Store(true)
	w.addTenant("shop", "a.test")
	w.lead()
	if failed := w.awaitState("a.test", raftfsm.Failed); !strings.Contains(failed.Error, "rolled back") {
		t.Errorf("got %+v", failed)
	}
	w.setPolicy(a, pipeline.ACMEPolicy{})
	w.expectCertificate("a.test", a)
	w.expectRequests(a, acmetest.NewOrder, 1)
}

func TestAnExternalAccount(t *testing.T) {
	w := newWorld(t)
	w.config.NeedsExternalAccount = true
	a := w.authority()
	w.addTenant("shop", "a.test")
	w.lead()
	w.await("a hold", func(v raftfsm.View) bool { return strings.Contains(v.Account().Hold.Reason, "externalAccountRequired") })

	sealed, err := SealHMACKey(w.key, acmetest.HMACKey)
	w.must(err)
	w.setPolicy(a, pipeline.ACMEPolicy{ExternalAccount: &pipeline.ExternalAccount{KeyID: acmetest.KeyID, HMACKey: sealed}})
	w.expectCertificate("a.test", a)
}

func TestAProfileTurnsItOnForAllItsUsersButThoseThatDecline(t *testing.T) {
	w := newWorld(t)
	const profile, users, hostsEach = "profiles/saas", 5, 600 // more than one entry takes
	w.store(profile, raftfsm.Content{})
	w.store("declines", raftfsm.Content{Hosts: []string{"no.test"}, Uses: []string{profile}, ACME: "false"})
	for i := range users {
		w.store(fmt.Sprint("user", i), raftfsm.Content{Hosts: hostsOf(fmt.Sprint("user", i), hostsEach), Uses: []string{profile}})
	}
	w.lead()
	w.store(profile, raftfsm.Content{ACME: "true"})
	w.await("the canvass", func(v raftfsm.View) bool { return !v.Canvassing() })
	if counts := read(w, raftfsm.View.IssuanceCounts); counts[raftfsm.Queued] != users*hostsEach {
		t.Errorf("got %v, want %d queued", counts, users*hostsEach)
	}
}

func TestATenantWithManyHostsKeepsNoOtherWaiting(t *testing.T) {
	w := newWorld(t)
	w.addTenant("large", hostsOf("large", 500)...)
	w.addTenant("small", "small.test")
	a := w.authority()
	w.lead()
	w.expectCertificate("small.test", a)
	if n := a.Requests(acmetest.NewOrder); n > 100 {
		t.Errorf("%d orders came first", n)
	}
}

func hostsOf(name string, n int) (hosts []string) {
	for i := range n {
		hosts = append(hosts, fmt.Sprintf("h%d.%s.test", i, name))
	}
	return hosts
}

func TestRetryAt(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "90": 90 * time.Second, "99999999999999": longestRetryAfter,
		"Tue, 01 Jan 2030 01:00:00 GMT": time.Hour, "Wed, 01 Jan 2031 01:00:00 GMT": longestRetryAfter,
	} {
		if got := max(retryAt(header, now).Sub(now), 0); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}
