package e2e

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"unicode/utf16"

	"lintel/e2e/harness"
)

func faults(p harness.Problem) (list string) {
	for _, e := range p.Errors {
		list += fmt.Sprintf("%d:%s ", e.Line, e.Path)
	}
	return strings.TrimSpace(list)
}

func asUTF16(text string) string {
	encoded, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	return string(encoded)
}

func TestBadDocumentsAreRefusedWhole(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	put := func(document string) harness.Response { return n.Do(http.MethodPut, "/v1/tenants/shop", document) }

	problem := expectProblem(t, put("hosts: [shop.test, 'not a host']\norigins: ['10.0.0.5:9000']\nlables: {}\n"), http.StatusUnprocessableEntity, "invalid_document")
	expect(t, "faults", faults(problem), "1:hosts[1] 2:origins[0] 3:lables")
	expectText(t, fmt.Sprint(problem.Errors), "http://10.0.0.5:9000", "labels")
	expectText(t, put("hosts:  - shop.testorigins:  - http://127.0.0.1:9000").Body, "--data-binary")
	put(strings.Repeat("[", 100_000)).Expect(t, http.StatusUnprocessableEntity)
	expectProblem(t, put(strings.Repeat(" ", 1<<20+1)), http.StatusRequestEntityTooLarge, "too_large")
	expectProblem(t, n.Do(http.MethodPut, "/v1/tenants/No%20Name", "{}"), http.StatusUnprocessableEntity, "invalid_name")

	expect(t, "tenants", n.Tenants("").Total, 0)
	expectText(t, n.Do(http.MethodGet, "/v1/rollouts", "").Body, `"rollouts": []`)
}

func TestDocumentsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	clean := origin.Document("xn--bcher-kva.test")
	n.Deploy("shop", clean)
	for name, document := range map[string]string{
		"a byte-order mark": "\ufeff" + clean,
		"UTF-16":            asUTF16(clean + "\r\n"),
		"YAML with CRLF":    "hosts:\r\n  - Bücher.TEST.\r\norigins:\r\n  - " + origin.URL + "/\r\n",
	} {
		r := n.Do(http.MethodPut, "/v1/tenants/shop", document, "Content-Type: application/x-www-form-urlencoded")
		expect(t, name+" changes the tenant", harness.Decode[harness.Rollout](t, r.Expect(t, http.StatusOK)).Changed, false)
	}
}

