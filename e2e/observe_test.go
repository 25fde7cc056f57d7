package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// requestRecord is a line of the access log, or the API's account of a failed request.
type requestRecord struct {
	Time                                     time.Time
	ID, Client, Method, Scheme, Host, Target string
	Protocol, Tenant, Route, Origin, Referer string
	Status, Bytes, Revision                  int
	DurationMS                               float64 `json:"duration_ms"`
	UserAgent                                string  `json:"user_agent"`
	Error, Blame, Detail, Cause, Node        string
}

// keptAlive is one connection, on which requests are sent as they are written.
type keptAlive struct {
	t       *testing.T
	conn    net.Conn
	replies *bufio.Reader
}

func keepAlive(t *testing.T, n *harness.Node) keptAlive {
	t.Helper()
	conn, err := net.Dial("tcp", n.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return keptAlive{t, conn, bufio.NewReader(conn)}
}

// get returns the request's id.
func (k keptAlive) get(host, target string, status int, fields ...string) string {
	k.t.Helper()
	return k.send(fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target, host, strings.Join(append(fields, ""), "\r\n")), status)
}

func (k keptAlive) send(request string, status int) string {
	k.t.Helper()
	_ = k.conn.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(k.conn, request)
	reply, err := http.ReadResponse(k.replies, nil)
	if err != nil {
		k.t.Fatal(err)
	}
	defer reply.Body.Close()
	expect(k.t, "status", reply.StatusCode, status)
	return reply.Header.Get("X-Request-Id")
}

// parseAccessLog fails the test at a line that is not JSON, or an id that comes twice.
func parseAccessLog(t *testing.T, text string) map[string]requestRecord {
	t.Helper()
	records := map[string]requestRecord{}
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		var r requestRecord
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%v: %q", err, line)
		}
		if _, twice := records[r.ID]; twice {
			t.Fatalf("logged twice: %s", line)
		}
		records[r.ID] = r
	}
	return records
}

func awaitLogged(t *testing.T, path, id string) (r requestRecord) {
	t.Helper()
	harness.Eventually(t, id+" is in "+path, func() error {
		text, err := os.ReadFile(path)
		if r = parseAccessLog(t, string(text))[id]; r.ID == "" {
			return fmt.Errorf("%w: it has %q", err, text)
		}
		return nil
	})
	return r
}

// deployEverywhere deploys tenants t0, t1, ... until each worker is outside some tenant's shard. So a
// connection that visits them all has a request relayed, whichever worker holds it.
func deployEverywhere(n *harness.Node, origin *harness.Origin, workers int) (tenants []string) {
	avoided := map[int]bool{}
	for len(avoided) < workers {
		name := fmt.Sprint("t", len(tenants))
		n.Deploy(name, origin.Document(name+".test"))
		tenants = append(tenants, name)
		shard := n.Placement(name).Shard
		for worker := range workers {
			if worker != shard[0] && worker != shard[1] {
				avoided[worker] = true
			}
		}
	}
	return tenants
}

