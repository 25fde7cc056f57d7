// Package e2e tests the real binary, as its users run it: real processes, real
// sockets, and nothing but the command line and the API.
package e2e

import (
	"net/http"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

func TestMain(m *testing.M) {
	harness.Overlap(2)
	harness.Main(m)
}

const shop = "shop.test"

var unknownHost = harness.Answer{Status: http.StatusNotFound}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// expectProblem checks an error of the admin API, and returns it.
func expectProblem(t *testing.T, r harness.Response, status int, code string) harness.Problem {
	t.Helper()
	problem := harness.Decode[harness.Problem](t, r.Expect(t, status))
	expect(t, "Content-Type", r.Header.Get("Content-Type"), "application/problem+json")
	expect(t, "code", problem.Code, code)
	return problem
}

// expectServed checks at once, with no waiting, what each node answers.
func expectServed(t *testing.T, nodes []*harness.Node, host string, want harness.Answer) {
	t.Helper()
	for _, n := range nodes {
		expect(t, n.Name+" answers for "+host, n.Visit(host), want)
	}
}

func reached(stage string) func(harness.Rollout) bool {
	return func(r harness.Rollout) bool { return r.Stage == stage }
}

func oneNode(t *testing.T, options ...harness.Option) *harness.Node {
	t.Helper()
	return harness.NewCluster(t, 1, options...).Nodes[0]
}
