//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/proxy/waf/managed"
)

const bareCoraza = "Coraza"

func holdManaged(t *testing.T, paranoia int) *managed.Engine {
	e, err := new(managed.Engines).Hold(managed.Settings{Paranoia: paranoia, Threshold: 5, BodyLimit: 128 << 10})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Release)
	return e
}

func (r *wafRequest) askLintel(t *testing.T, e *managed.Engine) (block bool, rules []int) {
	v, err := e.Inspect(r.exchange())
	if err != nil {
		t.Fatal(r.name, err)
	}
	for _, m := range v.Matches {
		rules = append(rules, m.Rule)
	}
	return v.Block, rules
}

// TestWAFVerdicts compares both whether a request is blocked, and which rules object.
func TestWAFVerdicts(t *testing.T) {
	corpus, leftOut := readCorpus(t)
	for _, paranoia := range []int{1, 4} { // the last has every rule
		bare, engine := newBareCoraza(t, paranoia), holdManaged(t, paranoia)
		var blocked, differ int
		for _, r := range corpus {
			wantBlock, want := r.askBare(t, bare)
			gotBlock, got := r.askLintel(t, engine)
			if wantBlock {
				blocked++
			}
			if gotBlock != wantBlock || !slices.Equal(got, want) {
				differ++
				t.Errorf("level %d, %s: %s %v %v, and bare Coraza %v %v", paranoia, r.name, r.Method, gotBlock, got, wantBlock, want)
			}
		}
		t.Logf("level %d: %d requests, %d left out, %d blocked, %d differ", paranoia, len(corpus), leftOut, blocked, differ)
	}
}

// TestWAFCost takes the CPU time of this process, so that the collector's counts.
func TestWAFCost(t *testing.T) {
	corpus, _ := readCorpus(t)
	sample := func(method, body string, times int) []*wafRequest {
		r := &wafRequest{Method: method, URI: "/shoes/red?size=42", Data: body}
		r.fields = [][2]string{{"Host", host}, {"User-Agent", "curl/8.5.0"}, {"Accept", "*/*"}}
		r.complete()
		return slices.Repeat([]*wafRequest{r}, times)
	}
	var fourth []*wafRequest
	for some := range slices.Chunk(corpus, 4) {
		fourth = append(fourth, some[0])
	}
	bare, engine := newBareCoraza(t, 1), holdManaged(t, 1)
	corpus[0].askLintel(t, engine)
	results := table{names: []string{lintel, bareCoraza}}
	defer results.print()
	for _, work := range []struct {
		name     string
		requests []*wafRequest
	}{
		{"A clean GET", sample(http.MethodGet, "", 500)},
		{"A form of 8 KB", sample(http.MethodPost, "text="+strings.Repeat("These+shoes+fit+well.+", 370), 5)},
		{"Every fourth of the rule set's tests", fourth},
	} {
		f := figures{}
		for range *rounds {
			f[lintel] = append(f[lintel], cpuEach(work.requests, func(r *wafRequest) { r.askLintel(t, engine) }))
			f[bareCoraza] = append(f[bareCoraza], cpuEach(work.requests, func(r *wafRequest) { r.askBare(t, bare) }))
		}
		results.add(t, work.name+", µs a request", f, target{1, bareCoraza})
	}
}

func cpuEach(requests []*wafRequest, ask func(*wafRequest)) float64 {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for _, r := range requests {
		ask(r)
	}
	return (used() - before).Seconds() * 1e6 / float64(len(requests))
}

// TestWAFMemory loads 1,000 tenants into one worker, of which none, one or all have the managed rules.
func TestWAFMemory(t *testing.T) {
	const tenants = 1000
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	measure := func(protected int) (memory, importing float64) {
		n := harness.NewNode(t, fmt.Sprint("waf", protected), harness.Workers(1))
		n.Start()
		defer n.Stop()
		n.AwaitReady()
		n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "soak": "1s"}`).Expect(t, http.StatusOK)
		var lines strings.Builder
		for i := range tenants {
			fmt.Fprintf(&lines, `{"name": %q, "hosts": [%q], "origins": [%q], "waf": {"managed": %v}}`+"\n", tenantName(i), tenantHost(i), origin.URL, i < protected)
		}
		began := time.Now()
		n.Do(http.MethodPost, "/v1/tenants?wait=true", lines.String(), "Content-Type: application/x-ndjson").Expect(t, http.StatusOK)
		importing = milliseconds(time.Since(began))
		for i := range tenants {
			want := http.StatusOK
			if i < protected {
				want = http.StatusForbidden
			}
			if got := harness.Visit(n.HTTP, tenantHost(i), "/?file=/etc/passwd"); got.Status != want {
				t.Fatalf("tenant %d: got %v", i, got)
			}
		}
		id, err := syscall.Getpgid(n.PID("node", 0))
		if err != nil {
			t.Fatal(err)
		}
		return group(id).idleMemory(t), importing
	}
	const one, none = "one", "none"
	memory, importing := figures{}, figures{}
	for name, protected := range map[string]int{none: 0, one: 1, lintel: tenants} {
		m, i := measure(protected)
		memory[name], importing[name] = []float64{m}, []float64{i}
	}
	results := table{names: []string{none, one, lintel}}
	results.add(t, "The node's memory, MiB", memory, target{1.05, one})
	results.add(t, "The import, ms", importing)
	results.print()
}
