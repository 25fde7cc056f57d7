//go:build bench && linux

package bench

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

var (
	sizes    = flag.String("sizes", "1000,100000,1000000", "the numbers of tenants to measure at, with commas")
	peerSize = flag.Int("peer-size", 100_000, "the one of them at which the peers are measured too, and a join is timed")
)

const (
	bake = 200 * time.Millisecond // the shortest
	soak = 2 * time.Second
	// slowPatience bounds the waits that grow with the number of tenants.
	slowPatience = 20 * time.Minute
)

// The measures that are compared between sizes, or with the peers.
const (
	importPeak = "import"
	startTime  = "start"
	idleSize   = "idle"
	changeTime = "change"
)

// measured holds the figures of one size, by measure.
type measured map[string]figures

// estate is one node with many tenants. They are imported once, and every row is taken from that data directory.
type estate struct {
	*harness.Node
	size    int
	origin  *harness.Origin
	changes atomic.Int64

	results *table
	sizes   []int
	history map[int]measured
}

// TestScale runs on all of the machine's cores. `-run Scale//start` takes one row, after each size's import.
func TestScale(t *testing.T) {
	results, history, all := &table{names: contenderNames()}, map[int]measured{}, parseSizes(t)
	defer results.print()
	for _, size := range all {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			history[size] = measured{importPeak: {}, startTime: {}, idleSize: {}, changeTime: {}}
			e := &estate{size: size, origin: harness.NewOrigin(t, "origin", http.StatusOK), results: results, sizes: all, history: history}
			if size == *peerSize {
				t.Run("peers", e.peers)
			}
			if slices.Contains(results.names, lintel) {
				e.measure(t)
			}
		})
	}
}

func parseSizes(t *testing.T) (all []int) {
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < churned {
			t.Fatalf("-sizes: %q is not a number of at least %d", text, churned)
		}
		all = append(all, size)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (e *estate) measure(t *testing.T) {
	e.Node = harness.NewNode(t, "bench", harness.Workers(8)) // the default
	e.Restart()
	e.Do(http.MethodPatch, "/v1/policy", fmt.Sprintf(`{"canary_bake": %q, "wave_bake": %[1]q, "soak": %q}`, bake, soak)).Expect(t, http.StatusOK)
	e.importAll(t)
	for _, row := range []struct {
		name    string
		measure func(*testing.T)
	}{
		{"idle", e.idle}, {"first", e.firstRequest}, {"change", e.oneChange}, {"search", e.search}, {"churn", e.churn},
		{"replace", e.replacement}, {"survive", e.survival},
		{"start", e.coldStart}, // last, for it leaves the node without a quorum
	} {
		if !e.Running() {
			e.Kill()
			e.Restart()
		}
		t.Run(row.name, row.measure)
	}
}

func (e *estate) add(t *testing.T, work string, f figures, targets ...target) {
	t.Helper()
	e.results.add(t, fmt.Sprintf("%d tenants: %s", e.size, work), f, targets...)
}

// compare keeps Lintel's results for larger sizes, and returns them beside the peers' and those of
// another size, which a target names as at(size).
func (e *estate) compare(measure string, size int, results ...float64) figures {
	e.history[e.size][measure][lintel] = results
	f := maps.Clone(e.history[e.size][measure])
	if size != e.size {
		f[at(size)] = e.history[size][measure][lintel]
	}
	return f
}

func at(size int) string { return fmt.Sprint("that at ", size) }

func tenantName(i int) string { return "t" + strconv.Itoa(i) }
func tenantHost(i int) string { return tenantName(i) + ".example.test" }

// visit asks for a tenant's front page on a new connection.
func visit(address string, tenant int, want *harness.Origin) error {
	if answer := harness.Visit(address, tenantHost(tenant), "/"); answer != want.Answer() {
		return errors.New(answer.String())
	}
	return nil
}

// change rolls out a document that no tenant has had, and waits until it is complete.
func (e *estate) change(tenant int) error {
	document := fmt.Sprintf(`{"hosts": [%q], "origins": [{"url": %q, "host_header": "v%d.origin.test"}]}`, tenantHost(tenant), e.origin.URL, e.changes.Add(1))
	r, err := e.Try(http.MethodPut, "/v1/tenants/"+tenantName(tenant)+"?wait=true", document)
	if err == nil && r.Status != http.StatusOK {
		return errors.New(r.String())
	}
	return err
}

// group is all of the node's processes, unless it has adopted some.
func (e *estate) group(t *testing.T) group {
	id, err := syscall.Getpgid(e.PID("node", 0))
	if err != nil {
		t.Fatal(err)
	}
	return group(id)
}

// importAll makes up the file as it is sent.
func (e *estate) importAll(t *testing.T) {
	const perSecond = 5000
	body, sink := io.Pipe()
	go func() {
		lines := bufio.NewWriter(sink)
		for i := range e.size {
			fmt.Fprintf(lines, `{"name": %q, "hosts": [%q], "origins": [%q]}`+"\n", tenantName(i), tenantHost(i), e.origin.URL)
		}
		sink.CloseWithError(lines.Flush())
	}()
	peaks, began := watchMemory(t, e.group(t)), time.Now()
	rollout := e.await(t, http.MethodPost, "/v1/tenants?wait=true", body)
	took := time.Since(began)
	e.await(t, http.MethodGet, "/v1/rollouts/"+rollout.ID+"?wait=good", nil)
	anonymous, pss := peaks()
	if got := e.Info().Cache.Tenants; got != e.size {
		t.Fatalf("the node has %d tenants after an import of %d", got, e.size)
	}

	// A file that is due in less than the bake says nothing of the rate, and is too short to fill any buffer.
	long := func(size int) bool { return float64(size)/perSecond > bake.Seconds() }
	var pace []target
	if long(e.size) {
		pace = []target{{factor: 1e6 / perSecond}}
	}
	e.add(t, fmt.Sprintf("import (%.0f a second), µs a tenant", float64(e.size)/took.Seconds()), ours(took.Seconds()*1e6/float64(e.size)), pace...)
	base := e.size
	if i := slices.IndexFunc(e.sizes, long); i >= 0 {
		base = min(base, e.sizes[i])
	}
	e.add(t, "import, peak of anonymous memory, MiB", e.compare(importPeak, base, anonymous), target{1.5, at(base)})
	e.add(t, "import, peak of PSS, MiB", ours(pss))
}

// await makes a call that may outlast harness.Patience, and that must end with a complete rollout.
func (e *estate) await(t *testing.T, method, path string, body io.Reader) harness.Rollout {
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+e.Admin+path, body)
	if err != nil {
		t.Fatal(err)
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: slowPatience}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	rollout := harness.Decode[harness.Rollout](t, harness.Response{Status: response.StatusCode, Body: string(text)}.Expect(t, http.StatusOK))
	if rollout.State != "complete" {
		t.Fatalf("%s: %+v", path, rollout)
	}
	return rollout
}

