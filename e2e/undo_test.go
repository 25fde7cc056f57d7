package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func setPolicy(t *testing.T, n *harness.Node, patch string) {
	t.Helper()
	n.Do(http.MethodPatch, "/v1/policy", patch).Expect(t, http.StatusOK)
}

func history(t *testing.T, n *harness.Node, tenant string) string {
	list := harness.Decode[struct {
		Revisions []struct {
			Revision      int
			State, Author string
		}
	}](t, n.Do(http.MethodGet, "/v1/tenants/"+tenant+"/revisions", "").Expect(t, http.StatusOK))
	var states []string
	for _, r := range list.Revisions {
		expectText(t, r.Author, "127.0.0.1")
		states = append(states, fmt.Sprint(r.Revision, " ", r.State))
	}
	return strings.Join(states, ", ")
}

func TestRollingBackByHand(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	first, second := harness.NewOrigin(t, "first", http.StatusOK), harness.NewOrigin(t, "second", http.StatusOK)
	rollBack := func(body string) harness.Response {
		return n.Do(http.MethodPost, "/v1/tenants/shop/rollback?wait=good", body)
	}
	setPolicy(t, n, `{"soak": "0s"}`)
	n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", first.Document(shop)).Expect(t, http.StatusOK)
	expectProblem(t, rollBack(""), http.StatusConflict, "no_earlier_revision")
	n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", second.Document(shop)).Expect(t, http.StatusOK)

	t.Log("a freeze stops a delete, and not a rollback")
	setPolicy(t, n, `{"frozen": true}`)
	expectProblem(t, n.Do(http.MethodDelete, "/v1/tenants/shop", ""), http.StatusConflict, "frozen")
	rollBack("").Expect(t, http.StatusOK)
	expect(t, "the previous good one", n.Visit(shop), first.Answer())

	t.Log("a delete can be undone")
	setPolicy(t, n, `{"frozen": false}`)
	n.Do(http.MethodDelete, "/v1/tenants/shop?wait=good", "").Expect(t, http.StatusOK)
	rollBack(`{"revision": 2}`).Expect(t, http.StatusOK)
	expect(t, "the one asked for", n.Visit(shop), second.Answer())
	expect(t, "history", history(t, n, "shop"), "5 good, 4 good, 3 good, 2 good, 1 good")
	expectProblem(t, rollBack(`{"revision": 9}`), http.StatusNotFound, "not_found")
	expectProblem(t, rollBack(`{"revison": 1}`), http.StatusUnprocessableEntity, "invalid_document")
}

func TestPauseResumeAndAbort(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	n, canary := c.Leader(), c.Canary()
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	steer := func(id, verb string) harness.Rollout {
		return harness.Decode[harness.Rollout](t, canary.Do(http.MethodPost, "/v1/rollouts/"+id+"/"+verb, "", "From: ops@example.com").Expect(t, http.StatusOK))
	}
	n.Deploy("shop", old.Document(shop))
	pauseInCanary := func() string {
		setPolicy(t, n, `{"canary_bake": "1h"}`)
		id := n.Put("shop", next.Document(shop)).ID
		canary.AwaitAnswer(shop, next.Answer())
		expect(t, "state", steer(id, "pause").State, "paused")
		setPolicy(t, n, `{"canary_bake": "200ms"}`)
		n.Deploy("clock", old.Document(id+".test")) // a whole rollout goes by
		expect(t, "outside the canary", n.Visit(shop), old.Answer())
		return id
	}

	aborted := steer(pauseInCanary(), "abort")
	expect(t, "state", aborted.State, "rolled_back")
	expectText(t, aborted.Reason, "aborted by ops@example.com")
	expectServed(t, c.Nodes, shop, old.Answer())

	id := pauseInCanary()
	steer(id, "resume")
	expect(t, "state", n.AwaitRollout(id, harness.Rollout.Ended).State, "complete")
	expectProblem(t, n.Do(http.MethodPost, "/v1/rollouts/"+id+"/pause", ""), http.StatusConflict, "rollout_ended")

	t.Log("an abort in the soak goes back on every node")
	steer(id, "abort")
	for _, each := range c.Nodes {
		each.AwaitAnswer(shop, old.Answer())
	}
	expect(t, "history", history(t, n, "shop"), "3 rolled_back, 2 rolled_back, 1 complete")
}

func TestRestoringACheckpoint(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	setPolicy(t, n, `{"soak": "0s"}`)
	n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", old.Document(shop)).Expect(t, http.StatusOK)
	id := harness.Decode[struct{ Checkpoints []struct{ ID string } }](t, n.Do(http.MethodGet, "/v1/checkpoints", "")).Checkpoints[0].ID

	t.Log("the tenant goes, another takes its host, and eleven more come")
	n.Do(http.MethodDelete, "/v1/tenants/shop?wait=true", "").Expect(t, http.StatusOK)
	n.Deploy("usurper", next.Document(shop))
	var lines string
	for i := range 11 {
		lines += importLine(i, next)
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=true", lines).Expect(t, http.StatusOK)

	restore := func(query string) harness.Response {
		return n.Do(http.MethodPost, "/v1/checkpoints/"+id+"/restore?wait=true"+query, "")
	}
	expectText(t, expectProblem(t, restore(""), http.StatusConflict, "confirmation_required").Detail, "confirm=12")
	restore("&confirm=12").Expect(t, http.StatusOK)
	expect(t, "the host", n.Visit(shop), old.Answer())
	expect(t, "tenants", n.Tenants("").Total, 1)
	expect(t, "a second restore changes something", harness.Decode[harness.Rollout](t, restore("").Expect(t, http.StatusOK)).Changed, false)
	expectProblem(t, n.Do(http.MethodPost, "/v1/checkpoints/99/restore", ""), http.StatusNotFound, "not_found")
}

func TestTheAuditTrailIsKeptAndStreamed(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Bakes(2*time.Second, time.Second))
	good, broken := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	n.Deploy("shop", good.Document(shop))
	n.Restart()

	stream, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + n.Admin + "/v1/events?since=0")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	expect(t, "Content-Type", stream.Header.Get("Content-Type"), "text/event-stream")
	harness.StartTraffic(t, shop, n)
	n.Do(http.MethodPut, "/v1/tenants/shop", broken.Document(shop), "From: ops@example.com").Expect(t, http.StatusAccepted)

	var types, told string
	for lines := bufio.NewScanner(stream.Body); !strings.HasSuffix(types, "rolled_back") && lines.Scan(); {
		var event struct{ Type, Author, Message string }
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &event) == nil {
			types, told = types+" "+event.Type, told+event.Author+": "+event.Message+"\n"
		}
	}
	expect(t, "events", types, " joined ring policy started passed passed complete started passed failed rolled_back")
	expectText(t, told, "ops@example.com at 127.0.0.1 through n1: shop: revision 2", "revision 2 goes back to 1", "(100%)")
}
