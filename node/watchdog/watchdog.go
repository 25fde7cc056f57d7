// Package watchdog finds processes that hang, spin or grow without end. It only judges: its caller kills.
//
// Four times a second it probes each process and asks the kernel about it. It counts these rounds and
// not the clock, so its own stalls count against nobody. A false verdict is worse than a late one:
// whatever cannot be measured speaks for the process, and one that is gone gets no verdict. On macOS
// only hangs are found: a stopped process as soon as on Linux, and any other after ten seconds.
//
// A Watchdog is safe for concurrent use. It has a goroutine only while it has something to watch.
package watchdog

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	interval     = 250 * time.Millisecond
	probeTimeout = 30 * time.Second
)

// Subject is a process to be watched.
type Subject struct {
	Name string
	PID  int
	// Probe returns nil once the serving path has answered. Only one call is under way at a time.
	Probe func(context.Context) error
	// Work counts the requests or batches done so far, and must not block. If it is nil, no use of
	// CPU is held against a process that answers its probes.
	Work func() uint64
	// MemoryLimit is in bytes, of resident memory that no file backs. 0 is none.
	MemoryLimit uint64
	// Threads is how many it may run at once. 0 is as many as this process may.
	Threads int
}

// Watchdog watches processes side by side, and so can tell a sick one from a busy machine.
type Watchdog struct {
	log *slog.Logger

	mu      sync.Mutex
	wards   []*ward
	running bool

	doubtful atomic.Bool
}

// New returns a Watchdog that watches nothing yet.
func New(log *slog.Logger) *Watchdog { return &Watchdog{log: log} }

// Watch watches s until stop is called, or until its verdict, whose cause completes the sentence "it …".
// No other process is judged while verdict runs. Stop never waits, so a verdict that is just being
// given may still arrive after it.
func (w *Watchdog) Watch(s Subject, verdict func(cause string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	d := &ward{
		Subject: s, verdict: verdict, cancel: cancel,
		asks: make(chan struct{}, 1),
		file: dossier{memoryLimit: s.MemoryLimit, countsWork: s.Work != nil, cores: cmp.Or(s.Threads, runtime.GOMAXPROCS(0))},
	}
	d.answered.Store(true)
	go d.probeWhenAsked(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.wards = append(w.wards, d)
	if !w.running {
		w.running = true
		go w.run()
	}
	return func() { w.drop(d) }
}

// Doubtful reports whether, at the last round, a case was building against any process.
func (w *Watchdog) Doubtful() bool { return w.doubtful.Load() }

// Doubts reports whether, at the last round, a case was building against one process.
func (w *Watchdog) Doubts(pid int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.wards, func(d *ward) bool { return d.PID == pid && d.doubted.Load() })
}

// drop reports whether d was still being watched.
func (w *Watchdog) drop(d *ward) bool {
	d.cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	before := len(w.wards)
	w.wards = slices.DeleteFunc(w.wards, func(other *ward) bool { return other == d })
	return len(w.wards) < before
}

// roll lists the wards. If there are none, the caller must end.
func (w *Watchdog) roll() []*ward {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = len(w.wards) > 0
	return slices.Clone(w.wards)
}

func (w *Watchdog) run() {
	for {
		began := time.Now()
		time.Sleep(interval) // not a ticker, which after a stall would give two rounds at once
		wards := w.roll()
		if len(wards) == 0 {
			return
		}
		w.round(wards, time.Since(began))
	}
}

func (w *Watchdog) round(wards []*ward, gap time.Duration) {
	files := make([]*dossier, len(wards))
	for i, d := range wards {
		d.file.add(d.observe(), gap)
		files[i] = &d.file
		d.doubted.Store(d.file.doubtful() || d.file.spin.cpu > 0)
		d.ask()
	}
	w.doubtful.Store(slices.ContainsFunc(files, (*dossier).doubtful))
	if i, cause := judge(files); cause != "" && w.drop(wards[i]) {
		w.log.Warn("a process is past help", "name", wards[i].Name, "pid", wards[i].PID, "cause", cause)
		wards[i].verdict(cause)
	}
}
