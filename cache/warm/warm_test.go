package warm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func visit(l *List, tenant string, from time.Duration, times int, apart time.Duration) {
	for i := range times {
		l.Saw(tenant, from+time.Duration(i)*apart)
	}
}

func TestSteadyUseOutranksABurstAndCoolsOff(t *testing.T) {
	l := New(2)
	visit(l, "steady", 0, 10, time.Minute)
	visit(l, "burst", 10*time.Minute, 2000, time.Millisecond)
	visit(l, "crawled", 11*time.Minute, 1, 0)
	for now, want := range map[time.Duration][]string{11 * time.Minute: {"steady", "burst"}, 3 * time.Hour: {"steady"}, 5 * time.Hour: nil} {
		if got := l.Hottest(now); !slices.Equal(got, want) {
			t.Errorf("after %s: %v, want %v", now, got, want)
		}
	}
}

func TestAScanNeitherGrowsTheListNorEmptiesIt(t *testing.T) {
	l := New(10)
	visit(l, "steady", 0, 3, time.Second)
	for i := range 10_000 {
		l.Saw(fmt.Sprint("t", i), time.Minute)
		l.Bar(fmt.Sprint("t", i), 1)
	}
	if len(l.tenants) > watched*10 || len(l.bars) > maxBars || l.Hottest(time.Minute)[0] != "steady" {
		t.Errorf("%d tenants and %d bars; the hottest are %v", len(l.tenants), len(l.bars), l.Hottest(time.Minute))
	}
}

func TestTheFileKeepsOrderAndBarsOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "warm")
	l, err := Load(path, Size)
	if err != nil {
		t.Fatal(err)
	}
	visit(l, "quiet", 0, 2, time.Second)
	visit(l, "busy", 0, 5, time.Second)
	visit(l, "forgotten", 0, 9, time.Second)
	l.Forget("forgotten")
	l.Bar("busy", 7)
	if err := l.Snapshot(time.Minute).Save(path); err != nil {
		t.Fatal(err)
	}
	l, err = Load(path, Size)
	if got := l.Hottest(0); err != nil || !slices.Equal(got, []string{"busy", "quiet"}) {
		t.Errorf("read back %v, %v", got, err)
	}
	if l.Wants("busy", 7) || !l.Wants("busy", 8) || l.Wants("forgotten", 1) {
		t.Errorf("it wants the wrong ones: %+v", l)
	}

	sound, _ := os.ReadFile(path)
	for i := range sound {
		flipped := slices.Clone(sound)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, sound[:i]} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if l, err := Load(path, Size); err == nil || len(l.Hottest(0)) > 0 {
				t.Fatalf("%q gave %v, %v", damaged, l.Hottest(0), err)
			}
		}
	}
}
