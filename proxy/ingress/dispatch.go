package ingress

import (
	"sync"
	"time"

	"lintel/proxy/handoff"
	"lintel/proxy/shard"
)

// retryInterval is how often held connections are looked at when no worker's
// answer prompts it.
const retryInterval = 10 * time.Millisecond

// shardID names the workers that may take a connection, the preferred first.
type shardID struct{ first, second int }

// anyWorker is the shard of a connection that belongs to no tenant.
func anyWorker() shardID { return shardID{first: -1} }

// dispatcher gives each connection to a worker of its shard, or holds it until
// one is ready. It never blocks.
type dispatcher struct {
	limits  limits
	shards  shard.Map
	workers int           // the senders after these are quarantine workers'
	refuse  func(*client) // must not block

	mu        sync.Mutex
	senders   []*handoff.Sender     // by worker; nil while it is down
	held      map[shardID][]*client // oldest first; a shard that is down delays no other
	heldCount int
	heldBytes int
	retrying  bool
	closed    bool
}

func (d *dispatcher) dispatch(c *client) {
	now := time.Now()
	if c.deadline.IsZero() {
		c.deadline = now.Add(d.limits.workerWait)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.held[c.shard]) == 0 && d.send(c, now) {
		return
	}
	if d.closed || d.heldCount >= d.limits.connections || d.heldBytes+cap(c.preread) > d.limits.bytes {
		d.refuse(c)
		return
	}
	d.held[c.shard] = append(d.held[c.shard], c)
	d.heldCount++
	d.heldBytes += cap(c.preread)
	d.retryLater()
}

// send offers c to the least loaded of its shard's ready workers.
func (d *dispatcher) send(c *client, now time.Time) bool {
	var best *handoff.Sender
	var least int
	consider := func(s *handoff.Sender) {
		if s == nil {
			return
		}
		if load, ready := s.Load(now); ready && (best == nil || load < least) {
			best, least = s, load
		}
	}
	switch {
	case c.shard == anyWorker():
		for _, s := range d.senders[:d.workers] {
			consider(s)
		}
	case c.shard.first >= d.workers: // its quarantine may have moved or ended while it waited
		first, second := d.shards.Pair(c.key)
		consider(d.senders[first])
		consider(d.senders[second])
	default:
		consider(d.senders[c.shard.first])
		consider(d.senders[c.shard.second])
	}
	return best != nil && best.Send(c, now)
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
	d.senders[worker] = s
}

// close refuses what is held, and holds nothing more.
func (d *dispatcher) close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.flush()
}
