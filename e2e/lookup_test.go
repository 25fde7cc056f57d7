package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"lintel/cache/dataset/datasettest"
	"lintel/e2e/harness"
)

func TestCountriesAndListsInRules(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1), harness.Flags("--trusted-proxies", "127.0.0.1"))
	setPolicy(t, n, `{"dataset_bake": "200ms"}`)
	origin := harness.NewOrigin(t, "good", http.StatusOK)
	put := func(path, body string) {
		t.Helper()
		n.Do(http.MethodPut, path+"?wait=true", body).Expect(t, http.StatusOK)
	}
	from := func(address, path string) harness.Response {
		return harness.NewAPI(t, n.HTTP).Do(http.MethodGet, path, "", "Host: shop.test", "X-Forwarded-For: "+address)
	}
	const profile = `waf: {rules: [
  {name: listed, when: [{field: client_ip, op: in_list, values: [drop]}], action: block},
  {name: abroad, when: [{field: country, op: equals, values: [FR]}], action: block}]}`
	refusal := func() string {
		return n.Do(http.MethodPut, "/v1/profiles/saas", profile).Expect(t, http.StatusUnprocessableEntity).Body
	}
	expectText(t, refusal(), "waf.rules[0].when[0].values[0]")
	put("/v1/datasets/drop", "; DROP\r\n203.0.113.0/24 ; SBL1\r\n2001:db8:bad::/48\r\n")
	expectText(t, refusal(), "waf.rules[1].when[0].field")
	put("/v1/datasets/geoip", string(datasettest.GeoIP(map[string]string{"192.0.2.0/24": "DE", "198.51.100.0/24": "FR", "2001:db8::/32": "NO"})))
	put("/v1/profiles/saas", profile)
	n.Deploy("shop", fmt.Sprintf(`{hosts: [shop.test], profile: saas, origins: [%q], routes: [{rule_sets: [s]}],
  rule_sets: {s: [{when: [{field: path, op: equals, values: [/where]}], then: [{respond: {body: "{country} {in_list.drop}"}}]}]}}`, origin.URL))

	for address, want := range map[string]int{"192.0.2.1": 200, "198.51.100.1": 403, "203.0.113.1": 403, "2001:db8:bad::1": 403, "2001:db8::1": 200} {
		expect(t, address, from(address, "/").Status, want)
	}
	expect(t, "the variables", from("2001:db8::1", "/where").Body, "NO false")
	n.Do(http.MethodDelete, "/v1/datasets/geoip", "").Expect(t, http.StatusConflict)
	if r := n.Do(http.MethodPut, "/v1/datasets/geoip", "192.0.2.1\n"); r.Status/100 != 4 {
		t.Errorf("a list in place of a database that is in use: %v", r)
	}

	files, _ := filepath.Glob(filepath.Join(n.DataDir, "cache", "datasets", "*"))
	expect(t, "compiled files", len(files), 2)
	for _, file := range files {
		if err := os.Truncate(file, 0); err != nil {
			t.Fatal(err)
		}
	}
	harness.Eventually(t, "the files are repaired", func() error {
		if status := from("203.0.113.1", "/").Status; status != http.StatusForbidden && status != http.StatusServiceUnavailable {
			t.Fatalf("a listed client got %d", status)
		}
		if r := from("192.0.2.1", "/where"); r.Body != "DE false" {
			return fmt.Errorf("got %v", r)
		}
		return nil
	})

	setPolicy(t, n, `{"dataset_bake": "10m"}`)
	good := origin.Answer()
	harness.StartTraffic(t, "shop.test", n).Await(n, good, 5)
	everyone := harness.Decode[harness.Rollout](t, n.Do(http.MethodPut, "/v1/datasets/drop", "0.0.0.0/0\n").Expect(t, http.StatusAccepted))
	everyone = n.AwaitRollout(everyone.ID, harness.Rollout.Ended)
	expect(t, "a list that blocks everyone", everyone.State, "rolled_back")
	expectText(t, everyone.Reason, "served in turn")
	n.AwaitAnswer("shop.test", good)
}
