package share

import (
	"path/filepath"
	"testing"
	"time"

	"lintel/cache/store/disk"
)

func TestGovernor(t *testing.T) {
	const ms, assured = time.Millisecond, 25 * time.Millisecond
	late := reading{delay: 5 * ms, rate: time.Second, company: true}
	for name, c := range map[string]struct {
		readings  []reading // each for three seconds and more
		allowance time.Duration
		level     Level
	}{
		"busy but prompt":  {[]reading{{rate: time.Second, company: true}}, 0, Calm},
		"late and alone":   {[]reading{{delay: 5 * ms, rate: time.Second}}, 0, Strained},
		"swamped, alone":   {[]reading{{delay: 80 * ms, rate: time.Second}}, 0, Overloaded},
		"late in company":  {[]reading{late}, assured, Strained},
		"the company left": {[]reading{late, {delay: 5 * ms, rate: time.Second}}, 0, Strained},
		"the delay ended":  {[]reading{late, {rate: time.Second, company: true}}, 0, Calm},
		"short of room":    {[]reading{{queued: true}}, 0, Strained},
	} {
		g := governor{assured: assured, ample: 2 * time.Second}
		var level Level
		for _, r := range c.readings {
			for range 500 {
				level = g.note(r)
			}
		}
		if g.allowance != c.allowance || level != c.level {
			t.Errorf("%s: allowance %v at level %d, want %v at %d", name, g.allowance, level, c.allowance, c.level)
		}
	}
}

func TestTheAllowanceSettlesJustUnderCapacity(t *testing.T) {
	for _, capacity := range []time.Duration{60 * time.Millisecond, 300 * time.Millisecond, time.Second} {
		g := governor{assured: 25 * time.Millisecond, ample: 2 * time.Second}
		for probe := range 1000 {
			r := reading{rate: g.allowance, company: true}
			if g.allowance == 0 || g.allowance > capacity {
				r.rate, r.delay = capacity, 10*time.Millisecond
			}
			if g.note(r); probe > 50 && (g.allowance < capacity*2/3 || g.allowance > capacity*21/20) {
				t.Fatalf("an allowance of %v for a capacity of %v", g.allowance, capacity)
			}
		}
	}
}

func TestWorkersSeeEachOthersTenants(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "board"), time.Unix(1e9, 0)
	var boards [2]*board
	for i := range boards {
		var err error
		if boards[i], err = disk.MapWords[board](path); err != nil {
			t.Fatal(err)
		}
	}
	boards[0].post(heavy, now)
	if boards[1].post(heavy, now.Add(time.Second)); boards[0].hasCompany(now.Add(time.Second)) {
		t.Error("a tenant is its own company")
	}
	if boards[1].post(light, now); !boards[0].hasCompany(now.Add(time.Second)) {
		t.Error("the other worker's tenant is not seen")
	}
	if boards[0].post(heavy, now.Add(5*time.Second)); boards[0].hasCompany(now.Add(5 * time.Second)) {
		t.Error("a tenant that has gone quiet is still company")
	}
}

func TestBoundsFitTheDescriptors(t *testing.T) {
	for _, limit := range []int{256, 1024, 20_000, 1 << 20} {
		b := boundsFor(limit, 2, 8)
		if sum := b.Room[Arrivals] + b.Room[Connections] + b.Room[Requests] + b.IdleOrigins; sum > limit*19/20 {
			t.Errorf("%d descriptors are promised of %d", sum, limit)
		}
	}
}
