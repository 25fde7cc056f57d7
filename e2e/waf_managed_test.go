package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

func TestManagedRules(t *testing.T) {
	t.Parallel()
	origin := originServing(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%x", sha256.Sum256(body))
	})
	n := oneNode(t, harness.Workers(1))
	worker := n.PID("worker", 0)
	document := func(name, managed string) string {
		return fmt.Sprintf("{hosts: [%s.localhost], origins: [%q], waf: {managed: %s}}", name, origin, managed)
	}
	refusal := n.Do(http.MethodPut, "/v1/tenants/shop", document("shop", "{disabled_rules: [942999]}")).Expect(t, http.StatusUnprocessableEntity)
	expect(t, "the refusal names the field", strings.Contains(refusal.Body, "waf.managed.disabled_rules[0]"), true)
	n.Deploy("shop", document("shop", "true"))
	n.Deploy("blog", document("blog", "{paranoia_level: 4, anomaly_threshold: 10, exclusions: [{field: arg, name: text}], body_limit: 1KiB, oversize_body: block}"))

	head := func(line, tenant, fields string) string {
		return line + " HTTP/1.1\r\nHost: " + tenant + ".localhost:8080\r\nUser-Agent: curl/8.5.0\r\nAccept: */*\r\n" + fields + "\r\n"
	}
	sized := func(body string) string {
		return fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\n", len(body))
	}
	const attack, chunked = `{"q": "1' or '1'='1"}`, "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n"
	for request, want := range map[string]int{
		head("GET /", "shop", ""):                                                          http.StatusOK,
		head("DELETE /a/1", "shop", ""):                                                    http.StatusOK,
		head("PATCH /a/1", "shop", sized(`{"a": 1}`)) + `{"a": 1}`:                         http.StatusOK,
		head("POST /a", "shop", chunked) + "2\r\n{}\r\n0\r\n\r\n":                          http.StatusOK,
		head("POST /a", "shop", chunked) + "15\r\n" + attack + "\r\n0\r\n\r\n":             http.StatusForbidden,
		head("GET /a/../b", "shop", ""):                                                    http.StatusForbidden, // as sent, not as resolved
		head("GET /?text=/etc/shadow", "shop", ""):                                         http.StatusForbidden,
		head("GET /?text=/etc/shadow", "blog", ""):                                         http.StatusOK,
		head("GET /?name=/etc/shadow", "blog", ""):                                         http.StatusForbidden,
		head("PUT /", "blog", sized(strings.Repeat("a", 1025))+"Expect: 100-continue\r\n"): http.StatusForbidden,
	} {
		expect(t, request, harness.DialWire(t, n.HTTP).Ask(request).Status, want)
	}

	t.Log("the origin gets all of a body that is over the limit")
	long := `{"text": "` + strings.Repeat("some words ", 30_000) + `"}`
	wire := harness.DialWire(t, n.HTTP)
	wire.Send(head("PUT /a", "shop", sized(long)+"Expect: 100-continue\r\n"))
	expect(t, "the interim reply", strings.HasPrefix(wire.Head(), "HTTP/1.1 100"), true)
	expect(t, "the body's digest", wire.Ask(long).Body, fmt.Sprintf("%x", sha256.Sum256([]byte(long))))
	expect(t, "the worker", n.PID("worker", 0), worker)
}
