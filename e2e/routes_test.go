package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// targetEcho starts an origin that answers with its name and the target that it got.
func targetEcho(t *testing.T, name string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, name, " ", r.RequestURI)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// whereTo sends a target exactly as it is written. It returns the body of a 200, and otherwise the
// status and any Location.
func whereTo(t *testing.T, n *harness.Node, scheme, host, target string) string {
	t.Helper()
	conn, err := net.Dial("tcp", map[string]string{"http": n.HTTP, "https": n.HTTPS}[scheme])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if scheme == "https" {
		conn = tls.Client(conn, n.TLSConfig(host))
	}
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, host)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location")))
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestRoutesChooseTheOriginAndItsTarget(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	n.Deploy("shop", fmt.Sprintf(`
hosts: [shop.test, "*.shop.test"]
origins: [%s]
origin_groups:
  api: {origins: [%s]}
routes:
- {name: site}
- {paths: [/api/*], origin_group: api, origin_path: /v2/}
- {paths: [/api/login], origin_path: /signin}
- {paths: [/Docs/*], origin_group: api, case_sensitive: true}
- {paths: [/account/*], https_redirect: true}
- {paths: [/vault], protocols: [https], origin_group: api}
- {hosts: [eu.shop.test], paths: [/eu/*], origin_group: api}
`, targetEcho(t, "site"), targetEcho(t, "api")))
	n.Deploy("blog", fmt.Sprintf(`{"hosts": ["blog.shop.test"], "origins": [%q]}`, targetEcho(t, "blog")))

	_, httpPort, _ := net.SplitHostPort(n.HTTP)
	_, httpsPort, _ := net.SplitHostPort(n.HTTPS)
	for request, want := range map[string]string{
		"http shop.test /q/%2F/x":                   "site /q/%2F/x",
		"http shop.test /api/q/%2F/x":               "api /v2/q/%2F/x",
		"http shop.test /?b=1;a=2&a=%20+":           "site /?b=1;a=2&a=%20+",
		"http shop.test /p?":                        "site /p?",
		"http shop.test /api/p?":                    "api /v2/p?",
		"http shop.test /api":                       "site /api",
		"http shop.test /api%2Fx":                   "site /api%2Fx",
		"http shop.test /%41PI//%41?/../":           "api /v2//%41?/../",
		"http shop.test /api/login?next=/":          "site /signin?next=/",
		"http shop.test /api/login/":                "api /v2/login/",
		"http shop.test /api/%2e%2e/secret":         "site /secret",
		"http shop.test /../x/../api/./y":           "api /v2/y",
		`http shop.test /api/..\secret`:             "400",
		"http shop.test http://shop.test/api/x":     "api /v2/x",
		"http shop.test /Docs/a":                    "api /Docs/a",
		"http shop.test /docs/a":                    "site /docs/a",
		"http shop.test:443 /api/":                  "api /v2/",
		"http EU.Shop.Test. /eu/":                   "api /eu/",
		"http eu.shop.test /api/":                   "404",
		"http us.shop.test /eu/":                    "site /eu/",
		"http a.us.shop.test /":                     "404",
		"http blog.shop.test /api/":                 "blog /api/",
		"http shop.test /vault":                     "site /vault",
		"https shop.test /vault":                    "api /vault",
		"https shop.test /account/a?b=%2F":          "site /account/a?b=%2F",
		"http shop.test /account/a?b=%2F":           "308 https://shop.test/account/a?b=%2F",
		"http shop.test:" + httpPort + " /account/": "308 https://shop.test:" + httpsPort + "/account/",
	} {
		parts := strings.Fields(request)
		expect(t, request, whereTo(t, n, parts[0], parts[1], parts[2]), want)
	}
}

func TestKeysAreMaskedAndKept(t *testing.T) {
	t.Parallel()
	n, ca := oneNode(t), harness.NewCA(t)
	before, after := targetEcho(t, "before"), targetEcho(t, "after")
	pair := ca.Issue(shop)
	n.Deploy("shop", fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "tls": %s}`, shop, before, pair.JSON()))

	view := n.Do(http.MethodGet, "/v1/tenants/shop", "").Expect(t, http.StatusOK).Body
	export := n.Do(http.MethodGet, "/v1/tenants", "", "Accept: application/x-ndjson").Expect(t, http.StatusOK).Body
	for _, shown := range []string{view, export} {
		expectText(t, shown, "(masked)", "BEGIN CERTIFICATE")
		expect(t, "the key is shown", strings.Contains(shown, strings.Split(pair.Key, "\n")[2]), false)
	}
	expect(t, "the view changed something", n.Deploy("shop", view).Changed, false)
	imported := n.Do(http.MethodPost, "/v1/tenants?wait=true", export).Expect(t, http.StatusOK)
	expect(t, "the export changed something", harness.Decode[harness.Rollout](t, imported).Changed, false)

	n.Deploy("shop", strings.Replace(view, before, after, 1))
	response, err := harness.TLSClient(t, n.HTTPS, ca.TLSConfig(shop)).Get("https://" + shop + "/")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	expect(t, "the answer under the kept key", string(body), "after /")

	problem := expectProblem(t, n.Do(http.MethodPut, "/v1/tenants/other", view), http.StatusUnprocessableEntity, "invalid_document")
	expectText(t, fmt.Sprint(problem.Errors), "tls.key", "no secret stored")
}
