//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// TestRules compares a tenant that has twenty rules with the same tenant that has none. One node serves
// both in turn, so that nothing else differs.
func TestRules(t *testing.T) {
	prepare(t, "nginx", "wrk")
	twenty, err := os.ReadFile("../../proxy/rules/testdata/twenty.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const without, with = "without", "with"
	s, results := newSite(t), table{names: []string{lintel}}
	defer results.print()
	n := harness.NewNode(t, "bench", harness.Workers(2))
	onCore(t, measuredCore, n.Start)
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "soak": "0s"}`).Expect(t, http.StatusOK)
	id, err := syscall.Getpgid(n.PID("node", 0))
	if err != nil {
		t.Fatal(err)
	}

	rules := map[string]string{with: ", routes: [{rule_sets: [site]}], rule_sets: {site:\n" + string(twenty) + "}"}
	both := []contender{{without, n.Addresses, group(id)}, {with, n.Addresses, group(id)}}
	f := interleave(t, both, func(t *testing.T, c contender, lasting time.Duration) float64 {
		n.Deploy("bench", fmt.Sprintf(`{hosts: [%q], origins: ["http://%s"]%s}`, host, s.origin, rules[c.name]))
		return cpuOf(keepAlive)(t, c, lasting)
	})

	var added []float64
	for i := range f[with] {
		added = append(added, f[with][i]-f[without][i])
	}
	results.add(t, "No rules, µs a request", ours(f[without]...))
	results.add(t, "Twenty rules, µs a request", ours(f[with]...))
	results.add(t, "Added by twenty rules, µs", ours(added...), target{factor: 5})
}
