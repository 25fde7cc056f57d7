package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"lintel/e2e/harness"
)

func awaitText(t *testing.T, what string, read func() string, want string) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		if got := read(); !strings.Contains(got, want) {
			return fmt.Errorf("no %q in %.2000q", want, got)
		}
		return nil
	})
}

func TestTheWAFOfAProfileAndItsTenant(t *testing.T) {
	t.Parallel()
	origin := originServing(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	logPath := filepath.Join(harness.Dir(t), "access.log")
	n := oneNode(t, harness.Workers(2), harness.Flags("--access-log", logPath))
	if profile := n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", "waf: {managed: true}"); profile.Status/100 != 2 {
		t.Fatal(profile)
	}
	document := fmt.Sprintf(`
hosts: [shop.test]
profile: saas
origins: [%s]
routes: [{cache: {ttl: 1h}}]
waf:
  rules:
  - {name: watch, when: [{field: cookie, name: s, op: exists}], action: log}
  - {name: posts, when: [{field: method, op: equals, values: [POST]}], action: log}
  - {name: bots, when: [{field: header, name: Bot, op: exists}], action: block}
  - {name: login, when: [{field: path, op: equals, values: [/login]}], action: rate_limit, rate_limit: {requests: 3, window: 1h}}
`, origin)
	n.Deploy("shop", document)
	ask := func(target, fields string, status int) (id string) {
		t.Helper()
		reply := harness.DialWire(t, n.HTTP).Ask("GET " + target + " HTTP/1.1\r\nHost: shop.test\r\n" + fields + "\r\n")
		expect(t, target+" "+fields, reply.Status, status)
		return reply.Header.Get("X-Request-Id")
	}
	explained := func(id, want string) {
		t.Helper()
		awaitText(t, "the explanation", func() string {
			return strings.Join(strings.Fields(n.Do(http.MethodGet, "/v1/requests/"+id, "").Body), "")
		}, want)
		awaitText(t, "the node's log", n.Output, id)
	}

	expect(t, "a rehearsal is logged", strings.Contains(n.Output(), "the WAF matched"), false)

	t.Log("what is cached is guarded, and each match can be found by its request's id")
	ask("/", "", http.StatusOK)
	explained(ask("/", "Bot: 1\r\n", http.StatusForbidden), `"result":"blocked","rule":"bots"`)
	explained(ask("/", "Cookie: s=hunter2\r\n", http.StatusOK), `"result":"passed","matches":[{"rule":"watch"}]`)
	explained(ask("/", "Cookie: s=hunter2' OR '1'='1\r\n", http.StatusForbidden), `{"rule":"942100"`)
	accessLog := func() string { text, _ := os.ReadFile(logPath); return string(text) }
	awaitText(t, "the access log", accessLog, `"where":"REQUEST_COOKIES:s"`)
	parseAccessLog(t, accessLog())
	expect(t, "a cookie's value is logged", strings.Contains(accessLog()+n.Output(), "hunter2"), false)
	awaitMetric(t, n, `lintel_waf_requests_total{mode="prevention",result="blocked"}`, 2)

	t.Log("HTTP/2 is guarded")
	reply, err := harness.TLSClient(t, n.HTTPS, n.TLSConfig("shop.test", "h2")).Get("https://shop.test/?q=%3Cscript%3Ealert(1)%3C/script%3E")
	if err != nil {
		t.Fatal(err)
	}
	_ = reply.Body.Close()
	expect(t, "the reply", fmt.Sprint(reply.ProtoMajor, reply.StatusCode), "2 403")

	t.Log("a rate limit holds over both workers, and through a change")
	for range 3 {
		ask("/login", "", http.StatusOK)
	}
	n.Deploy("shop", document+"labels: {a: b}")
	for range 4 {
		ask("/login", "", http.StatusTooManyRequests)
	}

	t.Log("a plan names the rule that would block")
	awaitText(t, "the plan", func() string {
		return n.Do(http.MethodPut, "/v1/tenants/shop?dry_run=true", document+"  - {name: closed, action: block}").Body
	}, "would now be blocked by the WAF (closed)")

	t.Log("slow inspections make no suspect")
	var clients sync.WaitGroup
	form := "a=" + strings.Repeat("some+words+", 11_000)
	for range 4 {
		wire := harness.DialWire(t, n.HTTP)
		clients.Go(func() {
			head := fmt.Sprintf("POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n", len(form))
			expect(t, "a large form", wire.Ask(head+form).Status, http.StatusOK)
		})
	}
	clients.Wait()
	if cases := n.Do(http.MethodGet, "/v1/quarantine", "").Expect(t, http.StatusOK); strings.Contains(cases.Body, "shop") {
		t.Error(cases)
	}
}

func TestAWAFThatBlocksEveryoneIsStopped(t *testing.T) {
	t.Parallel()
	n, good := workingShop(t)
	harness.StartTraffic(t, shop, n).Await(n, good.Answer(), 30)
	document := fmt.Sprintf("{hosts: [%s], origins: [%q], waf: {block_page: {status: 503}, rules: [{name: all, action: block}]}}", shop, good.URL)
	expectStopped(t, n, n.Put("shop", document), good.Answer(), "no successful answer")
}
