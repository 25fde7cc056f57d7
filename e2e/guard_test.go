package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

// Every origin here is a port of the test's own, on loopback.

func TestANodeIsNobodysOrigin(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(1))
	n, other := c.Nodes[0], c.Nodes[1]
	_, port, _ := net.SplitHostPort(n.Admin)
	targets := []string{n.Admin, n.Cluster, other.Admin, other.Cluster, "0.0.0.0:" + port, "[::]:" + port, "[::ffff:127.0.0.1]:" + port, "localhost:" + port}
	var lines []string
	for i, target := range targets {
		lines = append(lines, fmt.Sprintf(`{"name": "t%d", "hosts": ["t%[1]d.test"], "origins": ["http://%s"]}`, i, target))
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=true&expect=errors", strings.Join(lines, "\n")).Expect(t, http.StatusOK)
	for i, target := range targets {
		t.Log(target)
		reply := harness.DialWire(t, n.HTTP).Ask(fmt.Sprintf("GET /v1/cluster HTTP/1.1\r\nHost: t%d.test\r\n\r\n", i))
		expectExplained(t, reply, http.StatusBadGateway, "destination_ip_prohibited")
	}
	n.Do(http.MethodPut, "/v1/tenants/short?dry_run=true", `{"hosts": ["short.test"], "origins": ["http://127.1:`+port+`"]}`).Expect(t, http.StatusUnprocessableEntity)

	for _, mark := range []string{"Via: 1.0 other, 1.1 lintel", "CDN-Loop: lintel; node=1; tenant=t0"} {
		expectProblem(t, n.Do(http.MethodGet, "/v1/cluster", "", mark), http.StatusForbidden, "forbidden_proxy")
	}
	n.Do(http.MethodGet, "/v1/cluster", "", "Via: 1.1 other").Expect(t, http.StatusOK)
}

func TestAFenceIsPartOfTheRevision(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, 1, harness.Workers(1), harness.Token("the token of an operator who fences")).Nodes[0]
	inside, outside := harness.NewOrigin(t, "inside", http.StatusOK), harness.NewOrigin(t, "outside", http.StatusOK)
	made := n.Do(http.MethodPost, "/v1/tokens", fmt.Sprintf(`{"name": "shop", "role": "write", "tenants": ["shop"], "hosts": ["shop.test"], "origins": ["public", %q, %q]}`,
		strings.TrimPrefix(inside.URL, "http://"), strings.Replace(outside.URL, "http://127.0.0.1", "[::1]", 1))).Expect(t, http.StatusCreated)
	scoped := n.As(harness.Decode[struct{ Token string }](t, made).Token)
	both := fmt.Sprintf(`{"hosts": ["shop.test"], "origins": [{"url": %q, "priority": 2}, %q]}`, inside.URL, outside.URL)
	expectText(t, scoped.Do(http.MethodPut, "/v1/tenants/shop", both).Expect(t, http.StatusUnprocessableEntity).Body, `"origins[1]"`, "allowed origins")

	// The token may use that port of ::1, so only the dial can tell that localhost leads elsewhere.
	both = strings.Replace(both, outside.URL, strings.Replace(outside.URL, "127.0.0.1", "localhost", 1), 1)
	n.Deploy("shop", both)
	expect(t, "the operator's revision", n.Visit("shop.test"), outside.Answer())
	scoped.Deploy("shop", inside.Document("shop.test"))
	before := outside.Requests()
	fenced := func(when string) {
		t.Helper()
		expect(t, when, n.Visit("shop.test"), inside.Answer())
		expect(t, "requests outside "+when, outside.Requests(), before)
	}
	scoped.Do(http.MethodPost, "/v1/tenants/shop/rollback?wait=true", `{"revision": 1}`).Expect(t, http.StatusOK)
	fenced("once the token has taken it over")
	n.Deploy("shop", both)
	fenced("after the operator has sent it again")
	n.Deploy("shop", inside.Document("shop.test"))
	n.Do(http.MethodPost, "/v1/tenants/shop/rollback?wait=true", `{"revision": 3}`).Expect(t, http.StatusOK)
	fenced("after the operator's rollback")
	n.Do(http.MethodPost, "/v1/node/cache/rebuild?wait=true", "").Expect(t, http.StatusOK)
	n.Restart()
	fenced("after a rebuild and a restart")
}
