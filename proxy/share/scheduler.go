package share

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"
)

const (
	probeInterval = 10 * time.Millisecond
	// turnInterval is how often turns are given out while any are waited for.
	turnInterval = 2 * time.Millisecond
	// timerSlack is how late a timer is on an idle machine: the poller counts in milliseconds.
	timerSlack = 1200 * time.Microsecond
	// rousingUse is the time that is charged before a resting Scheduler looks at the load again.
	rousingUse = 5 * time.Millisecond
	// restAfter is how many probes in a row must find little to do.
	restAfter = 20
)

// Config is what a Scheduler works with.
type Config struct {
	Bounds Bounds
	// BoardFile is shared by a node's workers. It may be empty.
	BoardFile string
	// Closed is told of each connection that is closed to make room.
	Closed func(Cause)
	Log    *slog.Logger
}

// Scheduler shares one worker.
type Scheduler struct {
	config  Config
	board   *board
	level   atomic.Uint32
	roused  chan struct{}
	stopped chan struct{}

	mu     sync.Mutex
	ledger ledger
	awake  bool
}

// New returns a Scheduler. Those who wait for a turn get it only while Run runs.
func New(config Config) *Scheduler {
	s := &Scheduler{config: config, board: new(board), roused: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.ledger.init(config.Bounds)
	if config.BoardFile == "" {
		return s
	}
	if shared, err := disk.MapWords[board](config.BoardFile); err != nil {
		config.Log.Warn("a busy tenant will not give way to those of other workers", "error", err)
	} else {
		s.board = shared
	}
	return s
}

// Pressure is one atomic load. A nil Scheduler is Calm.
func (s *Scheduler) Pressure() Level {
	if s == nil {
		return Calm
	}
	return Level(s.level.Load())
}

// rouse needs the mutex.
func (s *Scheduler) rouse() {
	if !s.awake && (s.ledger.used > rousingUse || len(s.ledger.watched) > 0) {
		s.awake = true
		s.roused <- struct{}{}
	}
}

// Run measures the delay and gives out turns, until ctx ends. A worker with little to do pays for neither.
func (s *Scheduler) Run(ctx context.Context) {
	defer close(s.stopped)
	p := startProbe()
	defer p.stop()
	for rested := time.Now(); ; rested = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-s.roused:
			s.govern(ctx, p, rested)
		}
	}
}

// govern returns when there is little to do. What has been charged so far was used since probed.
func (s *Scheduler) govern(ctx context.Context, p *probe, probed time.Time) {
	g := governor{assured: s.config.Bounds.Assured, ample: s.config.Bounds.Ample}
	var pause, late time.Duration
	for quiet, first := 0, true; ctx.Err() == nil; first = false {
		due := time.Now().Add(pause)
		time.Sleep(pause)
		now := time.Now()
		late = max(late, now.Sub(due)-timerSlack)

		s.mu.Lock()
		l := &s.ledger
		l.advance(now)
		queued := slices.ContainsFunc(l.watched, (*account).hasLine)
		if pause = probeInterval; queued {
			pause = turnInterval
		}
		elapsed := now.Sub(probed)
		if elapsed < probeInterval {
			s.mu.Unlock()
			continue
		}
		r := reading{rate: perSecond(l.used, elapsed), queued: queued}
		// Stray requests come to any node, so they are company only in numbers.
		if perSecond(l.usedByNobody, elapsed) > g.assured {
			s.board.post(Nobody, now)
		}
		l.used, l.usedByNobody = 0, 0
		if quiet++; queued || r.rate > g.assured {
			quiet = 0
		} else if first || quiet > restAfter {
			s.rest(now)
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()

		r.delay, r.company = max(late, p.next()), s.board.hasCompany(now)
		s.level.Store(uint32(g.note(r)))
		probed, late = now, 0
		s.mu.Lock()
		l.allowance = g.allowance
		s.mu.Unlock()
	}
}

// rest forgives all debts. It needs the mutex.
func (s *Scheduler) rest(now time.Time) {
	s.awake, s.ledger.allowance = false, 0
	s.ledger.advance(now)
	s.level.Store(uint32(Calm))
}

func perSecond(used, elapsed time.Duration) time.Duration {
	return time.Duration(float64(used) / elapsed.Seconds())
}
