package store

import (
	"flag"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
)

var benchTenants = flag.Int("tenants", 100_000, "how many tenants the benchmarks' cache holds")

func BenchmarkCache(b *testing.B) {
	dir, tenants := b.TempDir(), *benchTenants
	s := mustOpenTuned(b, dir, usualTuning())
	for from := 0; from < tenants; from += 1000 {
		populate(b, s, from, min(from+1000, tenants))
	}
	put(b, s, "wild", 1, "*.wild.example.com")
	b.Logf("%d tenants, a hostmap of %d MiB", tenants, stat(b, indexPath(dir)).Size()>>20)

	for range 2 { // as the master does once an import is over
		check(b, s.Tidy(b.Context(), nothingNeeded))
	}

	r := mustRead(b, dir)
	spread := make([]string, 1<<17)
	for i := range spread {
		spread[i] = hostOf(rand.IntN(tenants))
	}
	b.Run("Lookup/hot", lookups(r, true, hostOf(0)))
	b.Run("Lookup/random", lookups(r, true, spread...))
	b.Run("Lookup/wildcard", lookups(r, true, "www.wild.example.com"))
	b.Run("Lookup/miss", lookups(r, false, "www.unknown.example.com"))
	b.Run("OpenEntry", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			ref, _ := r.Lookup([]byte(spread[i%len(spread)]))
			entry, err := r.Open(ref.Location)
			check(b, err)
			entry.Release()
		}
	})
	b.Run("StageAndCommit", func(b *testing.B) {
		defer reportCPU(b, cpuTime(b))
		for revision := uint64(2); b.Loop(); revision++ {
			put(b, s, nameOf(0), revision, hostOf(0))
		}
	})
	b.Run("Batch/unchanged", func(b *testing.B) {
		defer reportCPU(b, cpuTime(b))
		for b.Loop() {
			offer(b, s, 1)
		}
	})
	b.Run("Batch/changed", func(b *testing.B) {
		defer reportCPU(b, cpuTime(b))
		for revision := uint64(2); b.Loop(); revision++ {
			offer(b, s, revision)
		}
	})
	b.Run("Compact", func(b *testing.B) {
		for b.Loop() {
			compactAll(b, s)
		}
	})
	b.Run("Scrub", func(b *testing.B) {
		for b.Loop() {
			check(b, s.Scrub(b.Context()))
		}
	})
	check(b, s.Close())
	b.Run("Open/clean", opens(dir, false))
	b.Run("Open/rebuild", opens(dir, true))

	s = mustOpen(b, dir)
	for range checkpointInterval / 100 / 300 { // fill most of the tail: a tenant takes under 300 bytes
		from := rand.IntN(tenants - 100)
		populate(b, s, from, from+100)
	}
	b.Logf("a tail of %d KiB", s.tail>>10)
	crash(b, s)
	b.Run("Open/killed in a burst", opens(dir, false))

	s = mustOpen(b, dir)
	check(b, s.shortenTail())
	for n := 0; s.tail < quietTail; n++ {
		put(b, s, nameOf(n), 2, hostOf(n))
	}
	crash(b, s)
	b.Run("Open/killed", opens(dir, false))
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// reportCPU adds a figure that depends less on the disk, and on what else the machine does.
func reportCPU(b *testing.B, since int64) {
	b.ReportMetric(float64(cpuTime(b)-since)/float64(b.N), "cpu-ns/op")
}

// offer gives 1,000 tenants a revision, as the master does.
func offer(b *testing.B, s *Store, revision uint64) {
	var flats [][]byte
	swaps, digest := make([]Swap, 1000), digestOf(revision)
	for i := range swaps {
		swaps[i].Name = nameOf(i + 1)
		var cached bool
		if swaps[i].Location, cached = cachedIn(s, swaps[i].Name, revision, digest); !cached {
			flats = append(flats, flatOf(swaps[i].Name, revision, hostOf(i+1)))
		}
	}
	locations, err := s.Stage(flats)
	check(b, err)
	for i, at := range locations {
		swaps[i].Location = at
	}
	check(b, s.Commit(swaps, nil))
}

func lookups(r *Reader, found bool, names ...string) func(*testing.B) {
	hosts := make([][]byte, len(names))
	for i, name := range names {
		hosts[i] = []byte(name)
	}
	return func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, ok := r.Lookup(hosts[i&(len(hosts)-1)]); ok != found {
				b.Fatal("wrong answer")
			}
		}
	}
}

func opens(dir string, withoutIndex bool) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			if withoutIndex {
				check(b, os.Remove(indexPath(dir)))
			}
			crash(b, mustOpenTuned(b, dir, usualTuning()))
		}
	}
}
