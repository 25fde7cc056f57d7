package origin

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

func translated(name, fence, format string, args ...any) []byte {
	doc := must(tenant.ParseAs(name, fmt.Appendf(nil, format, args...)))
	return translate.Under(translate.Terms{Fence: strings.Fields(fence)}, doc, 1)
}

func groupOf(p *Pool, flat []byte) *Group { return must(p.Group(fb.GetRootAsTenant(flat, 0), 0)) }

const prohibited = "502 destination_ip_prohibited"

func TestAFenceHoldsAfterDNS(t *testing.T) {
	tw, z := newTwins(t, says("a"), says("b")), &zone{}
	z.list.Store("127.0.0.1 " + tw.other)
	p := newWorker(t, Config{Resolver: z, Health: newTable(t)})
	within := func(fence string) *Group {
		return groupOf(p, translated("shop", fence, "{hosts: [shop.test], origins: ['http://origin.test:%d']}", tw.port))
	}
	open := within("")
	equal(t, "the status without a fence, which leaves a connection in the pool", get(open) != prohibited, true)
	for _, fence := range []string{"public", "origin.test", "127.0.0.1:1"} {
		equal(t, "within "+fence, answers(within(fence), 10), "map["+prohibited+":10]")
	}
	equal(t, "the health that the unfenced revision sees", open.Status()[0].Healthy, true)
	equal(t, "with only the second address allowed", answers(within(tw.other), 3), "map[b:3]")
}

func TestProbesAndTriesKeepToTheFence(t *testing.T) {
	var requests atomic.Int32
	url := serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	p := newWorker(t, Config{Health: newTable(t)})
	flat := translated("shop", "public", "{hosts: [shop.test], origin_groups: {default: {probe: {interval: 100ms}, origins: ['%s']}}}", url)
	g := groupOf(p, flat)
	equal(t, "a request", get(g), prohibited)
	eventually(t, "probes fail", func() bool { return strings.HasPrefix(g.Status()[0].Reason, "probes fail: no origin of this tenant") })
	equal(t, "requests that arrived", requests.Load(), 0)
	err := new(Survey).Reach(t.Context(), must(p.Destinations(fb.GetRootAsTenant(flat, 0)))[0])
	equal(t, "a try", fmt.Sprint(err), url+": no origin of this tenant may be at its address")
}

func TestAProfilesOriginsAreNotFenced(t *testing.T) {
	url, p := serve(t, says("a")), newWorker(t, Config{})
	profile := translated("profiles/saas", "", "{origins: ['%s']}", url)
	linked := func(format string, args ...any) *Group {
		return groupOf(p, must(translate.Link(translated("shop", "public", format, args...), profile, nil)))
	}
	equal(t, "the profile's", get(linked("{hosts: [shop.test], profile: saas}")), "a")
	equal(t, "its own", get(linked("{hosts: [shop.test], profile: saas, origins: ['%s']}", url)), prohibited)
}
