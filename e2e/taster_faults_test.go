package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func poisonedDocument(o *harness.Origin, kind, when string) string {
	return fmt.Sprintf("hosts: [drill.test]\norigins: [%q]\nfault: {kind: %s, when: %s}\n", o.URL, kind, when)
}

func TestADocumentThatHarmsTheTasterIsRefused(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Flags("--allow-faults")), harness.NewOrigin(t, "blue", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	worker, traffic := n.PID("worker", 0), harness.StartTraffic(t, shop, n)

	for _, c := range []struct{ kind, when, cause string }{
		{"crash", "taste", "crashed"},
		{"hang", "taste", "hung"},
		{"cpu", "taste", "of CPU time"},
		{"memory", "taste", "used more than"}, // where fresh pages are dear, the limit on CPU comes first
		{"crash", "release", "crashed"},
	} {
		began := time.Now()
		refusal := n.Do(http.MethodPut, "/v1/tenants/drill?wait=true", poisonedDocument(origin, c.kind, c.when))
		t.Logf("%s at %s, after %v: %s", c.kind, c.when, time.Since(began), refusal.Body)
		expectText(t, refusal.Expect(t, http.StatusUnprocessableEntity).Body, "not safe to serve", c.cause)
		n.Do(http.MethodGet, "/v1/tenants/drill", "").Expect(t, http.StatusNotFound)
		expect(t, "the refused host", n.Visit("drill.test"), unknownHost)
		traffic.Await(n, origin.Answer(), 1)
	}
	expect(t, "tenants in the cache", n.Info().Cache.Tenants, 1)

	t.Log("a fault for a worker's request passes the taster")
	n.Deploy("drill", poisonedDocument(origin, "crash", "request"))
	expect(t, "its front page", n.Visit("drill.test"), origin.Answer())

	if tally := traffic.Stop()[n]; !tally.Only(origin.Answer()) {
		t.Errorf("the other tenant was answered %v", tally)
	}
	expect(t, "the first worker", n.PID("worker", 0), worker)
}

func TestTheFaultFieldNeedsItsFlag(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t), harness.NewOrigin(t, "blue", http.StatusOK)
	refusal := n.Do(http.MethodPut, "/v1/tenants/drill", poisonedDocument(origin, "crash", "request"))
	faults := harness.Decode[harness.Problem](t, refusal.Expect(t, http.StatusUnprocessableEntity)).Errors
	if len(faults) != 1 || faults[0].Path != "fault" || faults[0].Line != 3 {
		t.Fatalf("got %+v, want one error, at fault on line 3", faults)
	}
	expectText(t, faults[0].Message, "--allow-faults")
	n.Do(http.MethodGet, "/v1/tenants/drill", "").Expect(t, http.StatusNotFound)
}
