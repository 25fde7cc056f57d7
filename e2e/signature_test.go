package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func TestTheRequestThatCrashesATenantIsRefused(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(2), harness.Flags("--allow-faults", "--trusted-proxies", "127.0.0.1/32"))
	origin := harness.NewOrigin(t, "shop", http.StatusOK)
	deployFragileShop(t, n, origin)
	const first, second, third = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	visit := func(client, path string) (harness.Response, error) {
		return harness.NewAPI(t, n.HTTP).Try(http.MethodGet, path, "", "Host: "+shop, "X-Forwarded-For: "+client)
	}
	awaitRefusal := func(client string) (r harness.Response) {
		t.Helper()
		harness.Eventually(t, "the request is refused", func() (err error) {
			if r, err = visit(client, "/fault?secret"); !strings.Contains(r.Header.Get("Proxy-Status"), "have crashed") {
				time.Sleep(100 * time.Millisecond) // the visitor's pace
				return fmt.Errorf("it got %v: %w", r, err)
			}
			return nil
		})
		return r.Expect(t, http.StatusServiceUnavailable)
	}
	signatures := func() string { return fmt.Sprint(standingAt(t, n, "/v1/quarantine").Signatures) }

	expect(t, "it says when to retry", awaitRefusal(first).Header.Get("Retry-After") != "", true)
	expect(t, "state", standingAt(t, n, "/v1/quarantine").stateOn(n), "convicted")
	expect(t, "after one client", signatures(), "[{"+first+"/32 GET /fault}]")
	awaitRefusal(second)
	expect(t, "after two", signatures(), "[{ GET /fault}]")

	n.AwaitAnswer(shop, origin.Answer())
	for range 50 {
		for path, status := range map[string]int{"/fault": http.StatusServiceUnavailable, "/": http.StatusOK} {
			r, err := visit(third, path)
			if err != nil {
				t.Fatal(err)
			}
			r.Expect(t, status)
		}
	}

	n.Do(http.MethodDelete, "/v1/tenants/shop/quarantine", "").Expect(t, http.StatusOK)
	expect(t, "after a release", signatures(), "[]")
	awaitRefusal(first)
	n.Deploy("shop", origin.Document(shop))
	r, err := visit(first, "/fault")
	if err != nil {
		t.Fatal(err)
	}
	r.Expect(t, http.StatusOK)
	expect(t, "after a change", signatures(), "[]")
}
