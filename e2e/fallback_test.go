package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func TestTheFallbackPoolRunsBehindAndOutlivesThePrimary(t *testing.T) {
	t.Parallel()
	const lag = time.Second
	c := harness.NewCluster(t, 1, harness.Workers(1))
	primary := c.Nodes[0]
	old, bad, fixed := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "bad", http.StatusOK), harness.NewOrigin(t, "fixed", http.StatusOK)
	approve := func(tenant, document string) {
		t.Helper()
		primary.Do(http.MethodPut, "/v1/tenants/"+tenant+"?wait=good", document).Expect(t, http.StatusOK)
	}
	setLag := func(lag time.Duration) {
		t.Helper()
		setPolicy(t, primary, fmt.Sprintf(`{"soak": "0s", "fallback_lag": %q}`, lag))
	}

	t.Log("a node that joins late is ready with what has been good for the lag")
	setLag(0)
	approve("shop", old.Document(shop))
	fallback := c.Add(harness.Pool("fallback"))
	expect(t, "at first", fallback.Visit(shop), old.Answer())
	member := primary.Membership().Member(fallback.Name)
	expect(t, "its place", fmt.Sprint(member.Pool, " ", member.Ring, " ", member.Voter), "fallback fallback false")

	t.Log("a change that is rolled back within the lag never arrives")
	setLag(time.Hour)
	traffic := harness.StartTraffic(t, shop, fallback)
	approve("shop", bad.Document(shop))
	expect(t, "fallback_revision", primary.Status("shop").FallbackRevision, 1)
	primary.Do(http.MethodPost, "/v1/tenants/shop/rollback?wait=good", "").Expect(t, http.StatusOK)
	approve("blog", old.Document("blog.test"))
	expect(t, "a young tenant", fallback.Visit("blog.test"), unknownHost)
	setLag(lag)
	fallback.AwaitAnswer("blog.test", old.Answer())
	expect(t, "fallback_revision", primary.Status("shop").FallbackRevision, 3)
	expectNoFailedRequest(t, traffic, fallback, old.Answer())

	t.Log("any other arrives after the lag")
	sent := time.Now()
	approve("shop", fixed.Document(shop))
	fallback.AwaitAnswer(shop, fixed.Answer())
	if took := time.Since(sent); took < lag {
		t.Errorf("it arrived after %v", took)
	}

	t.Log("a block arrives at once")
	setLag(time.Hour)
	primary.Do(http.MethodPut, "/v1/blocks/all?wait=true", `{"cidrs": ["127.0.0.0/8"], "tenant": "blog"}`).Expect(t, http.StatusOK)
	fallback.AwaitAnswer("blog.test", harness.Answer{Status: http.StatusForbidden})

	t.Log("with no primary node it serves the older revision, also after a restart")
	approve("shop", bad.Document(shop))
	primary.Kill()
	expect(t, "alone", fallback.Visit(shop), fixed.Answer())
	fallback.Kill()
	fallback.Restart()
	expect(t, "after a restart", fallback.Visit(shop), fixed.Answer())
	awaitMembership(t, fallback, "it says that it is alone", func(m harness.Membership) bool {
		return slices.ContainsFunc(m.Warnings, func(w string) bool { return strings.Contains(w, "fallback pool alone") })
	})

	fallback.Stop()
	for want, flags := range map[string][]string{
		"belongs to the fallback pool": {"--data-dir", fallback.DataDir},
		"belongs to the primary pool":  {"--data-dir", primary.DataDir, "--pool", "fallback"},
		"cannot found a cluster":       {"--data-dir", "new", "--pool", "fallback"},
		"give primary or fallback":     {"--data-dir", "new", "--pool", "spare"},
		"--witness serves nothing":     {"--data-dir", "new", "--pool", "fallback", "--witness"},
	} {
		a := harness.Reserve(t)
		result := harness.Run(t, harness.Dir(t), append([]string{"node", "--http", a.HTTP, "--https", a.HTTPS, "--admin", a.Admin, "--cluster", a.Cluster}, flags...)...)
		expect(t, "the exit code", result.Code, 1)
		expectText(t, result.Stderr, want)
	}
}
