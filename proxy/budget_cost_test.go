//go:build !race

package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCostIsCloseToTheHeap(t *testing.T) {
	const tenants, plain = 500, "origins: ['http://127.0.0.1:1']"
	var routes []string
	for i := range 20 {
		routes = append(routes, fmt.Sprintf("{paths: [/section-%d/*]}", i))
	}
	for name, fields := range map[string]string{
		"plain":       plain,
		"minted":      plain,
		"profile":     "profile: saas",
		"certificate": plain + ", tls: " + keyPair(t, "*.test"),
		"origins":     "origins: ['https://127.0.0.1:1', 'https://127.0.0.1:2', 'https://127.0.0.1:3', 'https://127.0.0.1:4']",
		"routes":      plain + ", routes: [" + strings.Join(routes, ", ") + "]",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.authorize()
			r.deploy("profiles/saas", "{"+plain+"}")
			r.deployMany(tenants, "{hosts: [t%d.test], "+fields+"}")
			s, before := r.workers[0], liveHeap()
			for i := range tenants {
				ref, _ := s.config.Cache.Find(numbered(i))
				a := must(s.assembleLive(ref.Location))
				if name == "minted" {
					must(s.certificateFor(&a, numbered(i)+".test"))
				}
				a.release()
			}
			heap, estimate := (liveHeap()-before)/tenants, s.revisions.budget.spent()/tenants
			if t.Logf("a tenant takes %d bytes, and is charged %d", heap, estimate); estimate < heap*2/3 || estimate > heap*3/2 {
				t.Fail()
			}
		})
	}
}

func TestAUserOfSharedThingsAllocatesNothing(t *testing.T) {
	r, o := newRig(t, 1), newScriptedOrigin(t)
	const long = "with-a-name-that-is-too-long-for-a-small-buffer"
	r.deploy("certificates/"+long, keyPair(t, "shop.test"))
	r.deploy("profiles/"+long, fmt.Sprintf("{origins: [%q], tls: {certificate_ref: %s}}", o.url, long))
	r.deploy("shop", "{hosts: [shop.test], profile: "+long+"}")
	client, question, answer, in := r.dial(0), []byte(browser("GET")), []byte(plainOK), make([]byte, 4<<10)
	must(client.Write(question))
	origin := o.accept()
	reply := func() {
		must(origin.Read(in))
		must(origin.Write(answer))
		must(client.Read(in))
	}
	reply()
	equal(t, "allocations", testing.AllocsPerRun(500, func() { must(client.Write(question)); reply() }), 0)
}

// BenchmarkFirstRequest takes a new connection through one request. Cold less warm is what loading costs.
func BenchmarkFirstRequest(b *testing.B) {
	for _, way := range []string{"http warm", "http cold", "https warm", "https cold"} {
		b.Run(way, func(b *testing.B) {
			r := newRig(b, 1)
			config := r.authorize()
			r.deploy("profiles/saas", fmt.Sprintf("{origins: [%q]}", namedOrigin(b, "ok")))
			r.deploy("shop", "{hosts: [shop.test], profile: saas}")
			for b.Loop() {
				if strings.HasSuffix(way, "cold") {
					r.workers[0].revisions.clear()
				}
				var client io.ReadWriteCloser
				if strings.HasPrefix(way, "https") {
					client = tls.Client(r.dialHTTPS(), config)
				} else {
					client = r.dial(0)
				}
				must(io.WriteString(client, request("GET", "/", "Connection: close")))
				must(io.ReadAll(client))
				client.Close()
			}
		})
	}
}
