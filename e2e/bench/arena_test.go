//go:build bench && linux

package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	arenaNodes, arenaWorkers = 3, 8
	// culprit is the tenant after the bystanders.
	culprit = bystanders
)

// arenaOrigin reads the whole of an upload before it answers.
const arenaOrigin = `server {
		listen %[1]s backlog=4096;
		location / { default_type text/plain; return 200 %[2]s; }
		location = /upload { client_body_buffer_size 2k; proxy_request_buffering on; proxy_pass http://%[1]s/; }
	}`

// arena is three nodes of one contender, which all serve the same tenants.
type arena struct {
	addresses []string
	cluster   *harness.Cluster // nil for a peer
}

func startOrigin(t *testing.T, size int) (address string) {
	address = harness.Reserve(t).HTTP
	launchNginx(t, anyCore, harness.Dir(t), fmt.Sprintf(arenaOrigin, address, strings.Repeat("x", size)), map[string]string{})
	awaitAnswer(t, address)
	return address
}

// startSilentOrigin takes connections and requests, and says nothing.
func startSilentOrigin(t *testing.T) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return l.Addr().String()
}

func arenaDocument(tenant int, origin string) string {
	return fmt.Sprintf(`{"name": %q, "hosts": [%q], "origins": ["http://%s"]}`, tenantName(tenant), tenantHost(tenant), origin)
}

// lintelArena has the bystanders, past their soak.
func lintelArena(t *testing.T) *arena {
	require(t, "nginx", "nice")
	origin := startOrigin(t, smallSize)
	a := &arena{cluster: harness.NewCluster(t, arenaNodes, harness.Workers(arenaWorkers), harness.Flags("--allow-faults"))}
	for _, n := range a.cluster.Nodes {
		a.addresses = append(a.addresses, n.HTTP)
	}
	a.api().Do(http.MethodPatch, "/v1/policy", `{"soak": "0s"}`).Expect(t, http.StatusOK)
	var documents []string
	for i := range bystanders {
		documents = append(documents, arenaDocument(i, origin))
	}
	a.admit(t, documents...)
	return a
}

func (a *arena) api() harness.API { return a.cluster.Nodes[0].API }

// admit returns once the new tenants are past their soak, so that there is nothing to roll back.
func (a *arena) admit(t *testing.T, documents ...string) {
	r := a.api().Do(http.MethodPost, "/v1/tenants?wait=true", strings.Join(documents, "\n")).Expect(t, http.StatusOK)
	a.api().Do(http.MethodGet, "/v1/rollouts/"+harness.Decode[harness.Rollout](t, r).ID+"?wait=good", "").Expect(t, http.StatusOK)
}

// newArena has the culprit too, with an origin of its own.
func newArena(t *testing.T, name, culpritsOrigin string) *arena {
	if name == lintel {
		a := lintelArena(t)
		a.admit(t, arenaDocument(culprit, culpritsOrigin))
		return a
	}
	a, origin := new(arena), startOrigin(t, smallSize)
	for range arenaNodes {
		c, dir := roster{harness.Reserve(t), culprit + 1, origin, culpritsOrigin}, harness.Dir(t)
		command, files := c.command(name, dir), c.files(name, culpritsOrigin)
		require(t, command[0])
		if name == caddy { // as many idle connections to an origin as nginx keeps
			const handler = `"handler": "reverse_proxy"`
			files["caddy.json"] = strings.ReplaceAll(files["caddy.json"], handler,
				handler+`, "transport": {"protocol": "http", "keep_alive": {"max_idle_conns_per_host": 256}}`)
		}
		launch(t, anyCore, dir, files, command...)
		harness.Eventually(t, name+" answers", func() error {
			_, err := askOnce(c.HTTP, bareRequest(0))
			return err
		})
		a.addresses = append(a.addresses, c.HTTP)
	}
	return a
}

// capacity is the requests a second that the nodes together serve for the culprit, to clients that wait for each reply.
func (a *arena) capacity(t *testing.T) float64 {
	require(t, "wrk")
	var all sync.WaitGroup
	var served atomic.Int64
	for _, address := range a.addresses {
		all.Go(func() {
			count, err := wrkServed(address, tenantHost(culprit), *duration)
			if served.Add(count); err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); served.Load() == 0 {
		t.Fatal("the culprit has no capacity")
	}
	return float64(served.Load()) / duration.Seconds()
}

// pester asks every node for one of the culprit's paths, five times a second, until the test ends.
func (a *arena) pester(t *testing.T, path string) {
	request := strings.Replace(bareRequest(culprit), "/", path, 1)
	every(t, time.Second/5, func(int) {
		var all sync.WaitGroup
		for _, address := range a.addresses {
			all.Go(func() { _, _ = askOnce(address, request) }) // its own fate is not measured
		}
		all.Wait()
	})
}

// convicts lists the tenants that any node has convicted.
func (a *arena) convicts() (names []string, err error) {
	docket, err := harness.Get[struct {
		Cases []struct {
			Tenant string `json:"tenant"`
			State  string `json:"state"`
		} `json:"cases"`
	}](a.api(), "/v1/quarantine")
	for _, c := range docket.Cases {
		if c.State == "convicted" {
			names = append(names, c.Tenant)
		}
	}
	return names, err
}

// named reports whether the culprit is convicted, and its status says that it is in quarantine.
func (a *arena) named() bool {
	if convicts, _ := a.convicts(); !slices.Contains(convicts, tenantName(culprit)) {
		return false
	}
	status, _ := harness.Get[struct {
		Quarantined bool `json:"quarantined"`
	}](a.api(), "/v1/tenants/"+tenantName(culprit)+"/status")
	return status.Quarantined
}