func TestMistakenRequestsAreNamed(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	document := harness.NewOrigin(t, "origin", http.StatusOK).Document(shop)
	n.Deploy("shop", document)
	for _, c := range []struct {
		request, body, header string
		status                int
		code                  string
	}{
		{"PUT /v1/tenants/blog", document, "", 409, "host_taken"},
		{"PUT /v1/tenants/shop", document, "If-None-Match: *", 412, "precondition_failed"},
		{"DELETE /v1/tenants/shop", "", `If-Match: "7"`, 412, "precondition_failed"},
		{"DELETE /v1/tenants/blog", "", "", 404, "not_found"},
		{"GET /v1/tenants/blog/status", "", "", 404, "not_found"},
		{"GET /v1/rollouts/none", "", "", 404, "not_found"},
		{"GET /v2", "", "", 404, "not_found"},
		{"POST /v1/tenants/shop", document, "", 405, "method_not_allowed"},
		{"PUT /v1/tenants/shop?wiat=true", document, "", 400, "invalid_parameter"},
		{"PUT /v1/tenants/shop?wait=soon", document, "", 400, "invalid_parameter"},
		{"GET /v1/tenants?selector=", "", "", 400, "invalid_parameter"},
		{"GET /v1/tenants?limit=0", "", "", 400, "invalid_parameter"},
		{"GET /v1/tenants", "", "Host: rebound.example", 403, "forbidden_host"},
		{"DELETE /v1/tenants/shop", "", "Origin: https://elsewhere.example", 403, "forbidden_origin"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		expectProblem(t, n.Do(method, path, c.body, cmp.Or(c.header, "Accept: */*")), c.status, c.code)
	}
	expect(t, "revision", n.Status("shop").Revision, 1)
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	patch := func(body string) harness.Response { return n.Do(http.MethodPatch, "/v1/policy", body) }
	problem := expectProblem(t, patch("{\"canary_bake\": \"0s\",\n\"soak\": 5,\n\"gates\": false, \"wave_bake\": \"1s\"}"), http.StatusUnprocessableEntity, "invalid_document")
	expect(t, "faults", faults(problem), "3:gates 2:soak 1:canary_bake")

	policy := strings.Join(strings.Fields(patch(`{"frozen": true}`).Expect(t, http.StatusOK).Body), "")
	expect(t, "policy", policy, `{"canary_bake":"200ms","wave_bake":"200ms","soak":"10m","fallback_lag":"24h","frozen":true,"goal":"node"}`)
	expectProblem(t, n.Do(http.MethodPut, "/v1/tenants/shop", harness.NewOrigin(t, "o", 200).Document(shop)), http.StatusConflict, "frozen")
}

func importLine(i int, origin *harness.Origin) string {
	return fmt.Sprintf(`{"name": "t%04d", "hosts": ["t%04[1]d.test"], "origins": [%q], "labels": {"half": "%d"}}`+"\n", i, origin.URL, i%2)
}

func TestImportListAndExport(t *testing.T) {
	t.Parallel()
	const size = 2500 // several parts
	c := harness.NewCluster(t, 2)
	n, origin := c.Nodes[1], harness.NewOrigin(t, "origin", http.StatusOK)
	var lines strings.Builder
	for i := range size {
		lines.WriteString(importLine(i, origin))
	}
	file := lines.String()
	post := func(query, body string) harness.Response { return n.Do(http.MethodPost, "/v1/tenants"+query, body) }

	t.Log("one bad line refuses all, and so does a cut")
	flawed := file + "\n" + `{"name": "bad", "hosts": ["bad.test"]}` + "\n" + importLine(7, origin)
	expect(t, "faults", faults(expectProblem(t, post("", flawed), http.StatusUnprocessableEntity, "invalid_document")), "2502:origins 2503:name")
	expectText(t, post("", strings.ReplaceAll(file, "\n", "")).Body, "--data-binary")
	expectText(t, sendCutOff(t, n.Admin, file), "incomplete_body")
	expect(t, "tenants", n.Tenants("").Total, 0)

	t.Log("unless it is partial")
	expectText(t, post("?wait=true&partial=true", asUTF16(strings.ReplaceAll(flawed, "\n", "\r\n"))).Expect(t, http.StatusOK).Body, `"skipped": 2`)
	expectServed(t, c.Nodes, "t2499.test", origin.Answer())

	listed := 0
	for page := n.Tenants("selector=half=1&limit=500"); ; page = n.Tenants("selector=half=1&limit=500&after=" + page.Next) {
		expect(t, "total", page.Total, size/2)
		if listed += len(page.Tenants); page.Next == "" {
			break
		}
	}
	expect(t, "tenants listed", listed, size/2)

	export := n.Do(http.MethodGet, "/v1/tenants", "", "Accept: application/x-ndjson").Expect(t, http.StatusOK).Body
	expect(t, "lines exported", strings.Count(export, "\n"), size)
	expect(t, "importing the export changes something", harness.Decode[harness.Rollout](t, post("", export).Expect(t, http.StatusOK)).Changed, false)
}

// sendCutOff promises more of an import than it sends.
func sendCutOff(t *testing.T, address, body string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/tenants HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body)+100, body)
	_ = conn.(*net.TCPConn).CloseWrite()
	answer := make([]byte, 4096)
	n, _ := conn.Read(answer)
	return string(answer[:n])
}
