package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/cache/store"
)

// slot returns the first worker's slot for the tenant's live revision.
func (r *rig) slot(name string) *slot {
	_, location, _ := r.store.Live(name)
	table := &r.workers[0].revisions
	table.mu.RLock()
	defer table.mu.RUnlock()
	return table.slots[location]
}

func (r *rig) wantLoaded(worker int, names string) {
	r.t.Helper()
	equal(r.t, "loaded tenants", strings.Join(r.workers[worker].Loaded(), " "), names)
}

func TestRequestFinishesOnItsRevision(t *testing.T) {
	r, slow, origin := scripted(t, get("shop"))
	origin.head()
	old := r.slot("shop")
	r.put("shop", namedOrigin(t, "new"))
	r.workers[0].Sweep()
	r.wantLoaded(0, "")
	equal(t, "holders of the old revision", old.holders.Load(), 1)

	origin.send("HTTP/1.1 500 Oops\r\nContent-Length: 3\r\n\r\nold")
	equal(t, "the request in flight", slow.reply().body, "old")
	equal(t, "the next request", slow.ask(get("shop")).body, "new")
	equal(t, "holders of the old revision", old.holders.Load(), 0)
	r.wantLoaded(0, "shop")

	slow.Close()
	eventually(t, "the connection closes", func() bool { return r.workers[0].Connections() == 0 })
	var tallies []string
	for _, tally := range r.workers[0].DrainTallies() {
		tallies = append(tallies, fmt.Sprint(tally.Tenant, " ", tally.Revision, tally.Requests, tally.Errors))
	}
	equal(t, "tallies", strings.Join(tallies, ", "), "shop 1 1 1, shop 2 1 0")
	equal(t, "tallies after a drain", len(r.workers[0].DrainTallies()), 0)
}

func TestStagedRevisions(t *testing.T) {
	r := newRig(t, 1)
	s, dead := r.workers[0], deadOrigin(t)
	wanted := r.stage("wanted", dead)
	check(t, s.Load(wanted))
	check(t, s.Load(r.stage("abandoned", dead)))
	equal(t, "tallies of rehearsals", len(s.DrainTallies()), 0)

	s.Sweep()
	r.wantLoaded(0, "abandoned wanted")
	r.commit("wanted", wanted)
	s.revisions.sweep(time.Now().Add(stagedGrace), everySlot)
	r.wantLoaded(0, "wanted")

	check(t, s.Load(wanted))
	r.commit("wanted", 0)
	s.Sweep()
	r.wantLoaded(0, "")

	if s.Load(wanted+1) == nil {
		t.Error("Load took a location where there is no revision")
	}
	equal(t, "slots", len(s.revisions.slots), 0)
}

func TestOriginConnectionsOutliveRevisions(t *testing.T) {
	url := httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	r := shop(t, url)
	r.put("other", url)
	client := r.dial(0)
	first := client.ask(get("shop")).body
	r.put("shop", url)
	r.workers[0].Sweep()
	equal(t, "connection after a change", client.ask(get("shop")).body, first)
	equal(t, "shared with another tenant", client.ask(get("other")).body == first, false)
	r.workers[0].origins.Tidy(time.Now().Add(time.Hour))
	equal(t, "kept for an hour", client.ask(get("shop")).body == first, false)
}

func TestSwapsUnderTrafficLoseNothing(t *testing.T) {
	url := namedOrigin(t, "shop")
	r := shop(t, url)
	const clients, each = 4, 300
	var running sync.WaitGroup
	for range clients {
		client := r.dial(0)
		running.Go(func() {
			defer client.Close()
			for range each {
				client.ask(get("shop"))
			}
		})
	}
	for range 20 {
		next := r.stage("shop", url)
		check(t, r.workers[0].Load(next))
		r.commit("shop", next)
		r.workers[0].Sweep()
	}
	running.Wait()
	r.wantTally(clients*each, 0)
	equal(t, "slots", len(r.workers[0].revisions.slots), 1)
	equal(t, "holders", r.slot("shop").holders.Load(), 1)
}

func TestRehearse(t *testing.T) {
	flat := flatTenant("shop", 1, deadOrigin(t))
	check(t, NewStage().Rehearse(flat))
	for _, size := range []int{0, 3, len(flat) / 2} {
		if NewStage().Rehearse(slices.Clip(flat[:size])) == nil {
			t.Errorf("the first %d bytes of a tenant passed", size)
		}
	}
}

func TestRelay(t *testing.T) {
	r := newRig(t, 3)
	r.put("shop", httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"X-Request-Id", "X-Forwarded-For", "Via", relayField} {
			fmt.Fprint(w, r.Header[name])
		}
	}))
	owners := r.shards.Of(store.KeyOf("shop"))
	outsider := 3 - owners[0] - owners[1]

	client := r.dial(outsider)
	client.ask(get("unknown"))
	check(t, r.relays[owners[0]].Close())
	for range 2 {
		got := client.ask("GET / HTTP/1.0\r\nHost: shop.test\r\nConnection: keep-alive\r\nLintel-Relay: mine https 1.1 192.0.2.1\r\n\r\n")
		id := got.header.Get("X-Request-Id")
		equal(t, "the id's maker", strings.Split(id, "-")[1], fmt.Sprint(outsider))
		equal(t, "what the origin saw", got.body, "["+id+"][127.0.0.1][1.0 lintel][]")
	}
	r.wantLoaded(outsider, "")
	r.wantLoaded(owners[1], "shop")

	check(t, r.workers[owners[1]].Shutdown(t.Context()))
	wantFailure(t, client.ask(get("shop")), 502, "proxy_internal_error")
	client.Close()
	for worker, want := range map[int]uint64{outsider: 0, owners[1]: 2} {
		requests, _ := r.settled(worker)
		equal(t, "requests counted", requests, want)
	}

	handed := r.dial(outsider)
	for range 2 {
		equal(t, "the tenant that a connection was handed over for", handed.ask(get("shop")).status, 200)
	}
	r.wantLoaded(outsider, "shop")
}
