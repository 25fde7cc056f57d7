package sample

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func get(k *Keeper, now time.Time, tenant, target string) {
	k.Note(now, tenant, false, []byte("GET"), []byte("shop.example"), []byte(target))
}

func recent(k *Keeper, now time.Time, tenant string) []Entry {
	return k.Recent(now, []string{tenant})[tenant]
}

func shareUnder(entries []Entry, prefix string) (share float64) {
	for _, e := range entries {
		if strings.HasPrefix(e.Path, prefix) {
			share += e.Weight
		}
	}
	return share / Total(entries)
}

func TestNoQueryIsKept(t *testing.T) {
	var k Keeper
	get(&k, noon(), "shop", "/cart?token=secret")
	get(&k, noon(), "shop", "/cart#secret")
	k.Note(noon(), "shop", true, []byte("POST"), []byte("a.example"), []byte("/"+strings.Repeat("x", 2*maxPath)))
	want := []Entry{
		{Request{Method: "GET", Host: "shop.example", Path: "/cart"}, 2},
		{Request{TLS: true, Method: "POST", Host: "a.example", Path: "/" + strings.Repeat("x", maxPath-1)}, 1},
	}
	if got := recent(&k, noon(), "shop"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestEarlyAndLateRequestsAreAsLikelyToBeKept(t *testing.T) {
	const rounds, requests = 40, 5000
	var mean float64
	for range rounds {
		var k Keeper
		for i := range requests {
			get(&k, noon(), "shop", fmt.Sprintf("/%t/%d", i < requests*3/10, i))
		}
		entries := recent(&k, noon(), "shop")
		if len(entries) != maxPerTenant || math.Round(Total(entries)) != requests {
			t.Fatalf("%d entries stand for %v", len(entries), Total(entries))
		}
		mean += shareUnder(entries, "/true/") / rounds
	}
	if math.Abs(mean-0.3) > 0.03 { // over six standard deviations
		t.Errorf("the first 30%% of the requests make %.3f of the sample", mean)
	}
}

func TestASampleCoversTwoPeriods(t *testing.T) {
	var k Keeper
	get(&k, noon(), "shop", "/")
	get(&k, noon().Add(period), "shop", "/")
	for later, want := range map[time.Duration]float64{period: 2, 2 * period: 1, 3 * period: 0} {
		if got := Total(recent(&k, noon().Add(later), "shop")); got != want {
			t.Errorf("after %v it stands for %v, not %v", later, got, want)
		}
	}
}

func TestAFullKeeperThinsTheBusiestAndKeepsEveryCount(t *testing.T) {
	const busy, each = 300, 400
	var k Keeper
	get(&k, noon(), "quiet", "/")
	var noting sync.WaitGroup
	for i := range 4 {
		noting.Go(func() {
			for n := range busy * each / 4 {
				get(&k, noon(), fmt.Sprint(n%busy), fmt.Sprintf("/%d/%d", i, n))
			}
		})
	}
	noting.Wait()
	kept := 0
	for i := range busy {
		entries := recent(&k, noon(), fmt.Sprint(i))
		if kept += len(entries); len(entries) < maxPerWorker/busy/2 || math.Round(Total(entries)) != each {
			t.Fatalf("tenant %d has %d entries for %v requests", i, len(entries), Total(entries))
		}
	}
	if quiet := recent(&k, noon(), "quiet"); kept > maxPerWorker || len(quiet) != 1 {
		t.Errorf("%d are kept, and of the quiet tenant %v", kept, quiet)
	}

	for i := range 2 * maxPerWorker {
		get(&k, noon(), fmt.Sprint("more", i), "/")
	}
	if w := k.current; w.kept != maxPerWorker || len(w.tenants) != maxPerWorker {
		t.Errorf("%d requests of %d tenants are kept", w.kept, len(w.tenants))
	}
}

func TestAFullSampleAllocatesNothing(t *testing.T) {
	var k Keeper
	now, method, host, target := noon(), []byte("GET"), []byte("shop.example"), []byte("/cart")
	note := func() {
		for range 1000 {
			k.Note(now, "shop", false, method, host, target)
		}
	}
	if got := testing.AllocsPerRun(10, note); got != 0 {
		t.Errorf("%v allocations in 1000 requests", got)
	}
}

func TestMergingWeighsByTrafficAndStaysBounded(t *testing.T) {
	busy, quiet := Set{}, Set{}
	for i := range maxTenantEntries {
		busy["shop"] = append(busy["shop"], Entry{Request{Path: fmt.Sprint("/busy/", i)}, 9})
		quiet["shop"] = append(quiet["shop"], Entry{Request{Path: fmt.Sprint("/quiet/", i)}, 1})
	}
	merged := Merge(busy, quiet)["shop"]
	if len(merged) > maxTenantEntries || math.Round(Total(merged)) != 10*maxTenantEntries || math.Abs(shareUnder(merged, "/quiet/")-0.1) > 0.001 {
		t.Errorf("%d entries stand for %v, %v of it quiet", len(merged), Total(merged), shareUnder(merged, "/quiet/"))
	}
}

func BenchmarkNote(b *testing.B) {
	var k Keeper
	now, method, host, target := noon(), []byte("GET"), []byte("shop.example"), []byte("/cart?id=1")
	b.ReportAllocs()
	for b.Loop() {
		k.Note(now, "shop", false, method, host, target)
	}
}
