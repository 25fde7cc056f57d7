package proxy

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/exchange"
	"lintel/proxy/route"
	"lintel/proxy/rules"
	"lintel/proxy/sample"
)

const injection = "/?id=1%27%20OR%20%271%27=%271"

func flatWithWAF(origin, section string) []byte {
	return translate.Tenant(must(tenant.ParseAs("shop", fmt.Appendf(nil, `{hosts: [shop.test], origins: [%q], waf: %s}`, origin, section))), 1)
}

// guardedShop has an origin that answers with the length of the body.
func guardedShop(t *testing.T, section string) *rig {
	r := newRig(t, 1)
	r.workers[0].config.RunDir = t.TempDir()
	origin := httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(must(io.ReadAll(r.Body)))) })
	r.commit("shop", must(r.store.Stage([][]byte{flatWithWAF(origin, section)}))[0])
	return r
}

func (r *rig) tally() (sum Tally) {
	eventually(r.t, "the connections close", func() bool { return r.workers[0].Connections() == 0 })
	for _, tally := range r.workers[0].DrainTallies() {
		sum.Add(tally)
	}
	return sum
}

const everyAction = `managed: true, block_page: {status: 503, content_type: text/html, body: "{request_id} {header.Name}"}, rules: [
	{name: seen, action: log},
	{name: ours, when: [{field: header, name: Pass, op: exists}], action: allow},
	{name: admin, when: [{field: path, op: prefix, values: [/admin]}], action: block},
	{name: old, when: [{field: path, op: regex, values: ['^/old/(.*)']}], action: redirect, redirect: {path: "/new/{1}"}},
	{name: word, when: [{field: path, op: equals, values: [/say]}, {field: body, op: contains, values: [forbidden]}], action: block},
	{name: login, when: [{field: path, op: equals, values: [/login]}], action: rate_limit, rate_limit: {requests: 1, window: 1h}}]`

func TestEveryActionOfTheWAFInBothModes(t *testing.T) {
	form := func(target, body string) string {
		return request("POST", target, "Content-Type: application/x-www-form-urlencoded", fmt.Sprint("Content-Length: ", len(body))) + body
	}
	for _, mode := range []string{"prevention", "detection"} {
		r := guardedShop(t, "{mode: "+mode+", "+everyAction+"}")
		client := r.dial(0)
		for _, c := range []struct {
			request string
			status  int
		}{
			{request("GET", "/"), 200}, {request("GET", injection), 503}, {request("GET", injection, "Pass: 1"), 200},
			{request("GET", "/x/../%61dmin"), 503}, {request("GET", "/admin", "Pass: 1"), 200}, {request("GET", "/old/a"), 302},
			{request("GET", "/admin", "Connection: Upgrade", "Upgrade: websocket"), 503},
			{form("/say", "a=forbidden"), 503}, {form("/say", "a=<script>alert(1)</script>"), 503}, {form("/say", "a=fine"), 200},
			{request("GET", "/login"), 200}, {request("GET", "/login"), 429},
		} {
			if mode == "detection" {
				c.status = 200
			}
			equal(t, mode+" "+c.request, client.ask(c.request).status, c.status)
		}
		equal(t, "a body that both kinds have read", client.ask(form("/say", "a="+strings.Repeat("b ", 10_000))).body, "20002")
		client.Close()
		sum, want := r.tally(), map[string]string{"prevention": "12 0 5 1", "detection": "13 0 0 0"}[mode]
		equal(t, "requests, errors, misses and limited", fmt.Sprint(sum.Requests, sum.Errors, sum.Misses, sum.Limited), want)
	}
}

func TestWhatTheWAFAnswers(t *testing.T) {
	client := guardedShop(t, "{"+strings.Replace(everyAction, "managed: true", "managed: false", 1)+"}").dial(0)
	got := client.ask(request("GET", "/admin", "Name: <b>"))
	equal(t, "the page", got.body, got.header.Get("X-Request-Id")+" &#x3C;b&#x3E;")
	equal(t, "its header", fmt.Sprint(got.header["Content-Type"], got.header["Cache-Control"]), "[text/html] [no-store]")
	equal(t, "Proxy-Status", strings.Contains(got.header.Get("Proxy-Status"), "error=http_request_denied"), true)
	equal(t, "the location", client.ask(request("GET", "/old/a?b")).header.Get("Location"), "/new/a?b")
	client.ask(request("GET", "/login"))
	equal(t, "Retry-After is near an hour", len(client.ask(request("GET", "/login")).header.Get("Retry-After")), len("3600"))
}

