package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/sample"
)

func flatWithRules(origin, rules string) []byte {
	document := `{hosts: [shop.test], routes: [{rule_sets: [s]}], rule_sets: {s: [` + rules + `]}`
	if origin != "" {
		document += `, origins: ["` + origin + `"]`
	}
	return translate.Tenant(must(tenant.ParseAs("shop", []byte(document+"}"))), 1)
}

func (r *rig) putRules(origin, rules string) {
	r.commit("shop", must(r.store.Stage([][]byte{flatWithRules(origin, rules)}))[0])
}

func TestAPeekedBodyIsHandedOnWhole(t *testing.T) {
	r := newRig(t, 1)
	r.putRules(httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%x %v %s%s", sha256.Sum256(body), err, r.Header.Get("Expect"), r.Trailer.Get("Sum"))
	}), `{when: [{field: body, op: contains, values: [forbidden]}], then: [{respond: {status: 403}}]}`)
	sum := func(body string) string { return fmt.Sprintf("%x <nil> ", sha256.Sum256([]byte(body))) }

	client := r.dial(0)
	for _, size := range []int{1, peekSize - 1, peekSize, peekSize + 1, 1 << 20} {
		body := strings.Repeat("0123456789", size/10+1)[:size]
		equal(t, "with a length", client.ask(request("POST", "/", fmt.Sprint("Content-Length: ", size))+body).body, sum(body))

		client.send(request("POST", "/", "Transfer-Encoding: chunked", "Trailer: Sum", "Expect: 100-continue"))
		equal(t, "the interim reply", strings.HasPrefix(client.head(), "HTTP/1.1 100 "), true)
		equal(t, "in chunks", client.ask(fmt.Sprintf("1\r\n-\r\n%x\r\n%s\r\n0\r\nSum: 7\r\n\r\n", size, body)).body, sum("-"+body)+"7")
	}

	client.send(request("POST", "/", "Transfer-Encoding: chunked", "Expect: 100-continue") + "4\r\nforb\r\n")
	client.head() // so the first piece has been read alone
	equal(t, "a word in two pieces", client.ask("5\r\nidden\r\n0\r\n\r\n").status, 403)
	late := strings.Repeat("-", peekSize) + "forbidden"
	equal(t, "a word past the start", client.ask(request("POST", "/", fmt.Sprint("Content-Length: ", len(late)))+late).body, sum(late))
	equal(t, "a broken body", client.ask(request("POST", "/", "Transfer-Encoding: chunked")+"1\r\nabc\r\n").status, 400)
}

func TestRulesSeeTheClientThroughARelay(t *testing.T) {
	r := newRig(t, 3)
	r.putRules("", `{then: [{respond: {body: "{client_ip} {socket_ip} {http_version} [{tls_version}] {header.Lintel-Relay}"}}]}`)
	owners := r.shards.Of(store.KeyOf("shop"))
	client := r.dial(3 - owners[0] - owners[1])
	client.ask(get("unknown"))
	equal(t, "the answer", client.ask("GET / HTTP/1.0\r\nHost: shop.test\r\n\r\n").body, "127.0.0.1 127.0.0.1 1.0 [] ")

	first, second := r.workers[0].newPassage(&caller{tlsVersion: tls.VersionTLS12}), r.workers[1].newPassage(&caller{relayed: true})
	first.ID, first.Peer, first.Request.Version = []byte("id"), netip.IPv6Loopback(), "1.1"
	r.workers[0].relay(first, store.KeyOf("shop"))
	second.Request.Header = first.Request.Header
	equal(t, "accepted", acceptRelayed(second), true)
	equal(t, "the TLS version", second.from.tlsVersion, tls.VersionTLS12)
}

func TestARulesAnswerIsNoError(t *testing.T) {
	r := newRig(t, 1)
	r.putRules("", `{when: [{field: method, op: equals, values: [OPTIONS]}], then: [{respond: {status: 204}}]}, {then: [{respond: {status: 503, body: later}}]}`)
	client := r.dial(0)
	client.send(request("OPTIONS", "/"))
	equal(t, "a 204 has a length", strings.Contains(client.head(), "Content-Length"), false)
	equal(t, "the body", client.ask(request("POST", "/", "Content-Length: 1")+"a").body, "later")
	client.Close()
	r.wantTally(2, 0)
}

func TestRulesInRehearsalsAndPlans(t *testing.T) {
	flat := flatWithRules("http://origin.test", `
		{when: [{field: path, op: equals, values: [/]}, {field: body, op: exists, negate: true}], then: [{redirect: {host: "{header.Site}"}}]},
		{when: [{field: path, op: equals, values: [/old]}], then: [{redirect: {status: 301, path: /new}}]},
		{when: [{field: path, op: equals, values: [/gone]}], then: [{respond: {status: 410}}]},
		{then: [{rewrite: {path: "/v2{path}"}}]}`)
	check(t, NewStage().Rehearse(flat))

	var requests []sample.Entry
	for _, path := range []string{"/old", "/gone", "/a"} {
		requests = append(requests, sample.Entry{Request: sample.Request{Method: "GET", Host: "shop.test", Path: path}})
	}
	got := ""
	for _, fate := range must(NewStage().Replay(flat, requests)) {
		got += fmt.Sprintf("%d%s%s ", fate.Status, fate.Location, fate.OriginPath)
	}
	equal(t, "the fates", got, "301/new 410 0/v2/a ")
}