func TestAccessLogDescribesEachRequest(t *testing.T) {
	t.Parallel()
	path := filepath.Join(harness.Dir(t), "access.log")
	n := oneNode(t, harness.Flags("--access-log", path))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	client := keepAlive(t, n)

	got := awaitLogged(t, path, client.get("Shop.test:80", `/a/../b?q="\`, http.StatusOK,
		"User-Agent: é\"}\xff\u2028", "Referer: https://ann:hunter2@shop.test/", "Cookie: a=hunter2", "Authorization: Bearer hunter2"))
	if time.Since(got.Time).Abs() > harness.Patience || got.DurationMS <= 0 {
		t.Errorf("it began at %v, and took %v ms", got.Time, got.DurationMS)
	}
	expect(t, "line", got, requestRecord{
		Time: got.Time, ID: got.ID, DurationMS: got.DurationMS, Route: got.Route,
		Client: "127.0.0.1", Method: "GET", Scheme: "http", Host: "Shop.test:80", Target: `/a/../b?q="\`, Protocol: "HTTP/1.1",
		Status: 200, Bytes: len("origin"), Tenant: "shop", Revision: 1, Origin: origin.URL,
		UserAgent: "é\"}\\xff\u2028", Referer: "https://shop.test/",
	})
	if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("hunter2")) || bytes.Contains(text, []byte("\u2028")) {
		t.Errorf("a secret or a raw separator was logged: %q", text)
	}

	const upload = 200 << 10
	got = awaitLogged(t, path, client.send(fmt.Sprintf("POST /up HTTP/1.1\r\nHost: shop.test\r\nUser-Agent: uploader\r\nContent-Length: %d\r\n\r\n%s",
		upload, strings.Repeat("x", upload)), http.StatusOK))
	expect(t, "after a body", got.Method+" "+got.Host+got.Target+" "+got.UserAgent, "POST shop.test/up uploader")

	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	got = awaitLogged(t, path, keepAlive(t, n).get("nobody.test", "/", http.StatusNotFound))
	expect(t, "failure", got.Error+" "+got.Blame, "destination_not_found client")
	got = awaitLogged(t, path, keepAlive(t, n).send("\x1b[2J nonsense\r\n\r\n", http.StatusBadRequest))
	expect(t, "failure", got.Error+" "+got.Blame, "http_request_error client")

	n.KillProcess("node", 0)
	awaitLogged(t, path, keepAlive(t, n).get(shop, "/without-a-node", http.StatusOK))
}

func TestRelayedRequestsAreLoggedOnceAndExplained(t *testing.T) {
	t.Parallel()
	const workers = 3
	n := oneNode(t, harness.Workers(workers), harness.Flags("--access-log", "-"))
	tenants := deployEverywhere(n, harness.NewOrigin(t, "origin", http.StatusServiceUnavailable), workers)
	n.KillProcess("node", 0) // the workers that the next one adopts must write to its stdout
	n.Restart()

	client, asked := keepAlive(t, n), map[string]string{}
	for _, tenant := range tenants {
		id := client.get(tenant+".test", "/"+strings.Repeat("x", 6000), http.StatusServiceUnavailable)
		r := awaitExplanation(t, n, id)
		expect(t, "explanation", r.Tenant+" "+r.Error+" "+r.Blame, tenant+" origin_status origin")
		asked[id] = tenant
	}
	awaitMetric(t, n, "lintel_request_duration_seconds_count", len(tenants))
	asked[client.get("t0.test", "/just-before-the-drain", http.StatusServiceUnavailable)] = "t0"
	n.Stop()

	var lines strings.Builder
	for line := range strings.Lines(n.Output()) {
		if strings.ContainsAny(line, "{}") {
			lines.WriteString(line)
		}
	}
	logged := parseAccessLog(t, lines.String())
	expect(t, "lines", len(logged), len(asked))
	for id, tenant := range asked {
		expect(t, "tenant and client of "+id, logged[id].Tenant+" "+logged[id].Client, tenant+" 127.0.0.1")
	}
}

func TestAccessLogThatCannotBeOpened(t *testing.T) {
	t.Parallel()
	path := filepath.Join(harness.Dir(t), "missing", "access.log")
	n := harness.NewNode(t, "n1", harness.Flags("--access-log", path))
	n.Start()
	n.Wait()
	expectText(t, n.Output(), "access log", path, "no such file or directory")
	expect(t, "lines", strings.Count(n.Output(), "\n"), 1)
}

