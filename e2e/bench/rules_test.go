//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

// TestRules compares a tenant that has twenty rules with the same tenant that has none.
func TestRules(t *testing.T) {
	prepare(t, "nginx", "wrk")
	twenty, err := os.ReadFile("../../proxy/rules/testdata/twenty.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const without, with = "without", "with"
	s, results := newSite(t), table{names: []string{lintel}}
	defer results.print()
	f := interleave(t, []contender{s.startWithRules(t, without, ""), s.startWithRules(t, with, string(twenty))}, cpuOf(keepAlive))

	var added []float64
	for i := range f[with] {
		added = append(added, f[with][i]-f[without][i])
	}
	results.add(t, "No rules, µs a request", ours(f[without]...))
	results.add(t, "Twenty rules, µs a request", ours(f[with]...))
	results.add(t, "Added by twenty rules, µs", ours(added...), target{factor: 5})
}

func (s site) startWithRules(t *testing.T, name, rules string) contender {
	n := harness.NewNode(t, name, harness.Workers(2))
	onCore(t, measuredCore, n.Start)
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	if rules != "" {
		rules = ", routes: [{rule_sets: [site]}], rule_sets: {site:\n" + rules + "}"
	}
	n.Deploy("bench", fmt.Sprintf(`{hosts: [%q], origins: ["http://%s"]%s}`, host, s.origin, rules))
	id, err := syscall.Getpgid(n.PID("node", 0))
	if err != nil {
		t.Fatal(err)
	}
	awaitAnswer(t, n.HTTP)
	return contender{name, n.Addresses, group(id)}
}
