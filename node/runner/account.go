package runner

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"lintel/cache/store"
	"lintel/proxy/action/script"
)

const (
	// maxWaiting bounds a tenant's calls that wait for a runner in one worker.
	maxWaiting = 1024
	// growAfter is how long a call waits before another runner is asked for, and growPause parts two such requests.
	growAfter = 5 * time.Millisecond
	growPause = 250 * time.Millisecond
	// maxProbing bounds the tenants that one worker keeps stranded. Each asks for a runner every retryPause.
	maxProbing = 512
)

// account is what a worker has of one tenant's runners. The Client's lock guards it.
type account struct {
	tenant   string
	links    [MaxLanes]*link
	waiting  []chan grant // oldest first
	opening  bool
	grown    time.Time
	stranded error // why no runner can start, while that is so
}

type grant struct {
	link *link
	err  error
}

func (a *account) linked() bool { return a.links != [MaxLanes]*link{} }

func (c *Client) account(tenant string) *account {
	a := c.accounts[tenant]
	if a == nil {
		a = &account{tenant: tenant}
		c.accounts[tenant] = a
		time.AfterFunc(IdleLife, func() { c.sweep(a) })
	}
	return a
}

// take prefers the first lanes, so that the others go idle when they are not needed.
func (c *Client) take(tenant string) (*account, *link, error) {
	c.mu.Lock()
	a := c.account(tenant)
	for _, l := range a.links {
		if l != nil && !l.taken {
			l.taken = true
			c.mu.Unlock()
			return a, l, nil
		}
	}
	refusal := a.stranded
	if len(a.waiting) >= maxWaiting {
		refusal = script.ErrBusy
	}
	if refusal != nil {
		c.mu.Unlock()
		return nil, nil, refusal
	}
	granted := make(chan grant, 1)
	a.waiting = append(a.waiting, granted)
	c.provide(a)
	c.mu.Unlock()
	g := c.await(a, granted)
	return a, g.link, g.err
}

func (c *Client) await(a *account, granted chan grant) grant {
	start := time.Now()
	timer := time.NewTimer(growAfter)
	defer timer.Stop()
	for {
		select {
		case g := <-granted:
			return g
		case <-timer.C:
		}
		if !c.persist(a, granted, time.Since(start)) {
			return grant{err: script.ErrBusy}
		}
		timer.Reset(growPause)
	}
}

// persist reports whether a call should go on waiting, which it does for longer while a first runner starts.
func (c *Client) persist(a *account, granted chan grant, waited time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := slices.Index(a.waiting, granted)
	if place >= 0 && (waited >= queuePatience+startPatience || waited >= queuePatience && a.linked()) {
		a.waiting = slices.Delete(a.waiting, place, place+1)
		return false
	}
	lane := slices.Index(a.links[:min(MaxLanes, max(2, runtime.NumCPU()))], nil)
	if place >= 0 && lane >= 0 && !a.opening && time.Since(a.grown) >= growPause {
		a.opening, a.grown = true, time.Now()
		go c.open(a, request{Tenant: a.tenant, Lane: lane, Optional: true})
	}
	return true
}

// provide asks for a first runner if calls are waiting and none is on its way.
func (c *Client) provide(a *account) {
	if len(a.waiting) > 0 && !a.linked() && !a.opening {
		a.opening = true
		go c.open(a, request{Tenant: a.tenant})
	}
}

// open is run by whoever has set a.opening.
func (c *Client) open(a *account, req request) {
	l, err := c.connect(req)
	c.mu.Lock()
	defer c.mu.Unlock()
	a.opening = false
	if err == nil {
		a.links[l.lane] = l
		a.offer(l)
		return
	}
	if req.Optional {
		c.provide(a)
		return
	}
	if errors.Is(err, script.ErrUnavailable) && c.probing < maxProbing {
		c.probing++
		a.stranded, a.opening = err, true
		c.stranded.Mark(store.KeyOf(a.tenant), time.Now())
		go c.probe(a)
	}
	for _, granted := range a.waiting {
		granted <- grant{err: err}
	}
	a.waiting = nil
}

// probe keeps a tenant stranded until runners start again. No request would find that out, as they go elsewhere.
func (c *Client) probe(a *account) {
	key := store.KeyOf(a.tenant)
	var l *link
	for err := script.ErrUnavailable; errors.Is(err, script.ErrUnavailable) && c.life.Err() == nil; {
		c.stranded.Mark(key, time.Now())
		time.Sleep(retryPause)
		l, err = c.connect(request{Tenant: a.tenant, Optional: true})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.probing--
	a.stranded, a.opening, a.links[0] = nil, false, l
	if l != nil {
		a.offer(l)
	}
	c.stranded.Clear(key)
}

// offer gives a link to the call that has waited longest, if there is one.
func (a *account) offer(l *link) {
	if l.taken, l.used = len(a.waiting) > 0, time.Now(); l.taken {
		a.waiting[0] <- grant{link: l}
		a.waiting = a.waiting[1:]
	}
}

func (c *Client) give(a *account, l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a.offer(l)
}

func (c *Client) drop(a *account, l *link) {
	_ = l.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	a.links[l.lane] = nil
	c.provide(a)
}

// sweep closes the links that are not used, and forgets an account that has none.
func (c *Client) sweep(a *account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for lane, l := range a.links {
		if l != nil && !l.taken && time.Since(l.used) >= IdleLife {
			_ = l.conn.Close()
			a.links[lane] = nil
		}
	}
	if a.linked() || a.opening {
		time.AfterFunc(IdleLife, func() { c.sweep(a) })
	} else {
		delete(c.accounts, a.tenant)
	}
}
