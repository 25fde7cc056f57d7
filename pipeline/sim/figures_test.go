//go:build bench

package sim

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"
)

var scale = flag.Float64("scale", 1, "multiplies the number of seeds")

func rates() []float64 { return []float64{5, 20, 100, 1000} }

// each tries a number of seeds from first on, on every core.
func each[T any](first uint64, seeds int, try func(seed uint64) T) []T {
	results, cores := make([]T, max(1, int(float64(seeds)**scale))), runtime.GOMAXPROCS(0)
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is small, and nearly all garbage
	var all sync.WaitGroup
	for core := range cores {
		all.Go(func() {
			for i := core; i < len(results); i += cores {
				results[i] = try(first + uint64(i))
			}
		})
	}
	all.Wait()
	return results
}

func TestFiguresOfStorms(t *testing.T) {
	for _, c := range []struct{ nodes, seeds int }{{0, 600}, {500, 3}} {
		results := each(1, c.seeds, func(seed uint64) error { return weatherStorm(seed, c.nodes) })
		all, broken := len(results), slices.DeleteFunc(results, func(err error) bool { return err == nil })
		fmt.Printf("storms on %s nodes: %d of %d broke a promise\n", map[int]string{0: "1 to 50", 500: "500"}[c.nodes], len(broken), all)
		for _, err := range broken[:min(len(broken), 8)] {
			t.Error(err)
		}
	}
}

func TestFiguresOfHarmlessChanges(t *testing.T) {
	fmt.Printf("harmless changes rolled back, soak included, at 20%% origin errors\n%12s %16s %16s %16s\n", "requests/s", "steady", "bursts", "canary's bursts")
	var failed, all int
	for _, rate := range rates() {
		fmt.Printf("%12v", rate)
		for _, kind := range []noise{steady, bursty, burstyOnANode} {
			results := each(uint64(all), 400, func(seed uint64) string { return tryHarmless(seed, rate, kind) })
			tried, failures := len(results), slices.DeleteFunc(results, func(failure string) bool { return failure == "" })
			fmt.Printf(" %16s", fmt.Sprintf("%d of %d", len(failures), tried))
			failed, all = failed+len(failures), all+tried
			for _, failure := range failures[:min(len(failures), 2)] {
				defer t.Logf("at %v a second: %s", rate, failure)
			}
		}
		fmt.Println()
	}
	fmt.Printf("in all: %d of %d (%.3f%%)\n", failed, all, 100*float64(failed)/float64(all))
	if failed*1000 >= all {
		t.Error("want under 0.1%")
	}
}

func TestFiguresOfFiftyRequests(t *testing.T) {
	fmt.Printf("caught at the canary, when half of its only 50 requests fail\n%12s %16s %16s\n", "earlier/s", "over the bake", "in a moment")
	for _, rate := range rates() {
		fmt.Printf("%12v", rate)
		for _, span := range []time.Duration{10 * time.Second, 10 * time.Millisecond} {
			results := each(uint64(rate)<<20, 500, func(seed uint64) bool { return tryFifty(seed, rate, span) })
			all, caught := len(results), len(slices.DeleteFunc(results, func(caught bool) bool { return !caught }))
			fmt.Printf(" %15.1f%%", 100*float64(caught)/float64(all))
			if caught*100 < all*95 {
				t.Errorf("at %v a second, over %v: want 95%%", rate, span)
			}
		}
		fmt.Println()
	}
}

func TestFiguresOfUndoing(t *testing.T) {
	const missed = time.Hour
	fmt.Printf("seconds from the first bad answer until no node serves it: median / 95th percentile (missed)\n%-34s", "requests/s on each node")
	for _, rate := range rates() {
		fmt.Printf(" %18v", rate)
	}
	for _, c := range []struct {
		flaw   flaw
		inSoak bool
	}{{failsAll, false}, {failsHalf, false}, {losesRoutes, false}, {crawls, false}, {failsAll, true}, {failsHalf, true}} {
		fmt.Printf("\n%-34s", map[bool]string{false: "bake: ", true: "soak: "}[c.inSoak]+string(c.flaw))
		for _, rate := range rates() {
			times := each(1, 200, func(seed uint64) time.Duration {
				if took, undone := tryBad(seed, rate, c.flaw, c.inSoak); undone {
					return took
				}
				return missed
			})
			slices.Sort(times)
			caught, _ := slices.BinarySearch(times, missed)
			fmt.Printf(" %18s", fmt.Sprintf("%.1f / %.1f (%d)", times[len(times)/2].Seconds(), times[len(times)*95/100].Seconds(), len(times)-caught))
			if caught*100 < len(times)*95 {
				t.Errorf("a change that %s, at %v a second: only %d of %d were caught", c.flaw, rate, caught, len(times))
			}
		}
	}
	fmt.Println()
}
