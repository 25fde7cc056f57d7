package managed

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// workUnit is half of what the watchdog allows for a piece of work, since the collector runs alongside.
const workUnit = 500 * time.Microsecond

// labour counts the time that jobs take, even before they end. A job stops counting when it has taken
// longer than an honest one could, so one that never ends is still found out.
type labour struct {
	mu      sync.Mutex
	done    time.Duration
	running map[*stint]struct{}
}

type stint struct {
	began   time.Time
	longest time.Duration
}

func (s *stint) length() time.Duration { return min(time.Since(s.began), s.longest) }

func (l *labour) begin(longest time.Duration) *stint {
	s := &stint{time.Now(), longest}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		l.running = map[*stint]struct{}{}
	}
	l.running[s] = struct{}{}
	return s
}

func (l *labour) end(s *stint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.running, s)
	l.done += s.length()
}

func (l *labour) total() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := l.done
	for s := range l.running {
		total += s.length()
	}
	return uint64(total / workUnit)
}

// lanes bounds how many long inspections run at once. Those that wait are served in order.
type lanes chan struct{}

func (l lanes) enter(timeout <-chan time.Time) bool {
	select {
	case l <- struct{}{}:
		return true
	case <-timeout:
		return false
	}
}

func (l lanes) leave() { <-l }

// threadCPU means something only to a goroutine that is locked to its thread.
func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only on bad arguments
	return time.Duration(t.Nano())
}