func TestARateLimitThatCannotCountRefuses(t *testing.T) {
	for mode, want := range map[string]int{"prevention": 503, "detection": 200} {
		r := guardedShop(t, `{mode: `+mode+`, rules: [{name: all, action: rate_limit, rate_limit: {requests: 9}}]}`)
		r.workers[0].config.RunDir = ""
		equal(t, mode, r.dial(0).ask(get("shop")).status, want)
	}
}

func TestDetectionPassesWhatIsTooLongForItsRules(t *testing.T) {
	for mode, want := range map[string]int{"prevention": 400, "detection": 200} {
		r := guardedShop(t, `{mode: `+mode+`, rules: [{name: a, action: log, when: [{field: body, op: regex, values: ['x{900}', 'y{900}', 'z{900}']}]}]}`)
		equal(t, mode, r.dial(0).ask(request("POST", "/", fmt.Sprint("Content-Length: ", peekSize))+strings.Repeat("a", peekSize)).status, want)
	}
}

// silentBody fails the test that would wait for it.
type silentBody struct {
	exchange.BytesBody
	t *testing.T
}

func (*silentBody) Ready() bool { return false }

func (b *silentBody) Next() ([]byte, error) {
	b.t.Error("the stream was waited for")
	return nil, io.EOF
}

func TestTheWAFDoesNotWaitForAStream(t *testing.T) {
	s := NewStage().server
	r := must(s.compile(flatWithWAF("http://origin.test", `{managed: true, rules: [{name: a, action: block, when: [{field: body, op: exists}]}]}`)))
	defer r.release()
	p := s.newPassage(&caller{peer: netip.IPv6Loopback()})
	p.Client, p.revision = sampleClient{}, r
	p.Request = exchange.Request{
		Method: []byte("POST"), Target: []byte("/chat.Room/Join"), Authority: []byte("shop.test"), Version: "2", Length: exchange.UnknownLength, Body: &silentBody{t: t},
	}
	p.Request.Header.Add([]byte("Content-Type"), []byte("application/grpc"))
	equal(t, "it goes on", s.guard(p, r.firewall, p.Request.Target), true)

	p.Request.Body = &exchange.BytesBody{Rest: []byte(`{"not": "gRPC"}`)}
	var peeker rules.Peeker = unseenStream{p, true}
	peeker.Peek()
	_, err := p.Request.Body.Next()
	equal(t, "a body that only claims to be one breaks off", err != nil, true)
}

func TestTheWAFInRehearsalsAndPlans(t *testing.T) {
	stage := NewStage()
	check(t, stage.Rehearse(flatWithWAF("http://origin.test", `{rules: [{name: all, action: block}]}`)))
	flat := flatWithWAF("http://origin.test", "{"+everyAction+"}")
	check(t, stage.Rehearse(flat))

	var requests []sample.Entry
	for _, path := range []string{"/admin", "/.git/config", "/old/a", "/login", "/login"} {
		requests = append(requests, sample.Entry{Request: sample.Request{Method: "GET", Host: "shop.test", Path: path}})
	}
	got := ""
	for _, fate := range must(stage.Replay(flat, requests)) {
		got += fmt.Sprintf("%d%s%s ", fate.Status, fate.Location, fate.BlockedBy)
	}
	equal(t, "the fates", got, "503admin 503managed 302/new/a 0 0 ")
}

func TestAnInspectionIsNoPartOfTheWaitThatGatesCompare(t *testing.T) {
	s := NewStage().server
	r := must(s.compile(flatWithWAF("http://origin.test", `{managed: true}`)))
	defer r.release()
	p := s.newPassage(&caller{peer: netip.IPv6Loopback()})
	p.Client, p.revision = sampleClient{}, r
	writeSample(p, http.MethodPost, route.Sample{Host: "shop.test", Target: "/"})
	const delay = 30 * time.Millisecond
	p.Request.Body = &slowBody{Body: p.Request.Body, delay: delay}
	equal(t, "it goes on", s.guard(p, r.firewall, p.Request.Target), true)
	equal(t, "the upload is left out", p.queued >= delay, true)
}

type slowBody struct {
	exchange.Body
	delay time.Duration
}

func (b *slowBody) Next() ([]byte, error) {
	time.Sleep(b.delay)
	return b.Body.Next()
}
