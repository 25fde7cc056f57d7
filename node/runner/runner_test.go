package runner

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/proxy/action/script"
)

// stuck loops inside a built-in, where the engine looks for no interruption.
const stuck = "function handler() { Array.prototype.copyWithin.call({length: 2 ** 52}, 0, 1) }"

func TestARunnerOutlivesWhatTheEngineCanStop(t *testing.T) {
	r := newRig(t, 1, IdleLife)
	pid := r.serve("a")
	got, err := r.Call("a", scriptOf("function handler() {\nconsole.log(new Date(0).getHours() < 24); missing() }", time.Second), []byte("1"))
	if thrown, ok := errors.AsType[*script.Exception](err); !ok || thrown.Line != 2 || !slices.Equal(got.Logs, []string{"true"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := r.Call("a", scriptOf("for (;;) {}", 0), []byte("1")); !errors.Is(err, script.ErrTimeout) {
		t.Errorf("a loop: %v", err)
	}
	greedy := scriptOf("for (const a = [];;) a.push(new ArrayBuffer(1 << 20))", time.Second)
	greedy.Memory = script.MaxMemory
	for range 8 { // more in all than the process may have
		if _, err := r.Call("a", greedy, []byte("1")); !errors.Is(err, script.ErrMemory) {
			t.Errorf("endless allocation: %v", err)
		}
	}
	if _, err := r.Call("a", scriptOf("const handler = () => 1 + handler()", time.Second), []byte("1")); err == nil || !strings.Contains(err.Error(), "stack overflow") {
		t.Errorf("endless recursion: %v", err)
	}
	large := strings.Repeat(" ", script.MaxEvent-1) + "7"
	if got, err := r.Call("a", echo(), []byte(large)); err != nil || string(got.Event) != "7" {
		t.Errorf("the largest event: %d bytes, %v", len(got.Event), err)
	}
	const overBuffer = 240_000
	if got, err := r.Call("a", scriptOf(`const handler = n => "\0".repeat(n / 6)`, time.Second), fmt.Append(nil, overBuffer)); err != nil || len(got.Event) != overBuffer+2 {
		t.Errorf("an answer that fills the socket: %d bytes, %v", len(got.Event), err)
	}
	if r.serve("a") != pid {
		t.Error("the runner was replaced")
	}
}

func TestAStuckRunnerIsReplacedEverMoreSlowly(t *testing.T) {
	r := newRig(t, 4, IdleLife)
	other, pids := r.serve("b"), map[int]bool{}
	for range 3 {
		pids[r.serve("a")] = true
		if got, err := r.Call("a", scriptOf(stuck, 0), []byte("1")); !errors.Is(err, script.ErrTimeout) || got.CPU == 0 {
			t.Fatalf("got %v after %v", err, got.CPU)
		}
	}
	if pids[r.serve("a")] = true; len(pids) != 4 || r.serve("b") != other {
		t.Errorf("it had the runners %v, or the other tenant lost its own", pids)
	}
	eventually(t, "its rest has grown, and the log says why", func() bool {
		r.pool.mu.Lock()
		defer r.pool.mu.Unlock()
		return r.pool.rests["a"].length >= 4*firstRest && strings.Contains(r.log.String(), errStuck.Error())
	})
}

func TestASilentRunnerIsKilledAndADeadOneCostsNoCall(t *testing.T) {
	r := newRig(t, 1, IdleLife)
	r.signal(r.serve("a"), syscall.SIGKILL)
	pid := r.serve("a")
	r.signal(pid, syscall.SIGSTOP)
	eventually(t, "a call times out", func() bool {
		_, err := r.Call("a", scriptOf("const handler = e => e", 0), []byte("1"))
		return errors.Is(err, script.ErrTimeout)
	})
	if r.serve("a") == pid {
		t.Error("it was not replaced")
	}
}

func TestTheLeastRecentlyUsedGivesWay(t *testing.T) {
	r := newRig(t, 2, IdleLife)
	a, b := r.serve("a"), r.serve("b")
	for since := time.Now(); time.Since(since) < 2*minTenure; time.Sleep(useInterval / 10) {
		r.serve("a")
	}
	if r.Warm("d"); a == b {
		t.Error("two tenants share a runner")
	}
	if c := r.serve("c"); c == b || r.pidOf("a") != a || r.pidOf("b") != 0 || r.pidOf("d") != 0 {
		t.Errorf("a had %d and b %d, and now there are %v", a, b, r.pool.Runners())
	}
}

func TestRunnersAreThereOnlyWhileTheyAreUsed(t *testing.T) {
	r := newRig(t, 4, time.Second)
	if list := r.pool.Runners(); len(list) > 0 {
		t.Errorf("before any was needed: %v", list)
	}
	r.Warm("a")
	eventually(t, "it has a runner, and there is a spare", func() bool { return r.pidOf("a") != 0 && r.pidOf("") != 0 })
	eventually(t, "all have ended", func() bool { return len(r.pool.Runners()) == 0 })
	r.serve("a")
}

func TestWorkersShareATenantsFewRunners(t *testing.T) {
	r := newRig(t, DefaultPoolSize, IdleLife)
	var callers sync.WaitGroup
	for w, worker := range []*Client{r.Client, r.newWorker()} {
		for caller := range 4 {
			callers.Go(func() {
				for i := range 5 {
					event := fmt.Sprintf("[%d,%d,%d]", w, caller, i)
					if got, err := worker.Call("a", echo(), []byte(event)); !errors.Is(err, script.ErrBusy) && string(got.Event) != event {
						t.Errorf("sent %s, got %s, %v", event, got.Event, err)
					}
				}
			})
		}
	}
	callers.Wait()
	r.serve("a")
	if list := r.pool.Runners(); len(list) > MaxLanes+1 {
		t.Errorf("it has %v", list)
	}
}

func TestATenantIsStrandedWhileNoRunnerStarts(t *testing.T) {
	r := newRig(t, 2, IdleLife)
	r.startWith(func(cmd *exec.Cmd) { cmd.Args[2] += "/missing" })
	stranded := func() bool { return r.stranded.Has(store.KeyOf("a"), time.Now()) }
	for range 2 {
		if _, err := r.Call("a", echo(), []byte("1")); !errors.Is(err, script.ErrUnavailable) || !stranded() {
			t.Fatalf("got %v, and stranded is %v", err, stranded())
		}
	}
	r.adapt.Store(nil)
	eventually(t, "it comes back with no call", func() bool { return !stranded() })
	r.serve("a")
}

func TestARunnerServesOnWithoutItsMasterAndEndsWithItsWorkers(t *testing.T) {
	r := newRig(t, 1, IdleLife)
	r.serve("a")
	_ = r.listener.Close()
	r.pool.mu.Lock()
	_ = r.pool.seats[0].control.CloseWrite()
	r.pool.mu.Unlock()
	for range 20 {
		r.serve("a")
	}
	a, l, _ := r.take("a")
	r.drop(a, l)
	eventually(t, "it has ended", func() bool { return len(r.pool.Runners()) == 0 })
}
