package warm

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	population = 20_000
	listSize   = 500
	perSecond  = 30 // requests
	traceTime  = 3 * 3600
	// A list is drawn up every restartEvery seconds, and judged by the judgedFor seconds that follow.
	restartEvery = 420
	judgedFor    = 60
)

// trace returns the tenants asked for in each second. Popularity follows Zipf's law.
func trace(scans, drift bool) (visitors, crawled [][]string) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.05, 1, population-1)
	byRank := random.Perm(population)
	visitors, crawled = make([][]string, traceTime), make([][]string, traceTime)
	for second := range traceTime {
		if drift && second%5 == 0 { // one of the top thousand changes places with any other
			a, b := random.IntN(1000), random.IntN(population)
			byRank[a], byRank[b] = byRank[b], byRank[a]
		}
		for range perSecond {
			visitors[second] = append(visitors[second], strconv.Itoa(byRank[zipf.Uint64()]))
		}
		if into := second % 1000; scans && into < 200 { // a crawler visits every tenant once
			for i := range population / 200 {
				crawled[second] = append(crawled[second], strconv.Itoa(into*population/200+i))
			}
		}
	}
	return visitors, crawled
}

// hitRates returns the share of visitors' requests, just after a restart, whose tenant each policy had listed.
func hitRates(visitors, crawled [][]string) (learned, mostRecent float64) {
	l, lastUse, uses := New(listSize), map[string]int{}, 0
	requests := 0.0
	for second := range traceTime - judgedFor {
		now := time.Duration(second) * time.Second
		if second >= 3600 && second%restartEvery == 0 {
			hottest := l.Hottest(now)
			latest := slices.SortedFunc(maps.Keys(lastUse), func(a, b string) int { return cmp.Compare(lastUse[b], lastUse[a]) })[:listSize]
			for _, tenant := range slices.Concat(visitors[second : second+judgedFor]...) {
				requests++
				if slices.Contains(hottest, tenant) {
					learned++
				}
				if slices.Contains(latest, tenant) {
					mostRecent++
				}
			}
		}
		for _, tenant := range slices.Concat(crawled[second], visitors[second]) {
			uses++
			lastUse[tenant] = uses
			l.Saw(tenant, now)
		}
	}
	return 100 * learned / requests, 100 * mostRecent / requests
}

func TestHitRateBeatsMostRecentlyUsed(t *testing.T) {
	for name, c := range map[string]struct{ scans, drift bool }{"steady": {}, "scans": {scans: true}, "drift": {drift: true}, "both": {true, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			learned, mostRecent := hitRates(trace(c.scans, c.drift))
			t.Logf("the warm list hits %.1f%%, and most-recently-used %.1f%%", learned, mostRecent)
			if learned < mostRecent+2 {
				t.Error("that is not two points better")
			}
		})
	}
}
