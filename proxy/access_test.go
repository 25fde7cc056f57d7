package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
	"lintel/cache/translate"
	"lintel/proxy/breaker"
)

// shopWith is shop, with more fields in a document that has passed its rehearsal.
func shopWith(t *testing.T, origin, fields string) *rig {
	flat := translate.Tenant(must(tenant.ParseAs("shop", fmt.Appendf(nil, `{hosts: [shop.test], origins: [%q], %s}`, origin, fields))), 1)
	check(t, NewStage().Rehearse(flat))
	r := newRig(t, 1)
	r.commit("shop", must(r.store.Stage([][]byte{flat}))[0])
	return r
}

func TestRefusalsThatATenantAsksForAreNotHeldAgainstIt(t *testing.T) {
	for _, fields := range []string{
		fmt.Sprintf(`tls: {client_auth: {ca: %q}}`, tenanttest.NewPair(t, time.Now(), "ca.test").Certificate),
		`routes: [{signed_urls: {keys: [{id: k1, secret: the-first-secret-of-32-characters}]}}]`,
	} {
		r := shopWith(t, deadOrigin(t), fields)
		client := r.dial(0)
		client.send(request("GET", "/", "Connection: close"))
		equal(t, "refused", strings.HasPrefix(client.head(), "HTTP/1.1 403"), true)
		client.Close()
		r.wantTally(0, 0)
	}
}

func TestCompressionIsOptional(t *testing.T) {
	origin := httpOrigin(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.Repeat("text ", 100)) })
	r := shopWith(t, origin, `routes: [{compress: true}]`)
	for opened := false; !opened; {
		opened = r.workers[0].breakers.Report("shop", breaker.Compress, errors.New("broken"), time.Now().Add(time.Hour))
	}
	client := r.dial(0)
	client.send(request("GET", "/", "Accept-Encoding: gzip"))
	head := client.head()
	equal(t, "a plain reply that varies", strings.Contains(head, "Content-Length: 500") && strings.Contains(head, "Vary: Accept-Encoding"), true)
}
