package proxy

import (
	"fmt"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// deployMany makes the tenants t0, t1 and so on live. Their document has %d for the number.
func (r *rig) deployMany(count int, document string) {
	flats, swaps := make([][]byte, count), make([]store.Swap, count)
	for i := range flats {
		swaps[i].Name = numbered(i)
		flats[i] = translate.Tenant(must(tenant.ParseAs(swaps[i].Name, fmt.Appendf(nil, document, i))), 1)
	}
	for i, l := range must(r.store.Stage(flats)) {
		swaps[i].Location = l
	}
	check(r.t, r.store.Commit(swaps, nil))
}

func numbered(i int) string { return fmt.Sprint("t", i) }

const (
	crowd     = 1500
	crowdRoom = 100 // about how many of it fit
)

// crowded is a worker with many more tenants than its budget has room for.
func crowded(t *testing.T) (r *rig, s *Server, url string) {
	r, url = newRig(t, 1), namedOrigin(t, "ok")
	r.deployMany(crowd, "{hosts: [t%d.test], origins: ['"+url+"']}")
	s = r.workers[0]
	s.revisions.edit(func(*leavers) { s.revisions.budget.limit = crowdRoom * 2400 })
	return r, s, url
}

func (r *rig) scan(from, to int) {
	r.t.Helper()
	client := r.dial(0)
	defer client.Close()
	for i := from; i < to; i++ {
		equal(r.t, "the answer", client.ask(get(numbered(i))).body, "ok")
	}
}

func TestAScanNeitherGrowsAWorkerNorFlushesItsBusyTenants(t *testing.T) {
	r, s, _ := crowded(t)
	const busy = crowdRoom / 2
	r.scan(0, busy)
	r.scan(0, busy)
	first := r.slot("t0")
	r.scan(busy, crowd)
	if loaded := len(s.Loaded()); loaded > crowdRoom*3/2 {
		t.Errorf("%d tenants are loaded", loaded)
	}
	for i := range busy {
		equal(t, numbered(i)+" is loaded", s.HasLoaded(numbered(i)), true)
	}
	equal(t, "the slot of a busy tenant", r.slot("t0"), first)
	r.wantTally(crowd+busy, 0)
}

func TestTenantsThatBecomeBusyDisplaceThoseThatWere(t *testing.T) {
	r, s, _ := crowded(t)
	for i := range 4 * crowdRoom {
		r.scan(i, i+1)
		r.scan(i, i+1)
	}
	equal(t, "the first is loaded", s.HasLoaded("t0"), false)
	equal(t, "a late one is loaded", s.HasLoaded(numbered(4*crowdRoom-20)), true)
}

func TestWhatIsHeldOrInUseIsNeverUnloaded(t *testing.T) {
	r, s, url := crowded(t)
	trial := r.stage("trial", url)
	check(t, s.Load(trial))
	r.commit("trial", trial)
	s.Hold(map[store.Location]bool{trial: true})
	s.Sweep()
	o, slow := newScriptedOrigin(t), r.dial(0)
	r.put("shop", o.url)
	slow.send(get("shop"))
	origin := o.accept()

	r.scan(0, 3*crowdRoom)
	eventually(t, "the scan is over", func() bool { return s.Connections() == 1 })
	for range idleLimit/tidyInterval + 1 {
		s.revisions.tidy(time.Now())
	}
	r.wantLoaded(0, "shop trial")

	origin.send(plainOK)
	slow.reply()
	slow.Close()
	r.settled(0)
	s.Hold(nil)
	s.revisions.tidy(time.Now())
	r.wantLoaded(0, "")
	equal(t, "what is spent", s.revisions.budget.spent(), 0)
}

func TestWarmStopsAtTheBudgetAndOutlastsAScan(t *testing.T) {
	r, s, _ := crowded(t)
	equal(t, "room after an unknown tenant", s.Warm("unknown"), true)
	warmed := 0
	for warmed < crowd && s.Warm(numbered(warmed)) {
		warmed++
	}
	if warmed < crowdRoom/2 || warmed > crowdRoom*3/2 {
		t.Fatalf("%d were warmed", warmed)
	}
	equal(t, "loaded", len(s.Loaded()), warmed)
	equal(t, "tallies", len(s.DrainTallies()), 0)
	r.scan(warmed, 4*crowdRoom)
	equal(t, "a warmed tenant is loaded", s.HasLoaded(numbered(warmed/2)), true)
}