func TestStuckAccessLogDelaysNoRequest(t *testing.T) {
	t.Parallel()
	path := filepath.Join(harness.Dir(t), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	unread, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	n := oneNode(t, harness.Flags("--access-log", path))
	n.Deploy("shop", harness.NewOrigin(t, "origin", http.StatusOK).Document(shop))

	client := keepAlive(t, n)
	for range 1000 { // more than every buffer on the way holds
		client.get(shop, "/"+strings.Repeat("x", 7000), http.StatusOK)
	}
	if scrape(t, n)["lintel_access_log_dropped_lines_total"] == 0 {
		t.Error("no dropped line was counted")
	}
	n.Stop()
}

// awaitExplanation waits, since a request is recorded just after its client has the reply.
func awaitExplanation(t *testing.T, n *harness.Node, id string) (r requestRecord) {
	t.Helper()
	harness.Eventually(t, n.Name+" explains "+id, func() (err error) {
		r, err = harness.Get[requestRecord](n.API, "/v1/requests/"+id)
		return err
	})
	return r
}

func TestAnyNodeSaysWhyARequestFailed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	serving, other := c.Nodes[1], c.Nodes[0]
	nobody := "http://" + harness.Reserve(t).HTTP
	serving.Deploy("dead", fmt.Sprintf(`{"hosts": ["dead.test"], "origins": [%q]}`, nobody))
	serving.Deploy("shop", harness.NewOrigin(t, "origin", http.StatusOK).Document(shop))

	client := keepAlive(t, serving)
	id, healthy := client.get("dead.test", "/why", http.StatusBadGateway), client.get(shop, "/", http.StatusOK)
	for range 1100 {
		client.get("nobody.test", "/", http.StatusNotFound)
	}
	for _, n := range c.Nodes {
		r := awaitExplanation(t, n, id)
		expect(t, "explanation", fmt.Sprintln(r.Node, r.Status, r.Tenant, r.Target, r.Origin, r.Error, r.Blame),
			fmt.Sprintln(serving.Name, 502, "dead", "/why", nobody, "connection_refused", "origin"))
		expectText(t, r.Cause, "connection refused")
	}
	for _, unknown := range []string{healthy, "00000000-0-0123456789abcdef", "%25s%0A"} {
		problem := expectProblem(t, other.Do(http.MethodGet, "/v1/requests/"+unknown, ""), http.StatusNotFound, "not_found")
		expectText(t, problem.Detail, "Only failed requests are kept", "1024")
	}
	serving.Kill()
	problem := expectProblem(t, other.Do(http.MethodGet, "/v1/requests/"+id, ""), http.StatusServiceUnavailable, "node_unavailable")
	expectText(t, problem.Detail, serving.Name)
}

func TestWhoseHostItIs(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("wild", origin.Document("*.shop.test", "shop.рф"))
	n.Deploy("exact", origin.Document("www.shop.test", "bücher.test", "[::1]"))
	ask := func(host string) harness.Response { return n.Do(http.MethodGet, "/v1/hosts/"+url.PathEscape(host), "") }

	type owner struct{ Host, Tenant, Matched string }
	for host, want := range map[string]owner{
		"WWW.Shop.test.:8080": {"www.shop.test", "exact", "www.shop.test"},
		"a.shop.test":         {"a.shop.test", "wild", "*.shop.test"},
		"*.shop.test":         {"*.shop.test", "wild", "*.shop.test"},
		"BÜCHER.test":         {"xn--bcher-kva.test", "exact", "xn--bcher-kva.test"},
		"shop.рф:443":         {"shop.xn--p1ai", "wild", "shop.xn--p1ai"},
		"[::1]:80":            {"[::1]", "exact", "[::1]"},
	} {
		expect(t, host, harness.Decode[owner](t, ask(host).Expect(t, http.StatusOK)), want)
	}
	for _, host := range []string{"shop.test", "a.b.shop.test"} {
		expectProblem(t, ask(host), http.StatusNotFound, "not_found")
	}
	for _, host := range []string{"a..test", "not a host", "\xff", strings.Repeat("ü", 5000)} {
		expectProblem(t, ask(host), http.StatusBadRequest, "invalid_host")
	}
}
