//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

const (
	cacheSuite = "http-cache-tests@0.4.5"
	// cacheSuiteVariable may name a copy of that package, with its dependencies installed.
	cacheSuiteVariable = "HTTP_CACHE_TESTS"

	nginxCache = `proxy_cache_path cache levels=1:2 keys_zone=cache:8m;
	upstream origin { server %s; keepalive 256; }
	server {
		listen %s backlog=4096;
		location / {
			proxy_pass http://origin; proxy_set_header Connection ""; proxy_set_header Host $http_host;
			proxy_cache cache; proxy_cache_revalidate on; proxy_cache_lock on;
		}
	}`

	// loopbackServer runs the suite's server, which would listen on every interface.
	loopbackServer = `import net from 'net'
const listen = net.Server.prototype.listen
net.Server.prototype.listen = function (port) { return listen.call(this, port, '127.0.0.1') }
await import(process.env.SUITE + '/server/server.mjs')`

	// requiredVerdicts judges the results by the suite's own rules, in which a test fails with what it depends on.
	requiredVerdicts = `import fs from 'fs'
const from = path => import(process.env.SUITE + path)
const suites = [...(await from('/tests/index.mjs')).default, (await from('/tests/surrogate-control.mjs')).default]
const { determineTestResult } = await from('/lib/display.mjs')
const results = JSON.parse(fs.readFileSync(0, 'utf8'))
const pass = determineTestResult([{ tests: [{ id: 'a' }] }], 'a', { a: true })
const required = suites.flatMap(s => s.tests).filter(t => (t.kind ?? 'required') === 'required' && t.id in results)
console.log(JSON.stringify(required.map(t => ({
  id: t.id, passed: determineTestResult(suites, t.id, results) === pass,
  why: results[t.id] === true ? 'depends on ' + t.depends_on : results[t.id].join(': ')
}))))`
)

// startCaches puts Lintel and nginx in front of an origin.
func startCaches(t *testing.T, core int, origin string) []contender {
	n := harness.NewNode(t, "bench", harness.Workers(8))
	if core == anyCore {
		n.Start()
	} else {
		onCore(t, core, n.Start)
	}
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "soak": "0s"}`).Expect(t, http.StatusOK)
	n.Deploy("bench", fmt.Sprintf(`{"hosts": [%q, "127.0.0.1"], "origins": ["http://%s"], "routes": [{"cache": {"enabled": true}}]}`, host, origin))
	id, err := syscall.Getpgid(n.PID("node", 0))
	if err != nil {
		t.Fatal(err)
	}
	peer := contender{name: nginx, Addresses: harness.Reserve(t)}
	peer.group = launchNginx(t, core, harness.Dir(t), fmt.Sprintf(nginxCache, origin, peer.HTTP), map[string]string{})
	awaitListener(t, peer.HTTP)
	return []contender{{lintel, n.Addresses, group(id)}, peer}
}

func awaitListener(t *testing.T, address string) {
	harness.Eventually(t, address+" listens", func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

func TestCacheHit(t *testing.T) {
	prepare(t, "nginx", "wrk")
	var fetches atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("ETag", `"1"`)
		fmt.Fprint(w, strings.Repeat("x", smallSize))
	}))
	t.Cleanup(origin.Close)
	contenders, results := startCaches(t, measuredCore, origin.Listener.Addr().String()), table{names: []string{lintel, nginx}}
	defer results.print()
	results.add(t, "A cache hit of 1 KiB, µs", interleave(t, contenders, cpuOf(keepAlive)), target{1, nginx})
	if n := fetches.Load(); n > 2*connections {
		t.Errorf("the origin was asked %d times, so these were not hits", n)
	}
}

func TestCacheConformance(t *testing.T) {
	require(t, "nginx", "node", "npm")
	suite, origin, dir := installCacheSuite(t), harness.Reserve(t).HTTP, harness.Dir(t)
	launch(t, anyCore, dir, map[string]string{"server.mjs": loopbackServer}, "env", "SUITE="+suite,
		"npm_config_protocol=http", "npm_config_port="+port(origin), "npm_config_pidfile=pid", "node", "server.mjs")
	awaitListener(t, origin)

	passed := map[string]int{}
	for _, c := range startCaches(t, anyCore, origin) {
		env := []string{"SUITE=" + suite, "npm_config_base=http://" + c.HTTP, "npm_package_config_id="}
		results := runNode(t, env, "", filepath.Join(suite, "cli.mjs"))
		var verdicts []struct {
			ID, Why string
			Passed  bool
		}
		if err := json.Unmarshal([]byte(runNode(t, env, results, "--input-type=module", "-e", requiredVerdicts)), &verdicts); err != nil {
			t.Fatal(err)
		}
		for _, v := range verdicts {
			if v.Passed {
				passed[c.name]++
			} else if c.name == lintel {
				t.Logf("%s: %s", v.ID, v.Why)
			}
		}
		fmt.Printf("%s passes %d of %d required tests\n", c.name, passed[c.name], len(verdicts))
	}
	if passed[lintel] <= passed[nginx] {
		t.Error("Lintel passes no more than nginx")
	}
}

func installCacheSuite(t *testing.T) string {
	if dir := os.Getenv(cacheSuiteVariable); dir != "" {
		return dir
	}
	dir := harness.Dir(t)
	if output, err := exec.Command("npm", "install", "--ignore-scripts", "--prefix", dir, cacheSuite).CombinedOutput(); err != nil {
		t.Fatalf("installing %s: %v\n%s", cacheSuite, err, output)
	}
	return filepath.Join(dir, "node_modules", "http-cache-tests")
}

func runNode(t *testing.T, env []string, input string, args ...string) string {
	var complaints strings.Builder
	node := exec.CommandContext(t.Context(), "node", append([]string{"--no-warnings"}, args...)...)
	node.Env, node.Stdin, node.Stderr = append(os.Environ(), env...), strings.NewReader(input), &complaints
	output, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v\n%s", err, &complaints)
	}
	return string(output)
}
