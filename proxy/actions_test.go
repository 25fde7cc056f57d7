package proxy

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/node/runner/engine"
	"lintel/proxy/action/script"
	"lintel/proxy/telemetry"
)

// ownRunners runs scripts in the test's process, unless it has been given a failure.
type ownRunners struct {
	calls   atomic.Int64
	failure atomic.Pointer[error]
	delay   atomic.Int64
}

func (o *ownRunners) Call(_ string, s *script.Script, event []byte) (script.Result, error) {
	o.calls.Add(1)
	time.Sleep(time.Duration(o.delay.Load()))
	if err := o.failure.Load(); err != nil {
		return script.Result{}, *err
	}
	return new(engine.Engine).Run(s, event)
}

func (*ownRunners) Warm(string) {}

func (r *rig) withRunners() *ownRunners {
	o := new(ownRunners)
	r.workers[0].config.Runners, r.workers[0].config.Recorder = o, telemetry.New(telemetry.Config{})
	return o
}

func scriptOf(body, terms string) string {
	return fmt.Sprintf("{javascript: %q, timeout: 1s, %s}", "function handler(e) {"+body+"; return e }", terms)
}

func (r *rig) putAction(origins, route, body, terms string) {
	r.deploy("shop", fmt.Sprintf("{hosts: [shop.test], origins: [%s], routes: [{action: a, %s}], actions: {a: %s}}", origins, route, scriptOf(body, terms)))
}

func TestActionsOfARouteAndItsRules(t *testing.T) {
	r := newRig(t, 1)
	runners := r.withRunners()
	url := httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("X-Seen")) })
	r.deploy("shop", fmt.Sprintf(`{hosts: [shop.test], origins: [%q], routes: [{action: z, rule_sets: [s]}], actions: {z: %s, a: %s}, rule_sets: {s: [
		{when: [{field: path, op: prefix, values: [/both]}], then: [{action: a}, {action: z}, {rewrite: {path: /new}}]},
		{then: [{response_header: {op: append, name: X-Order, value: rule}}]}]}}`, url,
		scriptOf(`if (e.hook_point) e.response.headers["x-order"] += " z3"
			else if (e.request.uri == "/old") { e.response.response_code = 301; e.response.headers.location = "/" }
			else { e.request.headers["x-seen"] = e.context.url_path + " " + e.context.client_ip; e.response.headers["X-Order"] = "z0" }`, ""),
		scriptOf(`e.request.uri += "/a"; e.request.headers["x-seen"] += " a"`, "hooks: [request]")))
	client := r.dial(0)
	for _, c := range [][2]string{
		{"/", "200 / / 127.0.0.1 [z0 z3, rule] 2"}, {"/both", "200 /new/a /both 127.0.0.1 a [z0 z3, rule] 3"},
		{"/", "200 / / 127.0.0.1 [z0 z3, rule] 2"}, {"/old", "301  [rule] 1"},
	} {
		got := client.ask(request("GET", c[0]))
		equal(t, c[0], fmt.Sprint(got.status, " ", got.body, " ", got.header["X-Order"], " ", runners.calls.Swap(0)), c[1])
	}
}

func TestActionsAroundTheCache(t *testing.T) {
	c := newCachedShop(t, "{}", counting())
	c.withRunners()
	var broken atomic.Bool
	origin := func(name string) string {
		return httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
			if name == "b" && broken.Load() {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("X-Marks", "o")
			fmt.Fprint(w, name, r.RequestURI)
		})
	}
	c.putAction(fmt.Sprintf("%q, {url: %q, priority: 2}", origin("a"), origin("b")), "cache: {ttl: 1h}", `const h = e.request.headers
		if (e.hook_point == 0) { e.origin.id = Number(h.arm ?? -1); e.request.uri += h.suffix ?? "" }
		else { e.response.headers["x-marks"] += "!"; e.response.body = h.body }`, "")
	for _, step := range [][3]string{
		{"Arm: -1", "a/", "fwd"}, {"Arm: 1", "b/", "fwd"}, {"Suffix: x", "a/x", "fwd"}, {"Arm: 1", "b/", "hit"},
		{"Body: new", "new", "hit"}, {"Arm: 9", "a/", "hit"},
	} {
		got := c.ask("GET /", step[0])
		equal(t, step[0], fmt.Sprint(got.body, got.header["X-Marks"], strings.Contains(got.header.Get("Cache-Status"), step[2])), step[1]+"[o!] true")
	}
	equal(t, "a miss whose body is replaced", c.ask("GET /m", "Body: new").body, "new")
	equal(t, "the next", c.ask("GET /m").body, "a/m")

	broken.Store(true)
	got := c.ask("GET /f", "Arm: 1")
	equal(t, "when the chosen origin fails", got.body, "a/f")
	equal(t, "stored", strings.Contains(got.header.Get("Cache-Status"), "stored"), false)
}