// watchMemory samples until peaks is called, which returns MiB.
func watchMemory(t *testing.T, g group) (peaks func() (anonymous, pss float64)) {
	const interval, samplesToPSS = 50 * time.Millisecond, 20 // reading PSS walks the page tables
	var anonymous, pss float64
	var count int
	stop := background(t, 1, interval, func(int) {
		anonymous = max(anonymous, g.anonymous())
		if count++; count%samplesToPSS == 0 {
			pss = max(pss, g.memory())
		}
	})
	return func() (float64, float64) {
		stop()
		return anonymous / 1024, max(pss, g.memory()) / 1024
	}
}

func (e *estate) idle(t *testing.T) {
	for _, after := range []string{"the import", "a restart"} {
		f := e.compare(idleSize, e.size, e.group(t).idleMemory(t))
		e.add(t, "idle after "+after+", MiB of PSS", f, target{factor: 400}, target{0.2, f.bestPeer()})
		if after == "the import" {
			e.Restart()
		}
	}
}

// firstRequest takes a tenant that no worker has loaded in turn with one that has had many requests.
func (e *estate) firstRequest(t *testing.T) {
	const samples, warmUp, favourite = 100, 200, 0
	e.Restart()
	var unloaded []int
	for _, i := range rand.Perm(e.size) {
		if i != favourite && !e.Placement(tenantName(i)).Loaded {
			if unloaded = append(unloaded, i); len(unloaded) == samples {
				break
			}
		}
	}
	if len(unloaded) < samples {
		t.Fatalf("only %d tenants are cold", len(unloaded))
	}
	timed := func(tenant int) float64 {
		began := time.Now()
		if err := visit(e.HTTP, tenant, e.origin); err != nil {
			t.Fatal(err)
		}
		return milliseconds(time.Since(began))
	}
	for range warmUp {
		timed(favourite)
	}
	var cold, warm []float64
	for _, i := range unloaded {
		cold, warm = append(cold, timed(i)), append(warm, timed(favourite))
	}
	e.add(t, "a warm tenant's request, ms", ours(warm...))
	e.add(t, "a cold tenant's first request, ms", ours(cold...))
	e.add(t, "the difference of their medians, ms", ours(median(cold)-median(warm)), target{factor: 1})
}

func (e *estate) oneChange(t *testing.T) {
	const bystanders, changesInRound = 100, 3
	wires := make([]*harness.Wire, bystanders)
	for i := range wires {
		wires[i] = harness.DialWire(t, e.HTTP)
	}
	unanswered := func() (count float64) {
		for i, wire := range wires {
			if ask(wire, bareRequest(i), nil, int64(len(e.origin.Answer().Origin))) != nil {
				count++
			}
		}
		return count
	}
	if count := unanswered(); count > 0 {
		t.Fatalf("%g connections failed before any change", count)
	}
	var took []float64
	for range *rounds * changesInRound {
		began := time.Now()
		if err := e.change(bystanders + rand.IntN(e.size-bystanders)); err != nil {
			t.Fatal(err)
		}
		took = append(took, milliseconds(time.Since(began)-bake))
	}
	e.add(t, "one tenant changed, less the bake, ms", e.compare(changeTime, e.sizes[0], took...), target{2, at(e.sizes[0])})
	e.add(t, "other tenants' idle connections closed by that", ours(unanswered()), target{factor: 0})
}

func bareRequest(tenant int) string {
	return "GET / HTTP/1.1\r\nHost: " + tenantHost(tenant) + "\r\n\r\n"
}
