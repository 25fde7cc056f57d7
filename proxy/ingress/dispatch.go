package ingress

import (
	"slices"
	"sync"
	"time"

	"lintel/proxy/handoff"
	"lintel/proxy/shard"
)

const (
	// retryInterval is how often held connections are looked at when no worker's
	// answer prompts it.
	retryInterval = 10 * time.Millisecond
	// modestQueue is how many connections one tenant may have held once half of the room is taken.
	modestQueue = 64
)

// tenantID is zero for a connection that belongs to no tenant, which any worker may take.
type tenantID struct {
	key   uint64
	known bool
	stays bool // it cannot go to another node, so it must not wait in front of those that can
}

// workerSeat is one worker and its replacements.
type workerSeat struct {
	sender *handoff.Sender // nil while it is down
	lost   time.Time       // when it last stopped serving; zero while it serves
	wanted bool            // a held connection may be waiting for it
}

// health counts the time for which there has been no worker as silence.
func (s *workerSeat) health(now time.Time) (h handoff.Health) {
	if s.sender != nil {
		h = s.sender.Health(now)
	}
	if !h.Greeted && !s.lost.IsZero() {
		h.Silent = now.Sub(s.lost)
	}
	return h
}

// dispatcher gives each connection to a worker of its shard or to another node,
// or holds it until one is ready. It never blocks.
type dispatcher struct {
	limits  limits
	shards  shard.Map
	workers int // the seats after these are quarantine workers'
	// Neither may block. steer reports whether it has taken the connection.
	refuse func(*client)
	steer  func(*client, time.Time) bool

	stranded *shard.Stranded

	mu        sync.Mutex
	seats     []workerSeat
	held      map[tenantID][]*client // oldest first; a tenant that waits delays no other
	heldCount int
	heldBytes int
	retrying  bool
	closed    bool

	// What survey last found.
	shard  []int
	health []handoff.Health
}

func (d *dispatcher) dispatch(c *client) {
	now := time.Now()
	if c.deadline.IsZero() {
		c.deadline = now.Add(d.limits.workerWait)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	ahead := len(d.held[c.tenant])
	if ahead == 0 && d.send(c, now) {
		return
	}
	if d.closed || !d.hasRoom(c, ahead) {
		d.refuse(c)
		return
	}
	d.held[c.tenant] = append(d.held[c.tenant], c)
	d.heldCount++
	d.heldBytes += cap(c.preread)
	d.retryLater()
}

func (d *dispatcher) hasRoom(c *client, ahead int) bool {
	connections, bytes := d.limits.connections, d.limits.bytes
	if ahead >= modestQueue {
		connections, bytes = connections/2, bytes/2
	}
	return d.heldCount < connections && d.heldBytes+cap(c.preread) <= bytes
}

// survey looks at a tenant's shard as it is now. It may have moved or widened while a connection waited.
func (d *dispatcher) survey(tenant tenantID, now time.Time) {
	d.shard, d.health = d.shard[:0], d.health[:0]
	if tenant.known {
		d.shard = d.shards.Append(d.shard, tenant.key)
	} else {
		for worker := range d.workers {
			d.shard = append(d.shard, worker)
		}
	}
	for _, worker := range d.shard {
		d.health = append(d.health, d.seats[worker].health(now))
	}
}

// quarantined reports whether the shard that was surveyed is a quarantine worker.
func (d *dispatcher) quarantined() bool { return d.shard[0] >= d.workers }

// adrift reports whether the tenant that was surveyed lacks runners here. A flood is still shed where it arrives.
func (d *dispatcher) adrift(key uint64, now time.Time) bool {
	return d.stranded.Has(key, now) && !slices.ContainsFunc(d.health, func(h handoff.Health) bool { return h.Causes.Has(key) })
}

// send reports whether c is on its way, to a worker or to another node.
func (d *dispatcher) send(c *client, now time.Time) bool {
	d.survey(c.tenant, now)
	mayLeave := c.tenant.known && !c.tenant.stays && !d.quarantined() && now.Before(c.deadline) && !d.closed
	if mayLeave && (forsaken(d.health, c.tenant.key, d.limits.patience) || d.adrift(c.tenant.key, now)) && d.steer(c, now) {
		return true
	}
	if best := healthiest(d.health); best >= 0 && d.seats[d.shard[best]].sender.Send(c, now) {
		return true
	}
	for _, worker := range d.shard {
		d.seats[worker].wanted = true
	}
	return false
}

// heard follows a worker's answers.
func (d *dispatcher) heard(worker int) {
	d.mu.Lock()
	seat := &d.seats[worker]
	wanted := seat.wanted
	seat.lost, seat.wanted = time.Time{}, false
	d.mu.Unlock()
	if wanted {
		d.flush()
	}
}

// flush sends the held connections that can go, and refuses those that have
// waited too long.
func (d *dispatcher) flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, queue := range d.held {
		if queue = d.flushQueue(queue); len(queue) == 0 {
			delete(d.held, id)
		} else {
			d.held[id] = queue
		}
	}
	d.retryLater()
}

func (d *dispatcher) flushQueue(queue []*client) (left []*client) {
	for now := time.Now(); len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		size := cap(c.preread) // c is not ours once it is sent or refused
		if !d.send(c, now) {
			if now.Before(c.deadline) && !d.closed {
				break
			}
			d.refuse(c)
		}
		queue[0] = nil
		d.heldCount--
		d.heldBytes -= size
	}
	return queue
}

func (d *dispatcher) retryLater() {
	if d.heldCount == 0 || d.retrying {
		return
	}
	d.retrying = true
	time.AfterFunc(retryInterval, func() {
		d.mu.Lock()
		d.retrying = false
		d.mu.Unlock()
		d.flush()
	})
}

func (d *dispatcher) setSender(worker int, s *handoff.Sender) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seat := &d.seats[worker]
	if seat.sender = s; seat.lost.IsZero() {
		seat.lost = time.Now()
	}
}

// close refuses what is held, and holds nothing more.
func (d *dispatcher) close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.flush()
}
