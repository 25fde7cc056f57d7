package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"lintel/e2e/harness"
)

func TestActionsFromTheDocumentToTheGates(t *testing.T) {
	t.Parallel()
	origin := originServing(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Test-Origin", r.Header.Get("X-Arm")) })
	n := oneNode(t, harness.Workers(1))
	document := func(javascript string) string {
		return fmt.Sprintf(`hosts: [%s]
origins: [%s]
routes: [{action: experiment}, {paths: [/guarded], action: guard}]
actions:
  experiment:
    javascript: %q
    on_error: continue
  guard: {on_error: reject, javascript: "const handler = event => { console.log('seen', event.request.uri); for (;;) {} }"}
`, shop, origin, javascript)
	}
	for javascript, want := range map[string]string{"function handler(event) {\n  return (\n}": "line 3 of the script", "function main() {}": "has no handler"} {
		refusal := n.Do(http.MethodPut, "/v1/tenants/shop", document(javascript)).Expect(t, http.StatusUnprocessableEntity)
		expectText(t, refusal.Body, "actions.experiment.javascript", want)
	}

	n.Deploy("shop", document("function handler(event) { event.request.headers['x-arm'] = 'b'; return event }"))
	arm := harness.Answer{Status: http.StatusOK, Origin: "b"}
	n.AwaitAnswer(shop, arm)

	refused := harness.DialWire(t, n.HTTP).Ask("GET /guarded HTTP/1.1\r\nHost: " + shop + "\r\n\r\n")
	expectText(t, refused.Header.Get("Proxy-Status"), "the tenant's action failed (timeout)")
	harness.Eventually(t, "the cause is kept", func() error {
		_, err := harness.Get[struct{}](n.API, "/v1/requests/"+refused.Header.Get("X-Request-Id"))
		return err
	})
	expectText(t, n.Do(http.MethodGet, "/v1/requests/"+refused.Header.Get("X-Request-Id"), "").Body, "action guard, at the request", "deadline")
	n.AwaitOutput(`an action logged.*seen /guarded`)

	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10m"}`).Expect(t, http.StatusOK)
	traffic := harness.StartTraffic(t, shop, n)
	traffic.Await(n, arm, 20)
	expectStopped(t, n, n.Put("shop", document("function handler(event) { throw new Error('for everyone') }")), arm)
	if got := traffic.Stop()[n]; !got.Only(arm, harness.Answer{Status: http.StatusOK}) {
		t.Errorf("clients got %v", got)
	}
}

func TestTheCommandThatTriesAnAction(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	for name, text := range map[string]string{
		"a.js": `function handler(event) {
			console.log(event.request.headers.accept, event.context.country_code)
			if (event.request.method == "PUT") return
			if (event.hook_point == 3) event.response.body = "new"
			event.request.uri += "/x"
			event.origin.id = 1
			return event
		}`,
		"event.json": `{"hook_point": 3, "context": {"country_code": "DE"}}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		flags, want []string
		code        int
	}{
		{[]string{"--url", "/p?q", "-H", "Accept: a, b"}, []string{"log: a, b undefined", "The origin b.origin.example gets GET /p/x?q"}, 0},
		{[]string{"--event", "event.json"}, []string{"DE", "The client gets 200", `"new"`}, 0},
		{[]string{"--method", "PUT"}, []string{"return event"}, 1},
		{[]string{"--timeout", "5s"}, []string{"from 1ms to 1s"}, 1},
		{[]string{"--memory", "1GiB"}, []string{"from 1MiB to 64MiB"}, 1},
		{[]string{"-H", "host: a"}, []string{"in --url"}, 1},
	} {
		got := harness.Run(t, dir, append(append([]string{"action", "test", "--timeout", "1s"}, c.flags...), "a.js")...)
		expect(t, "the exit code", got.Code, c.code)
		expectText(t, got.Stdout+got.Stderr, c.want...)
	}
}
