//go:build !race

package proxy

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"
)

func hitRepeater(t testing.TB, fields ...string) func() {
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, _ *http.Request, _ int64) {
		addFields(w.Header(), append(fields, forAnHour, `ETag: "1"`))
		must(w.Write([]byte(strings.Repeat("a", 1023) + "$")))
	})
	client, out, in := s.dial(0), []byte(browser("GET")), make([]byte, 4<<10)
	check(t, client.SetDeadline(time.Time{}))
	once := func() {
		must(client.Write(out))
		for n := 0; !bytes.HasSuffix(in[:n], []byte("$")); {
			n = must(client.Read(in))
		}
	}
	for range 5 {
		once()
	}
	equal(t, "fetches", s.fetches.Load(), 1)
	return once
}

func TestCacheHitAllocatesNothing(t *testing.T) {
	equal(t, "allocations", testing.AllocsPerRun(500, hitRepeater(t)), 0)
	equal(t, "allocations for a variant", testing.AllocsPerRun(500, hitRepeater(t, "Vary: Accept-Encoding, Accept-Language")), 0)
}

func BenchmarkCacheHit(b *testing.B) {
	once := hitRepeater(b)
	b.ReportAllocs()
	for b.Loop() {
		once()
	}
}
