package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"lintel/e2e/harness"
	"lintel/node/api"
)

func fetched[T any](t *testing.T, from harness.API, path string) T {
	t.Helper()
	return harness.Decode[T](t, from.Do(http.MethodGet, path, "").Expect(t, http.StatusOK))
}

func gateOf(stage api.Stage, name string) api.Gate {
	for _, g := range stage.Gates {
		if g.Name == name {
			return g
		}
	}
	return api.Gate{New: &api.Share{}}
}

func TestAnyNodeShowsGatesTrafficAndShards(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(1), harness.Token(operatorToken))
	canary := c.Canary()
	other := c.Running(canary)[0]
	good, broken := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	first := fetched[api.Rollout](t, canary.API, "/v1/rollouts/"+canary.Deploy("shop", good.Document(shop)).ID)
	expect(t, "nodes that loaded it in the end", *gateOf(first.Stages[1], "loading").Nodes, api.Share{Count: 2, Of: 2})
	owner := canary.As(grant(t, canary, "owner", `"role": "read", "tenants": ["shop"]`))

	// A node keeps traffic from its first whole step on.
	harness.Eventually(t, "both nodes keep traffic", func() error {
		if points := fetched[api.Traffic](t, owner, "/v1/tenants/shop/traffic").Points; len(points) == 0 || points[len(points)-1].Partial {
			return fmt.Errorf("got %+v", points)
		}
		return nil
	})
	canary.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10m"}`).Expect(t, http.StatusOK)
	id := canary.Put("shop", good.Document(shop, "new.test")).ID
	awaitCanary := func(what string, holds func(api.Stage) bool) (stage api.Stage) {
		t.Helper()
		harness.Eventually(t, what, func() error {
			if stage = fetched[api.Rollout](t, owner, "/v1/rollouts/"+id).Stages[0]; !holds(stage) {
				return fmt.Errorf("got %+v", stage)
			}
			return nil
		})
		return stage
	}
	stage := awaitCanary("the bake begins", func(s api.Stage) bool { return !s.BakeEnds.IsZero() })
	expect(t, "errors, with no traffic", gateOf(stage, "errors").Verdict, api.GateTooLittleTraffic)
	expect(t, "whole minutes of the bake", int(stage.BakeEnds.Sub(stage.Started).Minutes()), 10)
	for range 30 {
		expectServed(t, c.Nodes, shop, good.Answer())
	}
	awaitCanary("the gates count both revisions", func(s api.Stage) bool {
		g := gateOf(s, "errors")
		return g.Verdict == api.GatePass && *g.New == api.Share{Of: 30} && *g.Old == api.Share{Of: 30}
	})
	expect(t, "in the list, at the other node", gateOf(fetched[api.RolloutPage](t, other.API, "/v1/rollouts").Rollouts[0].Stages[0], "errors").New.Of, 30)
	harness.Eventually(t, "the traffic of both nodes is summed", func() error {
		var requests uint64
		for _, p := range fetched[api.Traffic](t, owner, "/v1/tenants/shop/traffic").Points {
			requests += p.Requests
		}
		if requests != 60 {
			return fmt.Errorf("got %d requests", requests)
		}
		return nil
	})

	id = canary.Put("shop", broken.Document(shop)).ID
	traffic := harness.StartTraffic(t, shop, canary)
	ended := canary.AwaitRollout(id, harness.Rollout.Ended)
	traffic.Stop()
	failed := gateOf(fetched[api.Rollout](t, other.API, "/v1/rollouts/"+id).Stages[0], "errors")
	expect(t, "errors, afterwards", failed.Verdict, api.GateFail)
	expectText(t, ended.Reason, fmt.Sprintf("failed %d of %d requests", failed.New.Count, failed.New.Of))

	// Of a rollout that has another's tenant too, a scoped token sees no numbers.
	lines := fmt.Sprintf("{\"name\": \"shop\", %s\n{\"name\": \"rival\", %s\n", good.Document(shop, "third.test")[1:], good.Document("rival.test")[1:])
	id = harness.Decode[api.Rollout](t, canary.Do(http.MethodPost, "/v1/tenants", lines).Expect(t, http.StatusAccepted)).ID
	harness.Eventually(t, "the import has gates", func() error {
		if stage := fetched[api.Rollout](t, canary.API, "/v1/rollouts/"+id).Stages[0]; stage.BakeEnds.IsZero() {
			return fmt.Errorf("got %+v", stage)
		}
		return nil
	})
	expect(t, "its gates for a scoped token", len(fetched[api.Rollout](t, owner, "/v1/rollouts/"+id).Stages[0].Gates), 0)
	expectProblem(t, owner.Do(http.MethodGet, "/v1/tenants/rival/traffic", ""), http.StatusForbidden, "out_of_scope")
	expectProblem(t, canary.Do(http.MethodGet, "/v1/tenants/absent/traffic", ""), http.StatusNotFound, "not_found")

	shards := fetched[api.Shards](t, other.API, "/v1/shards?tenant=shop")
	expect(t, "nodes", len(shards.Nodes), 2)
	for i, node := range shards.Nodes {
		w := node.Workers[0]
		if w.PID != c.Nodes[i].PID("worker", 0) || !w.Healthy || w.Load == "" || !slices.Contains(w.Tenants, "shop") || !slices.Equal(node.Shard, []int{0}) {
			t.Errorf("got %+v, %+v", node, node.TenantShard)
		}
	}
	canary.Kill()
	shards = fetched[api.Shards](t, other.API, "/v1/shards")
	if len(shards.Nodes) != 1 || len(shards.Unanswered) != 1 || shards.Unanswered[0].Node != canary.Name {
		t.Errorf("with %s dead: %+v", canary.Name, shards)
	}
}

