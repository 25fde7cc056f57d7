package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// standing is GET /v1/quarantine, and the part of a tenant's status that is like it.
type standing struct {
	Quarantined bool
	Cases       []struct {
		Tenant, Node, State, Reason string
		Evidence                    []struct{ Running []string }
	}
	Signatures []struct{ Client, Method, Path string }
	Crashes    []struct{ Node string }
	Unanswered []struct{ Node string }
}

// stateOn is empty if the node has no case.
func (d standing) stateOn(n *harness.Node) string {
	for _, c := range d.Cases {
		if c.Node == n.Name {
			return c.State
		}
	}
	return ""
}

func standingAt(t *testing.T, n *harness.Node, path string) standing {
	t.Helper()
	return harness.Decode[standing](t, n.Do(http.MethodGet, path, "").Expect(t, http.StatusOK))
}

func awaitStanding(t *testing.T, n *harness.Node, path, what string, good func(standing) bool) (d standing) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		if d = standingAt(t, n, path); !good(d) {
			return fmt.Errorf("%s says %+v", n, d)
		}
		return nil
	})
	return d
}

// awaitEvent returns the message of the first event of a type.
func awaitEvent(t *testing.T, n *harness.Node, kind string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.Admin+"/v1/events", nil)
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var event struct{ Type, Message string }
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &event) == nil && event.Type == kind {
			return event.Message
		}
	}
	t.Fatalf("there is no event %q", kind)
	return ""
}

// deployFragileShop gives shop a first revision that a request for /fault crashes, and waits out its soak.
func deployFragileShop(t *testing.T, n *harness.Node, origin *harness.Origin) {
	t.Helper()
	setPolicy(t, n, `{"soak": "0s"}`)
	n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", harness.WithFault(origin.Document(shop), "crash", "request", "")).Expect(t, http.StatusOK)
}

func TestOneNodesConvictIsASuspectOnTheOthers(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Workers(2), harness.Flags("--allow-faults"))
	hurt, spared, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	origin := harness.NewOrigin(t, "shop", http.StatusOK)
	deployFragileShop(t, hurt, origin)
	convict := func() {
		t.Helper()
		awaitStanding(t, hurt, "/v1/quarantine", "the tenant is convicted", func(d standing) bool {
			if d.stateOn(hurt) != "convicted" {
				harness.Visit(hurt.HTTP, shop, "/fault")
				time.Sleep(100 * time.Millisecond) // the visitor's pace
			}
			return d.stateOn(hurt) == "convicted"
		})
	}
	convict()

	status := awaitStanding(t, spared, "/v1/tenants/shop/status", "the others suspect it", func(d standing) bool {
		return d.stateOn(spared) == "suspected" && d.stateOn(hurt) == "convicted"
	})
	expect(t, "quarantined", status.Quarantined, true)
	expect(t, "the evidence names it", slices.Contains(status.Cases[0].Evidence[0].Running, "shop"), true)
	for _, crash := range standingAt(t, spared, "/v1/quarantine").Crashes {
		expect(t, "the node of a crash", crash.Node, hurt.Name)
	}
	expectText(t, awaitEvent(t, third, "convicted"), hurt.Name+" convicted shop")
	expect(t, "convictions", scrape(t, hurt)["lintel_convictions_total"], 1)

	third.Do(http.MethodDelete, "/v1/tenants/shop/quarantine", "").Expect(t, http.StatusOK)
	for _, n := range c.Nodes {
		expect(t, "quarantined after a release", standingAt(t, n, "/v1/tenants/shop/status").Quarantined, false)
	}

	spared.Stop()
	third.Stop()
	convict()
	expect(t, "nodes that did not answer", len(standingAt(t, hurt, "/v1/quarantine").Unanswered), 2)
}

func TestAnOrderReachesANodeThatWasDown(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Workers(2))
	n, late := c.Nodes[0], c.Nodes[2]
	origin := harness.NewOrigin(t, "shop", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	const route, local = "/v1/tenants/shop/quarantine", "/v1/node/tenants/shop"
	expectProblem(t, n.Do(http.MethodPost, "/v1/tenants/nobody/quarantine", ""), http.StatusNotFound, "not_found")
	for _, bad := range []string{`why`, `{"why": "x"}`, `{"reason": 1}`, `{"reason": "a\nb"}`, `{} {}`} {
		expectProblem(t, n.Do(http.MethodPost, route, bad), http.StatusUnprocessableEntity, "invalid_document")
	}

	late.Stop()
	ruling := harness.Decode[standing](t, n.Do(http.MethodPost, route, `{"reason": "<b>odd</b>"}`).Expect(t, http.StatusOK))
	expect(t, "who did not answer", fmt.Sprint(ruling.Unanswered), "[{"+late.Name+"}]")
	expect(t, "quarantined at once", standingAt(t, c.Nodes[1], local).Quarantined, true)
	expectText(t, awaitEvent(t, n, "quarantined"), "<b>odd</b>")
	late.Restart()
	awaitStanding(t, late, local, "the node that was down has the order", func(d standing) bool { return d.Quarantined })
	late.AwaitAnswer(shop, origin.Answer())
	awaitStanding(t, n, "/v1/quarantine", "its case is listed", func(d standing) bool { return d.stateOn(late) == "confined" })

	n.Do(http.MethodDelete, route, "").Expect(t, http.StatusOK)
	for _, each := range c.Nodes {
		expect(t, "quarantined after a release", standingAt(t, each, local).Quarantined, false)
	}
	awaitEvent(t, late, "released")
}
