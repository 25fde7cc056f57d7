package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

const healthyRequests = `lintel_requests_total{blame="none",class="2xx",protocol="HTTP/1.1"}`

// scrape returns each series' value, by its name and labels as they are written.
func scrape(t *testing.T, n *harness.Node) map[string]float64 {
	t.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(n.Do(http.MethodGet, "/metrics", "").Expect(t, http.StatusOK).Body) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		series[line[:space]] = value
	}
	return series
}

func awaitMetric(t *testing.T, n *harness.Node, name string, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(name, " is ", want), func() error {
		if got, ok := scrape(t, n)[name]; !ok || got != float64(want) {
			return fmt.Errorf("%v (present: %v)", got, ok)
		}
		return nil
	})
}

func TestMetricsCoverTheNode(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	before := scrape(t, n)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	client := keepAlive(t, n)
	for _, name := range []string{"a", "b", "c"} {
		n.Deploy(name, origin.Document(name+".test"))
		client.get(name+".test", "/", http.StatusOK)
	}
	awaitMetric(t, n, "lintel_response_bytes_total", 3*len("origin"))
	client.send("INVENTED / HTTP/1.1\r\nHost: invented.test\r\n\r\n", http.StatusNotFound)

	for name, want := range map[string]int{
		healthyRequests: 3,
		`lintel_requests_total{blame="client",class="4xx",protocol="HTTP/1.1"}`: 1,
		`lintel_request_duration_seconds_bucket{le="60"}`:                       4,
		`lintel_cluster_nodes{status="alive"}`:                                  1,
		"lintel_open_connections":                                               1, "lintel_tenants_cached": 3, "lintel_tenants_loaded": 3, "lintel_translations_total": 3,
		"lintel_raft_is_leader": 1, "lintel_rollouts_running": 0, "lintel_workers_up": 2,
	} {
		awaitMetric(t, n, name, want)
	}
	after := scrape(t, n)
	for name := range after {
		if _, known := before[name]; !known && !strings.Contains(name, "taster") {
			t.Errorf("tenants or traffic added the series %s", name)
		}
	}
	for _, name := range []string{
		"lintel_raft_applied_index", "lintel_request_duration_seconds_sum", `lintel_process_cpu_seconds_total{index="0",role="node"}`,
		`lintel_process_resident_memory_bytes{index="0",role="master"}`, `lintel_process_resident_memory_bytes{index="0",role="ingress"}`,
		`lintel_process_resident_memory_bytes{index="1",role="worker"}`,
	} {
		if after[name] <= 0 {
			t.Errorf("%s is %v", name, after[name])
		}
	}
}

func TestCountersOutliveProcesses(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	for i, end := range []struct {
		role   string
		signal syscall.Signal
	}{{"worker", syscall.SIGKILL}, {"master", syscall.SIGKILL}, {"worker", syscall.SIGTERM}} {
		expect(t, "answer", n.Visit(shop), origin.Answer())
		if end.signal == syscall.SIGKILL { // one that drains hands in its counts by itself
			awaitMetric(t, n, healthyRequests, i+1)
		}
		n.AwaitReplacement(end.role, 0, n.Signal(end.role, 0, end.signal))
		expect(t, "requests", scrape(t, n)[healthyRequests], float64(i+1))
	}
	awaitMetric(t, n, `lintel_process_deaths_total{role="worker"}`, 1)
	awaitMetric(t, n, `lintel_process_restarts_total{role="worker"}`, 2)
	awaitMetric(t, n, `lintel_process_deaths_total{role="master"}`, 1)
	awaitMetric(t, n, `lintel_process_restarts_total{role="master"}`, 1)
}

func TestMetricsNeedNoQuorumAndNoOtherProcess(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	n := c.Nodes[0]
	expect(t, "answer", n.Visit(shop), unknownHost)
	awaitMetric(t, n, "lintel_request_duration_seconds_count", 1)
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	awaitMetric(t, n, "lintel_raft_has_leader", 0)

	hung := n.Signal("worker", 0, syscall.SIGSTOP)
	awaitMetric(t, n, "lintel_workers_up", 1)
	// The watchdog soon replaces a master. A silent worker keeps the next one from answering a scrape.
	for _, pid := range []int{n.AwaitReplacement("worker", 0, hung), n.PID("master", 0)} {
		expect(t, "stopping a process", syscall.Kill(pid, syscall.SIGSTOP), nil)
	}
	awaitMetric(t, n, "lintel_master_up", 0)
	awaitMetric(t, n, "lintel_request_duration_seconds_count", 1)
}

func TestDamageThatARequestMeetsIsRepaired(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document("damage-here.test"))
	n.Deploy("other", origin.Document("other.test"))
	harness.Eventually(t, "a new worker has loaded nothing", func() error {
		n.AwaitReplacement("worker", 0, n.Signal("worker", 0, syscall.SIGTERM))
		if n.Placement("shop").Loaded {
			return errors.New("it still holds the trial")
		}
		return nil
	})

	segments, _ := filepath.Glob(filepath.Join(n.DataDir, "cache", "*.seg"))
	expect(t, "segments", len(segments), 1)
	log, _ := os.ReadFile(segments[0])
	segment, err := os.OpenFile(segments[0], os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer segment.Close()
	if _, err := segment.WriteAt([]byte("!"), int64(bytes.Index(log, []byte("damage-here")))); err != nil {
		t.Fatal(err)
	}

	expect(t, "answer", n.Visit("damage-here.test"), harness.Answer{Status: http.StatusServiceUnavailable})
	n.AwaitAnswer("damage-here.test", origin.Answer())
	awaitMetric(t, n, "lintel_translations_total", 3)
}
