package limit

import (
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// newTable has a clock that stands still.
func newTable(t *testing.T) (*Table, *atomic.Int64) {
	table, err := Open(filepath.Join(t.TempDir(), "limits"), 8)
	if err != nil {
		t.Fatal(err)
	}
	clock := new(atomic.Int64)
	clock.Store(time.Now().UnixNano())
	table.now = clock.Load
	return table, clock
}

func TestARate(t *testing.T) {
	table, clock := newTable(t)
	slow, quick := Rate{time.Second, 3}, Rate{time.Millisecond, 3}
	for i, step := range []struct {
		after   time.Duration
		rate    Rate
		through int
		wait    time.Duration
	}{
		{0, slow, 3, time.Second},
		{1500 * time.Millisecond, slow, 1, 500 * time.Millisecond},
		{time.Hour, slow, 3, time.Second},
		{-time.Hour, slow, 0, time.Second},
		{time.Second, slow, 1, time.Second},
		{0, quick, 0, time.Millisecond},
		{2 * time.Millisecond, quick, 2, time.Millisecond},
	} {
		clock.Add(int64(step.after))
		for through := 0; ; through++ {
			if verdict, wait := table.Spend(table.Key("shop", "requests"), step.rate); verdict != Within || through > step.through {
				if verdict != Over || through != step.through || wait != step.wait {
					t.Fatalf("step %d: %d went through, and then verdict %d with a wait of %v", i, through, verdict, wait)
				}
				break
			}
		}
	}
}

func TestRacesLetNoMoreThrough(t *testing.T) {
	const burst, most = 1000, 3
	table, _ := newTable(t)
	key, rate := table.Key("shop", "any"), Rate{time.Second, burst}
	table.Spend(key, rate)
	var spent, held atomic.Int64
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 5000 {
				if verdict, _ := table.Spend(key, rate); verdict == Within {
					spent.Add(1)
				}
				if hold, verdict := table.Acquire(key, most); verdict == Within {
					if held.Add(1) > most {
						t.Error("too many are held")
					}
					held.Add(-1)
					hold.Release()
				}
			}
		})
	}
	all.Wait()
	if _, verdict := table.Acquire(key, 1); verdict != Within || spent.Load() != burst-1 {
		t.Errorf("%d were spent, and with all released the verdict is %d", spent.Load(), verdict)
	}
}

func TestManyClientsEvictNobody(t *testing.T) {
	const crowd, others = 100_000, 2000
	table, _ := newTable(t)
	once := Rate{time.Hour, 1}
	take := func(k Key) [2]Verdict {
		spent, _ := table.Spend(k, once)
		_, held := table.Acquire(k, 1)
		return [2]Verdict{spent, held}
	}
	// full counts the verdicts of that kind, for rates and for holds.
	full := func(tenant Key, clients int) (count [2]int) {
		for i := range clients {
			for kind, verdict := range take(tenant.For([]byte(strconv.Itoa(i)))) {
				if verdict == Full {
					count[kind]++
				}
			}
		}
		return count
	}
	shop := table.Key("shop", "any")
	early := shop.For([]byte("early"))
	take(early)
	if count := full(table.Key("crowded", "any"), crowd); min(count[0], count[1]) < crowd/2 {
		t.Errorf("one tenant had room for all but %v of %d clients", count, crowd)
	}
	if got := take(early); got != [2]Verdict{Over, Over} {
		t.Errorf("an earlier client's verdicts are %v", got)
	}
	if got := take(shop); got != [2]Verdict{Within, Within} {
		t.Errorf("a tenant's own verdicts are %v", got)
	}
	if count := full(shop, others); max(count[0], count[1]) > others/8 {
		t.Errorf("another tenant had no room for %v of %d clients", count, others)
	}
}

func TestCountingDoesNotAllocate(t *testing.T) {
	table, _ := newTable(t)
	key := table.Key("shop", "any")
	if allocations := testing.AllocsPerRun(100, func() {
		var address [16]byte
		table.Spend(key.For(address[:]), Rate{time.Second, 50})
		hold, _ := table.Acquire(key.For(address[:]), 1)
		hold.Release()
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
