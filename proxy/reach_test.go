package proxy

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestReach(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	urls := strings.NewReplacer("UP", namedOrigin(t, "up"), "DOWN", deadOrigin(t), "DEAD", deadOrigin(t), "UNTRUSTED", untrusted.URL,
		"MUTE", "https://"+listen(t).Addr().String())
	const refused = "default can be reached (DOWN: it refuses connections)"
	const api = ", routes: [{paths: [/*]}, {paths: [/api/*], origin_group: api}]"

	cases := []struct {
		old, next, unreachable string
		wasReachable           bool
	}{
		{"", "origins: [UP]", "", false},
		{"", "origins: [DOWN]", refused, false},
		{"origins: [UP]", "origins: [DOWN]", refused, true},
		{"origins: [DEAD]", "origins: [DOWN]", refused, false},
		{"origins: [DOWN]", "origins: [DOWN], labels: {a: b}", "", false},
		{"origins: [UP]", "origins: [DOWN, MUTE, UP]", "", false},
		{"origins: [UP]", "origins: [DOWN, {url: UP, enabled: false}]", refused, true},
		{"origins: [UP]", "origins: [{url: UP, enabled: false}]", "default can be reached (all are disabled)", true},
		{"origins: [UP]", "origins: [UNTRUSTED]", "default can be reached (UNTRUSTED: its certificate is not trusted)", true},
		{"origins: [UP]", "origins: [MUTE]", "default can be reached (MUTE: it cannot be reached)", true},
		{"origins: [UP]", "origins: [UP], origin_groups: {api: {origins: [DOWN]}}", "", false},
		{"origins: [UP]", "origins: [UP], origin_groups: {api: {origins: [DOWN]}}" + api, "api can be reached (DOWN: it refuses connections)", true},
		{"origins: [UP], origin_groups: {api: {origins: [DEAD]}}" + api, "origins: [DOWN], origin_groups: {api: {origins: [DEAD]}}" + api, refused, true},
	}
	r := newRig(t, 1)
	list := make([]Succession, len(cases))
	for i, c := range cases {
		name := fmt.Sprint("t", i)
		if c.old != "" {
			list[i].Predecessor = r.deploy(name, urls.Replace("{hosts: ["+name+".test], "+c.old+"}"))
		}
		list[i].Live = r.deploy(name, urls.Replace("{hosts: ["+name+".test], "+c.next+"}"))
	}
	for i, got := range r.workers[0].Reach(t.Context(), list) {
		c, want := cases[i], Reach{}
		if c.unreachable != "" {
			want = Reach{"no origin of the group " + urls.Replace(c.unreachable), c.wasReachable}
		}
		equal(t, c.old+" to "+c.next, got, want)
	}
	r.wantLoaded(0, "")
}

func TestReachTriesASharedOriginOnceAndSendsItNothing(t *testing.T) {
	r, o := newRig(t, 1), newScriptedOrigin(t)
	var list []Succession
	for i := range 50 {
		list = append(list, Succession{Live: r.stage(fmt.Sprint("t", i), o.url)})
	}
	for _, got := range r.workers[0].Reach(t.Context(), list) {
		equal(t, "reach", got, Reach{})
	}
	newPeer(t, must(net.Dial("tcp", o.listener.Addr().String()))).send("last")
	o.accept().expectEnd()
	o.accept().expect("last")
}