func TestAnActionThatKeepsFailing(t *testing.T) {
	for onError, status := range map[string]int{"continue": 200, "reject": 503} {
		r := newRig(t, 1)
		runners, url := r.withRunners(), namedOrigin(t, "a")
		r.putAction(fmt.Sprintf("%q", url), "", `if (e.hook_point) throw new Error("no")`, "on_error: "+onError)
		client := r.dial(0)
		const requests = 8
		for i := range requests {
			got := client.ask(get("shop"))
			equal(t, onError, got.status, status)
			equal(t, "Proxy-Status", got.header.Get("Proxy-Status") != "", status == 503)
			var failed telemetry.FailedRequest
			eventually(t, "the failure is kept", func() (found bool) {
				failed, found = r.workers[0].config.Recorder.Failed(got.header.Get("X-Request-Id"))
				return found
			})
			if !strings.Contains(failed.Cause, "action a, at the response") || !strings.Contains(failed.Cause, "Error: no") {
				t.Errorf("the cause of failure %d is %q", i, failed.Cause)
			}
		}
		equal(t, "open breakers", len(r.workers[0].Breakers("shop")), 1)
		equal(t, "calls were spared", runners.calls.Load() < 2*requests, true)
		tally := r.total(client)
		equal(t, "errors and faults", [2]uint64{tally.Errors, tally.Faults}, [2]uint64{requests, 0})

		r.putAction(fmt.Sprintf("%q", url), "", `e.response.headers.mended = 1`, "hooks: [response], on_error: "+onError)
		equal(t, "the next revision", r.dial(0).ask(get("shop")).header.Get("Mended"), "1")
	}
}

func TestClientsCannotTurnAnActionOff(t *testing.T) {
	r := newRig(t, 1)
	runners := r.withRunners()
	r.putAction(fmt.Sprintf("%q", namedOrigin(t, "a")), "", `JSON.parse(e.request.headers.token)`, "on_error: reject, hooks: [request]")
	client := r.dial(0)
	ask := func(token string) int { return client.ask(request("GET", "/", "Token: "+token)).status }
	equal(t, "a good token", ask("1"), 200)
	for _, failure := range []error{nil, script.ErrBusy, script.ErrUnavailable, script.ErrTimeout} {
		if failure != nil {
			runners.failure.Store(&failure)
		}
		for range 6 {
			equal(t, "a failure", ask("{"), 503)
		}
		equal(t, fmt.Sprint("open after ", failure), len(r.workers[0].Breakers("shop")) > 0, failure == script.ErrTimeout) //nolint:errorlint // it is not wrapped
	}
	equal(t, "errors, without those of being busy", r.total(client).Errors, 18)
}

func TestWaitingForARunnerIsNotTheRevisionsLatency(t *testing.T) {
	r := newRig(t, 1)
	r.withRunners().delay.Store(int64(shortestWait << (waitBuckets - 2)))
	r.putAction(fmt.Sprintf("%q", namedOrigin(t, "a")), "", "", "hooks: [request]")
	client := r.dial(0)
	client.ask(get("shop"))
	tally := r.total(client)
	equal(t, "requests and the longest waits", [2]uint64{tally.Requests, tally.Waits[waitBuckets-1]}, [2]uint64{1, 0})
}

type loggedLines struct {
	mu    sync.Mutex
	lines []string
}

func (l *loggedLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func TestAnActionsLogIsBounded(t *testing.T) {
	r, log := newRig(t, 1), new(loggedLines)
	r.withRunners()
	r.workers[0].config.Log = slog.New(slog.NewTextHandler(log, nil))
	r.putAction(fmt.Sprintf("%q", namedOrigin(t, "a")), "", `for (let i = 0; i < 99; i++) console.log("a\nb")`, "")
	client, requests, dropped := r.dial(0), 0, uint64(0)
	eventually(t, "lines are dropped", func() bool {
		client.ask(get("shop"))
		requests++
		dropped = cmp.Or(dropped, r.workers[0].config.Recorder.DrainCounts().Actions.DroppedLines)
		return dropped > 0
	})
	log.mu.Lock()
	defer log.mu.Unlock()
	all := strings.Join(log.lines, "")
	equal(t, "lines", strings.Count(all, `msg="an action logged" tenant=shop action=a`)+int(dropped), 2*script.MaxLogs*requests)
	equal(t, "the text is quoted", strings.Contains(all, `text="a\nb"`), true)
}
