package runner

import (
	"maps"
	"slices"
	"time"

	"lintel/proxy/action/script"
)

const (
	// retryPause parts two attempts to start a runner, while they fail.
	retryPause = 500 * time.Millisecond
	// minTenure is how long a runner is safe from giving way, which bounds the turnover of a crowded pool.
	minTenure = 250 * time.Millisecond
	// maxStarting is how many runners may be starting before the optional ones are refused.
	maxStarting = 3

	// A tenant whose runner has died waits for the next: firstRest, and twice as long each time up to
	// maxRest, until none has died for restMemory.
	firstRest  = 25 * time.Millisecond
	maxRest    = 800 * time.Millisecond
	restMemory = 10 * time.Second
)

type rest struct {
	length time.Duration
	until  time.Time
}

// place returns the runner for a request, or nil if it should ask again. It has one other runner at
// a time give way, which it notes in displaced.
func (p *Pool) place(req request, displaced **process) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.closed {
		return nil, script.ErrUnavailable
	}
	if r := p.serving(req.Tenant, req.Lane); r != nil {
		if r.lost {
			return nil, nil
		}
		return r, nil
	}
	rest := p.rests[req.Tenant]
	if req.Optional && (rest != nil && now.Sub(rest.until) < restMemory || p.count(func(r *process) bool { return !r.up }) >= maxStarting) {
		return nil, p.refusal()
	}
	if rest != nil && now.Before(rest.until) {
		return nil, nil
	}
	r := p.serving("", 0)
	if r == nil {
		if p.broken != nil && now.Before(p.retry) {
			return nil, p.broken
		}
		r = p.start()
	}
	switch {
	case r != nil:
		r.tenant, r.lane, r.assigned, r.used = req.Tenant, req.Lane, now, now
		if p.broken == nil {
			p.start()
		}
	case req.Optional:
		return nil, script.ErrBusy
	case *displaced == nil || p.seats[(*displaced).index] != *displaced:
		if *displaced = p.leastNeeded(now); *displaced != nil {
			(*displaced).retire()
		}
	}
	return r, nil
}

// refusal does not call a pool busy that is broken, lest a worker take that for its recovery.
func (p *Pool) refusal() error {
	if p.broken != nil {
		return p.broken
	}
	return script.ErrBusy
}

func (p *Pool) serving(tenant string, lane int) *process {
	for _, r := range p.seats {
		if r != nil && !r.retiring && r.tenant == tenant && r.lane == lane {
			return r
		}
	}
	return nil
}

func (p *Pool) count(match func(*process) bool) (n int) {
	for _, r := range p.seats {
		if r != nil && match(r) {
			n++
		}
	}
	return n
}

// start begins a spare, or returns nil if the pool is full.
func (p *Pool) start() *process {
	index := slices.Index(p.seats, nil)
	if index < 0 {
		return nil
	}
	r := &process{index: index, started: make(chan struct{}), used: time.Now()}
	p.seats[index] = r
	p.lives.Go(func() { p.live(r) })
	return r
}

// leastNeeded is the least recently used, but a tenant's further runners go before anyone's first.
func (p *Pool) leastNeeded(now time.Time) (least *process) {
	for _, r := range p.seats {
		if r == nil || !r.up || r.retiring || now.Sub(r.assigned) < minTenure {
			continue
		}
		if least == nil || r.lane > least.lane || r.lane == least.lane && r.used.Before(least.used) {
			least = r
		}
	}
	return least
}

func (p *Pool) rest(tenant string) {
	now := time.Now()
	maps.DeleteFunc(p.rests, func(_ string, r *rest) bool { return now.Sub(r.until) >= restMemory })
	length := firstRest
	if last := p.rests[tenant]; last != nil {
		length = min(2*last.length, maxRest)
	}
	p.rests[tenant] = &rest{length, now.Add(length)}
}
