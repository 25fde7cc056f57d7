package managed

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"lintel/proxy/exchange"
)

func heap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsCloseToTheHeap(t *testing.T) {
	all, before := &Engines{}, heap()
	var held []*Engine
	check := func(when string, sets int64) {
		t.Helper()
		got, counted := heap()-before, all.Memory()-sets*sieveMemory // the sieves have next to no states yet
		if slack := 1<<20 + counted/4; got < counted-slack || got > counted+slack {
			t.Errorf("%s: the heap has grown by %d KiB, and %d are counted", when, got>>10, counted>>10)
		}
	}
	add := func(s Settings) {
		e, err := all.Hold(s)
		if err != nil {
			t.Fatal(err)
		}
		held = append(held, e)
	}
	s := defaults()
	for s.Threshold = 1; s.Threshold <= 1000; s.Threshold++ {
		add(s)
	}
	if check("before any request", 0); all.Memory() != 0 {
		t.Error("holding compiled the rules")
	}
	inspect(t, held[0], request("GET /", ""))
	inspect(t, held[999], request("GET /", ""))
	check("at level 1", 1)
	s.Paranoia = 4
	add(s)
	inspect(t, held[1000], request("GET /", ""))
	check("at levels 1 and 4", 2)
	for _, e := range held {
		e.Release()
	}
	if check("after the last release", 0); all.Memory() != 0 {
		t.Error("the rules are still counted")
	}
}

func TestAJobCountsAsWorkUntilItIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l labour
		job := l.begin(3 * workUnit)
		for _, want := range []uint64{1, 2, 3, 3} {
			if time.Sleep(workUnit); l.total() != want {
				t.Errorf("got %d, want %d", l.total(), want)
			}
		}
		if l.end(job); l.total() != 3 {
			t.Errorf("got %d at the end", l.total())
		}
	})
}

// stalled is a body that never comes.
type stalled struct {
	exchange.BytesBody
	interrupted chan struct{}
}

func (s *stalled) Interrupt() { close(s.interrupted) }

func (*stalled) Ready() bool { return false }

func (s *stalled) Next() ([]byte, error) {
	<-s.interrupted
	return nil, ErrBusy
}

func TestWaitsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := &Engines{}
		e, x := hold(t, all, defaults()), request("POST /", "a=1", form)
		x.Request.Body = &stalled{interrupted: make(chan struct{})}
		if v, _ := e.Inspect(x); v.Waited != exchange.AheadTime || x.Failure == nil || x.Failure.Status != 408 {
			t.Errorf("a stalled body: got %+v, %+v", v, x.Failure)
		}

		for range cap(all.lanes) {
			all.lanes.enter(nil)
		}
		inspect(t, e, request("GET /", ""))
		x = request("POST /", string(make([]byte, lightSize)), form)
		if v, err := e.Inspect(x); err == nil || v.Waited != maxWait || x.Failure != nil || len(e.lanes) > 0 {
			t.Errorf("with no lane free: got %+v, %v, %+v", v, err, x.Failure)
		}
	})
}