func TestSearchRevisionsAndDiffs(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1), harness.Token(operatorToken))
	deployShared(t, n.API, "profiles/base", `{origins: ["http://127.0.0.1:9"]}`)
	var lines string
	for name, host := range map[string]string{"acme": "shop.test", "pro": "pro.test", "profiles1": "one.test", "shop": "*.wild.test", "shop-eu": "eu.test", "zoo": "sh"} {
		lines += fmt.Sprintf(`{"name": %q, "hosts": [%q], "profile": "base", "labels": {"long": "%v"}}`+"\n", name, host, len(name) > 4)
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=true", lines).Expect(t, http.StatusOK)
	scoped := n.As(grant(t, n, "shops", `"role": "read", "tenants": ["shop*"]`))
	for _, c := range []struct {
		as          harness.API
		query, want string
	}{
		{n.API, "search=Shop", "shop shop-eu of 2"},
		{n.API, "search=pro", "pro profiles1 of 2"},
		{n.API, "search=SHOP.test:443", "acme of 1"},
		{n.API, "search=a.wild.test", "shop of 1"},
		{n.API, "search=sh&limit=2", "shop shop-eu of 3"},
		{n.API, "search=sh&after=shop-eu", "zoo of 3"},
		{n.API, "search=sh&selector=long=true", "shop-eu of 1"},
		{n.API, "search=*", "of 0"},
		{scoped, "search=sh", "shop shop-eu of 2"},
		{scoped, "search=shop.test", "of 0"},
	} {
		page, got := fetched[api.TenantPage](t, c.as, "/v1/tenants?"+c.query), ""
		for _, entry := range page.Tenants {
			got += entry.Name + " "
		}
		expect(t, c.query, fmt.Sprint(got, "of ", page.Total), c.want)
	}

	const secret = "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlY3JldA"
	signed := `{hosts: [b.test], origins: ["http://127.0.0.1:9"], routes: [{signed_urls: {keys: [{id: one, secret: %s}]}}]}`
	n.Deploy("shop", fmt.Sprintf(signed, secret))
	n.Deploy("shop", fmt.Sprintf(signed, strings.ToUpper(secret)))
	n.Do(http.MethodDelete, "/v1/tenants/shop?wait=true", "").Expect(t, http.StatusOK)
	var seen string
	for path, want := range map[string]string{
		"shop?revision=1":       `*.wild.test`,
		"shop?revision=2":       `b.test`,
		"shop/diff?to=1":        `"from": 0`,
		"shop/diff?to=2":        `"from": "base"`,
		"shop/diff?from=2&to=3": `"secret_changed": true`,
		"shop/diff":             `"to": null`,
	} {
		body := scoped.Do(http.MethodGet, "/v1/tenants/"+path, "").Expect(t, http.StatusOK).Body
		expectText(t, body, want)
		seen += strings.ToLower(body)
	}
	expect(t, "a secret is shown", strings.Contains(seen, strings.ToLower(secret)), false)
	for _, path := range []string{"shop", "shop?revision=4", "shop?revision=5", "shop?revision=0", "shop/diff?from=9", "shops/diff"} {
		expectProblem(t, scoped.Do(http.MethodGet, "/v1/tenants/"+path, ""), http.StatusNotFound, "not_found")
	}
	expectProblem(t, scoped.Do(http.MethodGet, "/v1/tenants/shop/diff?to=last", ""), http.StatusBadRequest, "invalid_parameter")
	expect(t, "a new profile's fields", len(fetched[api.Diff](t, n.API, "/v1/profiles/base/diff").Diff), 1)

	directory := harness.Dir(t)
	expectText(t, n.Do(http.MethodPatch, "/v1/policy", fmt.Sprintf(`{"backup": {"directory": %q}}`, directory)).Body, directory)
	expect(t, "a scoped token sees where backups go", strings.Contains(scoped.Do(http.MethodGet, "/v1/policy", "").Body, directory), false)
}
