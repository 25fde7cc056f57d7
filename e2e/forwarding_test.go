package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"lintel/e2e/harness"
)

func TestOnlyTrustedProxiesAreBelieved(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"} {
			fmt.Fprint(w, r.Header.Values(name))
		}
		if r.Header.Get("X-Request-Id") == "forged" {
			w.WriteHeader(http.StatusTeapot)
		}
	}))
	t.Cleanup(origin.Close)
	document := fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "routes": [{"paths": ["/*"]}, {"paths": ["/secure"], "https_redirect": true}]}`, shop, origin.URL)
	visit := func(n *harness.Node, path string) harness.Response {
		return harness.NewAPI(t, n.HTTP).Do(http.MethodGet, path, "", "Host: "+shop, "X-Request-Id: forged", "X-Real-IP: 192.0.2.7",
			"X-Forwarded-For: 198.51.100.1, 192.0.2.7, 10.0.0.3", "X-Forwarded-Host: www.test", "X-Forwarded-Proto: https")
	}

	wary := oneNode(t, harness.Flags("--trusted-proxies", "10.0.0.0/8"))
	wary.Deploy("shop", document)
	expect(t, "from a stranger", visit(wary, "/").Expect(t, http.StatusOK).Body, "[127.0.0.1][shop.test][http][]")
	visit(wary, "/secure").Expect(t, http.StatusPermanentRedirect)

	trusting := oneNode(t, harness.Flags("--trusted-proxies", "10.0.0.0/8,127.0.0.1"))
	trusting.Deploy("shop", document)
	expect(t, "from a trusted proxy", visit(trusting, "/secure").Expect(t, http.StatusOK).Body,
		"[198.51.100.1, 192.0.2.7, 10.0.0.3, 127.0.0.1][www.test][https][192.0.2.7]")

	t.Log("the client is the last address that is not a trusted proxy's")
	origin.Close()
	id := visit(trusting, "/").Expect(t, http.StatusBadGateway).Header.Get("X-Request-Id")
	expectText(t, trusting.Do(http.MethodGet, "/v1/requests/"+id, "").Body, `"client": "192.0.2.7"`)
}
