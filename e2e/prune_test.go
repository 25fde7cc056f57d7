package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

func TestPruneKeepsASelectionEqualToAFile(t *testing.T) {
	t.Parallel()
	n, origin := harness.NewCluster(t, 1).Nodes[0], harness.NewOrigin(t, "origin", http.StatusOK)
	// Even numbers have the label half=0, and odd ones half=1.
	file := func(from, to, step int) string {
		var lines strings.Builder
		for i := from; i < to; i += step {
			lines.WriteString(importLine(i, origin))
		}
		return lines.String()
	}
	post := func(query, body string) harness.Response {
		return n.Do(http.MethodPost, "/v1/tenants?wait=true&"+query, body)
	}
	totals := func() string {
		return fmt.Sprint(n.Tenants("selector=half=0").Total, n.Tenants("selector=half=1").Total)
	}
	post("", file(0, 4400, 1)).Expect(t, http.StatusOK)

	for _, query := range []string{"prune=true", "prune=true&selector=", "selector=half=0", "prune=true&selector=half=0&partial=true"} {
		expectProblem(t, post(query, file(0, 2, 2)), http.StatusBadRequest, "invalid_parameter")
	}
	const even = "prune=true&selector=half=0"
	expectProblem(t, post(even, ""), http.StatusUnprocessableEntity, "invalid_document")
	expect(t, "a line outside the selection", faults(expectProblem(t, post(even, file(0, 2, 1)), http.StatusUnprocessableEntity, "invalid_document")), "2:labels")
	expectText(t, post(even+"&dry_run=true", file(2, 4400, 2)).Expect(t, http.StatusOK).Body, `"delete": 1,`)
	expectText(t, post(even, file(0, 2100, 2)).Expect(t, http.StatusConflict).Body, "confirm=1150")
	expect(t, "tenants", totals(), "2200 2200")

	post(even+"&confirm=1150", file(0, 2100, 2)).Expect(t, http.StatusOK)
	expect(t, "tenants", totals(), "1050 2200")
	expect(t, "a pruned tenant", n.Visit("t2100.test").Status, http.StatusNotFound)
	expect(t, "its neighbour", n.Visit("t2101.test"), origin.Answer())

	t.Log("a tenant that is renamed passes its host on")
	post(even, strings.Replace(file(0, 2100, 2), `"name": "t0000"`, `"name": "renamed"`, 1)).Expect(t, http.StatusOK)
	expectText(t, n.Do(http.MethodGet, "/v1/hosts/t0000.test", "").Body, "renamed")
}
