package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

type plan struct {
	Changed  bool
	Duration string
	Stages   []struct {
		Ring, Bake string
		Nodes      []string
	}
	Counts  struct{ Create, Update, Delete, Unchanged int }
	Unheard []string
	Skipped int
	Tenants []struct {
		Name, Action string
		Diff         []struct {
			Path     string
			From, To json.RawMessage
		}
		Replay struct {
			Requests  int
			Different float64
			Summary   string
			Findings  []struct{ Kind, Sentence string }
		}
	}
}

func (p plan) sentences() (all string) {
	for _, tenant := range p.Tenants {
		for _, finding := range tenant.Replay.Findings {
			all += finding.Sentence + ". "
		}
	}
	return all
}

func TestPlans(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Bakes(300*time.Millisecond, 200*time.Millisecond))
	asked, visited := c.Leader(), c.Canary()
	blue, green := harness.NewOrigin(t, "blue", http.StatusOK), harness.NewOrigin(t, "green", http.StatusOK)
	dryRun := func(method, path, body string) plan {
		t.Helper()
		r := asked.Do(method, path, body).Expect(t, http.StatusOK)
		if strings.Contains(r.Body, "hunter2") {
			t.Errorf("a query is shown: %v", r)
		}
		return harness.Decode[plan](t, r)
	}
	const shopPlan = "/v1/tenants/shop?dry_run=true"

	t.Log("a new tenant's plan names the rings, and creates nothing")
	p := dryRun(http.MethodPut, shopPlan, blue.Document(shop))
	expect(t, "rings", fmt.Sprint(p.Changed, p.Stages, p.Duration), fmt.Sprintf("true [{canary 300ms [%s]} {wave-1 200ms [%s]}]500ms", visited, asked))
	expect(t, "action", p.Tenants[0].Action, "create")
	expect(t, "replay", p.Tenants[0].Replay.Summary, "There were no recent requests to replay")
	expectProblem(t, asked.Do(http.MethodGet, "/v1/tenants/shop", ""), http.StatusNotFound, "not_found")

	t.Log("another node's traffic is replayed, though a later revision has replaced the one that served it")
	asked.Deploy("shop", green.Document(shop))
	for i := range 100 {
		path := "/"
		if i < 31 {
			path = "/api/cart?token=hunter2"
		}
		expect(t, "answer", harness.Visit(visited.HTTP, shop, path), green.Answer())
	}
	last := asked.Deploy("shop", blue.Document(shop))
	fetched := blue.Requests() + green.Requests()
	narrowed := fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "routes": [{"paths": ["/"]}]}`, shop, blue.URL)
	p = dryRun(http.MethodPut, shopPlan, narrowed)
	expect(t, "findings", p.sentences(), "31% of recent requests, for example GET /api/cart, would now get 404. ")
	replay, diff := p.Tenants[0].Replay, p.Tenants[0].Diff
	expect(t, "numbers", fmt.Sprint(replay.Requests, replay.Different), "100 0.31")
	expect(t, "diff", strings.Join(strings.Fields(fmt.Sprintf("%s", diff)), " "), `[{routes null [ { "paths": [ "/" ] } ]}]`)

	t.Log("so it is for a delete, a rollback and an import")
	expectText(t, dryRun(http.MethodDelete, shopPlan, "").sentences(), "100% of recent requests", "no tenant would have the host")
	expectText(t, dryRun(http.MethodPost, "/v1/tenants/shop/rollback?dry_run=true", `{"revision": 1}`).sentences(), "go to "+green.URL+" instead of "+blue.URL)
	line := func(name, host string) string {
		return fmt.Sprintf(`{"name": %q, %s`+"\n", name, blue.Document(host)[1:])
	}
	lines := line("shop", "moved.example") + line("heir", shop)
	for i := range 1200 {
		lines += line(fmt.Sprint("t", i), fmt.Sprintf("t%d.example", i))
	}
	p = dryRun(http.MethodPost, "/v1/tenants?dry_run=true", lines)
	expect(t, "counts, and tenants listed", fmt.Sprint(p.Counts, len(p.Tenants)), "{1201 1 0 0} 100")
	expectText(t, p.sentences(), "go to the tenant heir")
	p = dryRun(http.MethodPost, "/v1/tenants?dry_run=true&partial=true", line("heir", shop)+line("other", "other.example"))
	expect(t, "created and skipped", fmt.Sprint(p.Counts.Create, p.Skipped), "1 1")
	p = dryRun(http.MethodPut, shopPlan, blue.Document(shop))
	expect(t, "the same document", fmt.Sprint(p.Changed, p.Counts.Unchanged, len(p.Stages)), "false 1 0")

	t.Log("a plan is refused as the change would be")
	expectProblem(t, asked.Do(http.MethodPut, "/v1/tenants/other?dry_run=true", blue.Document(shop)), http.StatusConflict, "host_taken")
	expectProblem(t, asked.Do(http.MethodPut, shopPlan, narrowed, "If-None-Match: *"), http.StatusPreconditionFailed, "precondition_failed")
	asked.Do(http.MethodPut, shopPlan, `{"hosts": []}`).Expect(t, http.StatusUnprocessableEntity)

	t.Log("none of that stored anything, or reached an origin")
	expect(t, "requests at the origins", blue.Requests()+green.Requests(), fetched)
	expect(t, "tenants", asked.Tenants("").Total, 1)
	rollouts := harness.Decode[struct{ Rollouts []harness.Rollout }](t, asked.Do(http.MethodGet, "/v1/rollouts", ""))
	expect(t, "the latest rollout", rollouts.Rollouts[0].ID, last.ID)

	t.Log("a node that does not answer is named, and the plan goes without it")
	stopped := visited.Signal("node", 0, syscall.SIGSTOP)
	defer func() { expect(t, "continuing it", syscall.Kill(stopped, syscall.SIGCONT), nil) }()
	p = dryRun(http.MethodPut, shopPlan, narrowed)
	expect(t, "unheard, and requests", fmt.Sprint(p.Unheard, p.Tenants[0].Replay.Requests), fmt.Sprintf("[%s] 0", visited))
}

func TestThePlanOfARestore(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, 1, harness.Bakes(200*time.Millisecond, 200*time.Millisecond)).Leader()
	blue, green := harness.NewOrigin(t, "blue", http.StatusOK), harness.NewOrigin(t, "green", http.StatusOK)
	n.Do(http.MethodPatch, "/v1/policy", `{"soak": "200ms"}`).Expect(t, http.StatusOK)
	n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", blue.Document(shop)).Expect(t, http.StatusOK)
	list := harness.Decode[struct{ Checkpoints []struct{ ID string } }](t, n.Do(http.MethodGet, "/v1/checkpoints", ""))
	restore := "/v1/checkpoints/" + list.Checkpoints[0].ID + "/restore?dry_run=true"
	expect(t, "changed", harness.Decode[plan](t, n.Do(http.MethodPost, restore, "").Expect(t, http.StatusOK)).Changed, false)

	n.Deploy("shop", green.Document(shop))
	n.Deploy("later", green.Document("later.example"))
	expect(t, "answer", n.Visit(shop), green.Answer())
	p := harness.Decode[plan](t, n.Do(http.MethodPost, restore, "").Expect(t, http.StatusOK))
	expect(t, "counts", fmt.Sprint(p.Counts.Update, p.Counts.Delete), "1 1")
	expectText(t, p.sentences(), "go to "+blue.URL+" instead of "+green.URL)
	expect(t, "tenants", n.Tenants("").Total, 2)
}
