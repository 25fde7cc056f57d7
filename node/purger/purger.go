// Package purger carries purges from the cluster's state to this node's workers, keeps the lease under
// which they trust what they have been told, and waits for the other nodes to do the same.
//
// The lease runs from a leader's voucher, once every purge that the voucher names is written. So a purge
// holds on a node when that node says so, or else one lease after it was committed.
//
// One goroutine writes, and the other methods are safe for concurrent use. If it cannot write, it ends
// the lease and keeps trying.
package purger

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"lintel/cache/store"
	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/proxy/httpcache/purge"
	"lintel/raftfsm"
)

const (
	// checkInterval is how often the table is looked at while nothing happens; retryInterval, while something is due.
	checkInterval = time.Second
	retryInterval = 100 * time.Millisecond
	// holdInterval is how often it looks whether the workers have let go of a withdrawn revision.
	holdInterval = 20 * time.Millisecond
	// batchSize bounds the tenants that are read from the state at once.
	batchSize = 64
)

var errCannotWrite = errors.New("it cannot write its table of purges")

// Purger acts for one node.
type Purger struct {
	cluster *cluster.Cluster
	writer  *purge.Writer
	handled func(index uint64) bool
	log     *slog.Logger

	offers chan cluster.Voucher
	// These are the writing goroutine's.
	cursor  raftfsm.PurgeCursor // zero until it has been read from the table
	waiting []cluster.Voucher   // for their purges: the oldest, and the newest

	mu       sync.Mutex
	progress progress
	changed  chan struct{}
}

type progress struct {
	written  uint64    // every purge up to this index
	seenBy   time.Time // and the workers see that from then on
	leaseEnd time.Time
	alone    bool
	err      error
}

// Prepare comes before the workers start. It ends the lease of a table that is not this node's in this
// cluster, or that may have lost writes with the machine's memory.
func Prepare(dir, node, clusterID string) *purge.Writer {
	writer := purge.NewWriter(dir)
	_, _ = writer.Check(owner(node, clusterID)) // workers find no sound table, and Run tries again and says why
	return writer
}

func owner(node, clusterID string) string { return node + " " + clusterID }

// New returns a Purger, and has the cluster's calls go to it. handled reports whether the workers serve
// the tenants as they were at a log index, or later.
func New(c *cluster.Cluster, writer *purge.Writer, handled func(index uint64) bool, log *slog.Logger) *Purger {
	p := &Purger{cluster: c, writer: writer, handled: handled, log: log, offers: make(chan cluster.Voucher, 1), changed: make(chan struct{})}
	c.SetPurger(p)
	return p
}

// Run works until ctx ends. The lease is left to run out, so a quick restart costs no hits.
func (p *Purger) Run(ctx context.Context) {
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { p.keepAsking(ctx) })
	for ctx.Err() == nil {
		_, applied := p.cluster.State.Applied()
		next, _ := p.current()
		pause, err := p.step(&next)
		if err != nil {
			if next.err == nil {
				p.log.Warn("cannot tell the workers of purges, so they serve stored responses only briefly", "error", err)
			}
			_ = p.writer.EndLease() // a table that cannot be written cannot be read either
			p.cursor, next.written, pause = raftfsm.PurgeCursor{}, 0, checkInterval
		}
		next.err = err
		p.publish(next)
		select {
		case <-applied:
		case voucher := <-p.offers:
			p.waiting = append(p.waiting[:min(len(p.waiting), 1)], voucher)
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// news is what the state has beyond the cursor.
type news struct {
	tenants                   []raftfsm.PurgeCursor
	purges                    []raftfsm.Purges
	lastPurge, lastWithdrawal uint64
	alone                     bool
}

// step writes one batch, and returns how long the next may wait.
func (p *Purger) step(next *progress) (time.Duration, error) {
	wiped, err := p.writer.Check(owner(p.cluster.Self(), p.cluster.ID()))
	if err != nil {
		return 0, err
	}
	stamped, err := p.writer.Index()
	if err != nil {
		return 0, err
	}
	if wiped || p.cursor.Index == 0 {
		p.cursor, *next = raftfsm.AfterPurges(stamped), progress{seenBy: p.writer.SeenBy(), err: next.err}
	}
	n, err := p.read()
	if err != nil {
		return 0, err
	}
	if n.lastPurge < stamped { // the state has been put back, and will use those indexes again
		return 0, p.writer.Disown()
	}
	if next.alone = n.alone; !n.alone {
		if err := p.writer.EndForever(); err != nil {
			return 0, err
		}
	}
	if err := p.write(n); err != nil || len(n.tenants) == batchSize {
		return 0, err
	}
	next.written = n.lastPurge
	if err := p.renew(next); err != nil {
		return 0, err
	}
	// Until the workers have let go of a withdrawn revision, what they fetch for it must stay void.
	if n.lastWithdrawal > stamped && !p.handled(n.lastWithdrawal) {
		return holdInterval, nil
	}
	return checkInterval, p.writer.Advance(n.lastPurge)
}

func (p *Purger) read() (n news, err error) {
	servers := len(p.cluster.Replica.Servers())
	err = p.cluster.State.Read(func(v raftfsm.View) {
		n.lastPurge, n.lastWithdrawal = v.LastPurge(), v.LastWithdrawal()
		if servers == 1 {
			members := v.Nodes()
			n.alone = len(members) == 1 && members[0].ID == p.cluster.Self()
		}
		for at, purges := range v.Purged(p.cursor) {
			if n.tenants, n.purges = append(n.tenants, at), append(n.purges, purges); len(n.tenants) == batchSize {
				return
			}
		}
	})
	return n, err
}

func (p *Purger) write(n news) error {
	for i, at := range n.tenants {
		var list []purge.Purge
		for _, each := range n.purges[i].Since {
			for _, number := range each.Revisions {
				each.Tags = append(each.Tags, purge.RevisionTag(at.Tenant, number))
			}
			list = append(list, purge.Purge{Index: each.Index, Hosts: each.Hosts, Paths: each.Paths, Tags: each.Tags})
		}
		if err := p.writer.Write(store.KeyOf(at.Tenant), n.purges[i].Floor, list); err != nil {
			return err
		}
		p.cursor = at
	}
	return nil
}

func (p *Purger) current() (progress, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress, p.changed
}

func (p *Purger) publish(next progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.progress, p.changed = next, make(chan struct{})
}

// Await returns once this node's workers know of every purge up to a log index.
func (p *Purger) Await(ctx context.Context, index uint64) error {
	for {
		now, changed := p.current()
		switch {
		case now.err != nil:
			return errCannotWrite
		case now.written >= index:
			nap.For(ctx, time.Until(now.seenBy))
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
