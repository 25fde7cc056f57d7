package engine

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/quickjs"
)

const (
	// Grace is the CPU time past its deadline after which a script counts as stuck.
	Grace = 50 * time.Millisecond
	// wallAllowance is how long a script may be kept from the CPU.
	wallAllowance = 2 * time.Second
	// glance is the shortest time between two looks at a script's clock.
	glance = time.Millisecond
)

// WallTime is how long a script with that deadline may take, however little of the CPU it gets.
func WallTime(timeout time.Duration) time.Duration { return timeout + wallAllowance }

// watch interrupts a machine at its deadline.
type watch struct {
	vm      *quickjs.VM
	stuck   func(time.Duration)
	timeout time.Duration
	clock   int32
	spent   time.Duration // on the clock, at the start
	began   time.Time

	mu         sync.Mutex
	timer      *time.Timer
	late, over bool
}

// timed runs work, and returns the CPU time that it used and whether it had to be interrupted.
func (e *Engine) timed(vm *quickjs.VM, timeout time.Duration, work func()) (used time.Duration, late bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	w := &watch{vm: vm, stuck: e.Stuck, timeout: timeout, clock: cpuClock(), began: time.Now()}
	w.mu.Lock()
	w.spent = read(w.clock)
	w.timer = time.AfterFunc(timeout, w.look)
	w.mu.Unlock()

	work()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.timer.Stop()
	return read(w.clock) - w.spent, w.late
}

// look goes on interrupting, because each entry into the machine forgets the last request.
func (w *watch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return
	}
	used, left := read(w.clock)-w.spent, WallTime(w.timeout)-time.Since(w.began)
	if w.late && used >= w.timeout+Grace && w.stuck != nil {
		w.stuck(used)
		return
	}
	if used >= w.timeout || left <= 0 {
		if !w.late { // a look that comes late must leave the script its grace
			w.timeout = used
		}
		w.late = true
		w.vm.Interrupt()
	}
	w.timer.Reset(max(min(w.timeout-used, left), glance))
}

func read(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // failing that, the bound on wall time holds
	return time.Duration(now.Nano())
}
