package taster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/proxy"
	"lintel/proxy/sample"
)

func contrastOf(t *testing.T, before, after string, comparison Comparison) *Contrast {
	t.Helper()
	verdict := compare(proxy.NewStage(), Sample{Name: "shop", Previous: []byte(before), Document: []byte(after), Comparison: &comparison}, new(shelf))
	if verdict.Contrast == nil {
		t.Fatal(verdict.Errors)
	}
	return verdict.Contrast
}

func TestReplaySaysWhatWouldDiffer(t *testing.T) {
	const (
		hosts  = "hosts: [shop.example, '*.shop.example']\n"
		before = hosts + "origins: [http://app]\n"
		site   = "routes:\n- {paths: [/]}\n"
		cart   = "31% of recent requests, for example GET /api/cart, would now "
		all    = "100% of recent requests, for example GET /, would now "
	)
	comparison := Comparison{Recent: []sample.Entry{
		{Request: sample.Request{TLS: true, Method: "GET", Host: "shop.example", Path: "/"}, Weight: 69},
		{Request: sample.Request{Method: "GET", Host: "eu.shop.example", Path: "/api/cart"}, Weight: 30},
		{Request: sample.Request{Method: "POST", Host: "eu.shop.example", Path: "/x/../api/pay"}, Weight: 1},
	}}
	for _, c := range []struct{ before, after, want string }{
		{before, before + "labels: {team: web}", ""},
		{before + "fault: {kind: crash, when: load}", before + "fault: {kind: crash, when: release}", ""},
		{before, before + site, cart + "get 404"},
		{before + site, before, cart + "go to the origin group default instead of getting 404"},
		{before + site, "", "69% of recent requests, for example GET https://shop.example/, would now get 404, because no tenant would have the host"},
		{before, before + "routes: [{https_redirect: true}]", cart + "be redirected with 308, this one to https://eu.shop.example/api/cart"},
		{before, before + "origin_groups: {api: {origins: [http://api]}}\n" + site + "- {paths: [/api/*], origin_group: api, origin_path: /v2/}",
			cart + "go to the origin group api instead of default\n" + cart + "reach the origin with another path, this one as /v2/cart instead of /api/cart"},
		{before, hosts + "origins: [{url: http://app, enabled: false}, https://next]", all + "go to https://next:443 instead of http://app:80"},
		{before, hosts + "origins: [{url: http://app, region: eu}]",
			all + "go to the origins of the group default with another priority, weight, region, Host header or protocol"},
		{before, hosts + "origins: [{url: http://app, host_header: app.example}]",
			all + "go to the origins of the group default with another priority, weight, region, Host header or protocol"},
		{before, "hosts: [shop.example]\norigins: [http://app]",
			"31% of recent requests, for example GET http://eu.shop.example/api/cart, would now get 404, because no tenant would have the host"},
	} {
		var sentences []string
		for _, f := range contrastOf(t, c.before, c.after, comparison).Findings {
			sentences = append(sentences, f.Sentence)
		}
		if got := strings.Join(sentences, "\n"); got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.after, got, c.want)
		}
	}
}

func TestAClientsPathCannotSteerATerminal(t *testing.T) {
	recent := []sample.Entry{{Request: sample.Request{Method: "GET", Host: "shop.example", Path: "/\x1b[2J\u009b"}, Weight: 1}}
	const before = "hosts: [shop.example]\norigins: [http://app]\n"
	f := contrastOf(t, before, before+"routes: [{https_redirect: true}]", Comparison{Recent: recent}).Findings[0]
	if all := fmt.Sprint(f); strings.ContainsAny(all, "\x1b\u009b") || f.Example.Path != "/%1B[2J%C2%9B" {
		t.Errorf("got %q", all)
	}
}

func lines(diff []Difference) (all []string) {
	for _, d := range diff {
		all = append(all, fmt.Sprintf("%s: %s > %s", d.Path, d.From, d.To))
	}
	return all
}

func TestTheDiffNamesEachField(t *testing.T) {
	const before = "hosts: [a.example, b.example, c.example]\norigins: [{url: http://app, weight: 1}]\n"
	for after, want := range map[string][]string{
		"hosts: [b.example, c.example]\norigins: [{url: http://app, weight: 2}, http://next]": {
			`hosts[0]: "a.example" > `, "origins[0].weight: 1 > 2", `origins[1]:  > "http://next"`,
		},
		before + "labels: {team: web}": {`labels:  > {"team":"web"}`},
		"":                             {`hosts: ["a.example","b.example","c.example"] > `, `origins: [{"url":"http://app","weight":1}] > `},
	} {
		if got := lines(contrastOf(t, before, after, Comparison{}).Diff); !slices.Equal(got, want) {
			t.Errorf("%s\n got: %q\nwant: %q", after, got, want)
		}
	}
}

func TestTheDiffShowsNoSecret(t *testing.T) {
	one, other := string(withCertificate(t, time.Now())), string(withCertificate(t, time.Now()))
	for _, pair := range [][2]string{{one, other}, {"", one}, {one, ""}} {
		if got := strings.Join(lines(contrastOf(t, pair[0], pair[1], Comparison{}).Diff), "\n"); strings.Contains(got, "PRIVATE") || !strings.Contains(got, "(masked)") {
			t.Errorf("got %s", got)
		}
	}
	diff := contrastOf(t, one, other, Comparison{}).Diff
	if len(diff) != 2 || diff[0].SecretChanged || diff[1].Path != "tls.key" || !diff[1].SecretChanged {
		t.Errorf("got %q", lines(diff))
	}
}
