package proxy

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/proxy/certs"
)

// keyPair is the document of a certificate that has signed itself.
func keyPair(t testing.TB, host string) string {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	leaf := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	return fmt.Sprintf("{certificate: %q, key: %q}",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, leaf, leaf, key.Public(), key))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func (r *rig) putProfile(url string) store.Location {
	return r.deploy("profiles/saas", fmt.Sprintf("{origins: [%q]}", url))
}

// withUsers is a rig whose tenants t0 and t1 have the profile saas.
func withUsers(t *testing.T, url string) (*rig, store.Location) {
	r := newRig(t, 1)
	profile := r.putProfile(url)
	r.deployMany(2, "{hosts: [t%d.test], profile: saas}")
	return r, profile
}

func TestUsersFollowTheirProfile(t *testing.T) {
	o := newScriptedOrigin(t)
	r, _ := withUsers(t, o.url)
	slow := r.dial(0)
	slow.send(get("t0"))
	origin := o.accept()
	r.putProfile(namedOrigin(t, "new"))
	r.workers[0].Sweep()
	equal(t, "the next request", r.dial(0).ask(get("t0")).body, "new")
	origin.send(plainOK)
	equal(t, "the request in flight", slow.reply().body, "ok")
	equal(t, "links", len(r.slot("t0").links), 1)
	r.wantLoaded(0, "t0")
}

func TestProfileSwapsUnderTrafficAndUnloadingLoseNothing(t *testing.T) {
	url := namedOrigin(t, "ok")
	r, _ := withUsers(t, url)
	table := &r.workers[0].revisions
	table.edit(func(*leavers) { table.budget.limit = 1 })
	const clients, each = 4, 200
	var running sync.WaitGroup
	for range clients {
		client := r.dial(0)
		running.Go(func() {
			defer client.Close()
			for i := range each {
				client.ask(get(numbered(i % 2)))
			}
		})
	}
	for range 20 {
		r.putProfile(url)
		r.workers[0].Sweep()
	}
	running.Wait()
	r.wantTally(2*clients*each, 0) // each under its tenant, and under the profile
	table.clear()
	equal(t, "what is spent", table.budget.spent(), 0)
}

func TestOnlyItsUsersFailForAMissingSharedThing(t *testing.T) {
	url := namedOrigin(t, "ok")
	r, profile := withUsers(t, url)
	r.put("shop", url)
	client := r.dial(0)
	equal(t, "before", client.ask(get("t0")).body, "ok")
	r.commit("profiles/saas", 0)
	got := client.ask(get("t0"))
	wantFailure(t, got, 503, "proxy_configuration_error")
	if status := got.header.Get("Proxy-Status"); !strings.Contains(status, "profiles/saas, which the tenant uses, is not on this node") {
		t.Errorf("Proxy-Status: %s", status)
	}
	equal(t, "another tenant", client.ask(get("shop")).body, "ok")
	r.commit("profiles/saas", profile)
	equal(t, "afterwards", client.ask(get("t0")).body, "ok")
}

func TestADamagedProfileIsReported(t *testing.T) {
	const url = "http://damaged-profile.invalid"
	r, _ := withUsers(t, url)
	var reported atomic.Bool
	config := r.workers[0].config
	config.Damaged = func(error) { reported.Store(true) }
	for _, path := range must(filepath.Glob(filepath.Join(r.dir, "*"))) {
		if at := bytes.Index(must(os.ReadFile(path)), []byte("damaged-profile")); at >= 0 {
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			must(file.WriteAt([]byte("x"), int64(at)))
			check(t, file.Close())
		}
	}
	ref, _ := config.Cache.Find("t0")
	_, err := newServer(config, defaultSettings()).assembleLive(ref.Location)
	equal(t, "reported", reported.Load(), true)
	equal(t, "the detail", unloadable(err).Detail, "profiles/saas, which the tenant uses, cannot be loaded")
}

func TestADividedProfileServesItsUsersBothRevisions(t *testing.T) {
	r, old := withUsers(t, namedOrigin(t, "o"))
	s, client := r.workers[0], r.dial(0)
	succession := Succession{Live: r.putProfile(namedOrigin(t, "n")), Predecessor: old}
	served := map[string]uint64{}
	for i := range 100 {
		s.Divide([]Division{{Succession: succession}})
		served[client.ask(get(numbered(i%2))).body]++
	}
	s.Divide([]Division{{Succession: succession, Withhold: true}})
	equal(t, "withheld", client.ask(get("t0")).body, "o")
	client.Close()
	eventually(t, "the connection closes", func() bool { return s.Connections() == 0 })
	paired := map[uint64]uint64{}
	for _, tally := range s.DrainTallies() {
		if tally.Paired {
			equal(t, "what is paired", tally.Tenant, "profiles/saas")
			paired[tally.Revision] += tally.Requests
		}
	}
	equal(t, "both are served", served["o"] > 0 && served["n"] > 0, true)
	equal(t, "paired tallies", [2]uint64{paired[1], paired[2]}, [2]uint64{served["o"], served["n"]})
}

func TestASharedKeyPairIsParsedOnce(t *testing.T) {
	for way, tls := range map[string]string{"named": "{certificate_ref: star}", "in the profile": keyPair(t, "*.test")} {
		r := newRig(t, 1)
		r.deploy("certificates/star", keyPair(t, "*.test"))
		r.deploy("profiles/saas", "{origins: ['http://127.0.0.1:1'], tls: "+tls+"}")
		r.deployMany(2, "{hosts: [t%d.test], profile: saas}")
		presented := func(name string) *certs.Certificate {
			ref, _ := r.workers[0].config.Cache.Find(name)
			a := must(r.workers[0].assembleLive(ref.Location))
			defer a.release()
			return must(r.workers[0].certificateFor(&a, name+".test"))
		}
		equal(t, way, presented("t0") == presented("t1"), true)
	}
}
