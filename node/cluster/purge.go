package cluster

import (
	"context"
	"net/http"
	"time"

	"lintel/raftfsm"
)

const (
	vouchCall   call[string, word]                     = "/v1/purge/vouch"
	vouchedCall call[uint64, map[string]time.Duration] = "/v1/purge/vouched"
	purgedCall  call[uint64, nothing]                  = "/v1/purge/await"
)

// Voucher is a leader's word that no purge after LastPurge had been acknowledged by AsOf, on this node's clock.
type Voucher struct {
	LastPurge uint64
	AsOf      time.Time
}

// word is a Voucher on its way. It has an age and no time, so clocks need not agree.
type word struct {
	LastPurge uint64
	Age       time.Duration
}

// voucher counts from the question, so an answer that was held up promises no more than it should.
func (w word) voucher(asked time.Time) Voucher { return Voucher{w.LastPurge, asked.Add(-w.Age)} }

// Purger carries out purges on this node.
type Purger interface {
	// Offer must not wait.
	Offer(Voucher)
	// Await returns once the workers know of every purge up to a log index.
	Await(ctx context.Context, index uint64) error
}

// SetPurger must be called before Run.
func (c *Cluster) SetPurger(p Purger) { c.purger = p }

// ID returns the cluster's id, or "" until this node has founded or joined one.
func (c *Cluster) ID() string { return c.config.Port.Cluster() }

func (c *Cluster) routePurges(mux *http.ServeMux) {
	purgedCall.handle(mux, func(ctx context.Context, index uint64) (nothing, error) { return nothing{}, c.purger.Await(ctx, index) })
	vouchedCall.handle(mux, c.sinceVouched)
	vouchCall.handle(mux, func(ctx context.Context, node string) (word, error) {
		if _, err := c.tenure(ctx); err != nil {
			return word{}, err
		}
		return c.vouch(node)
	})
}

// AwaitPurged returns once the workers of the node with this id know of every purge up to a log index.
func (c *Cluster) AwaitPurged(ctx context.Context, node string, index uint64) error {
	_, err := purgedCall.send(ctx, c, node, index)
	return err
}

// Voucher asks the leader for one. They also come unasked, with the answers to reports.
func (c *Cluster) Voucher(ctx context.Context) (Voucher, error) {
	asked := time.Now()
	w, err := atLeader(ctx, c, vouchCall.send, c.Self(), 0)
	return w.voucher(asked), err
}

// vouch notes the question before it reads the state. So a voucher either has a purge, or was noted
// before that purge was applied.
func (c *Cluster) vouch(node string) (w word, err error) {
	tenure, err := c.Replica.Tenure()
	if err != nil {
		return w, err
	}
	c.mu.Lock()
	c.vouched[node] = time.Now()
	c.mu.Unlock()
	err = c.State.Read(func(v raftfsm.View) { w.LastPurge = v.LastPurge() })
	w.Age = time.Since(tenure.Confirmed)
	return w, err
}

func (c *Cluster) tenure(ctx context.Context) (raftfsm.Tenure, error) {
	if tenure, err := c.Replica.Tenure(); err == nil {
		return tenure, nil
	}
	if _, err := c.Replica.ReadIndex(ctx); err != nil {
		return raftfsm.Tenure{}, err
	}
	return c.Replica.Tenure()
}

// SinceVouched returns, by id, how old at least each member's vouchers are that lack the purge at index.
func (c *Cluster) SinceVouched(ctx context.Context, index uint64) (map[string]time.Duration, error) {
	return atLeader(ctx, c, vouchedCall.send, index, 0)
}

func (c *Cluster) sinceVouched(ctx context.Context, index uint64) (map[string]time.Duration, error) {
	// A leader that has applied the purge knows of every voucher from before it, or began after they were given.
	if err := c.reach(ctx, index); err != nil {
		return nil, err
	}
	tenure, err := c.tenure(ctx)
	if err != nil {
		return nil, err
	}
	members, err := c.Members()
	ages := map[string]time.Duration{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range members {
		ages[m.ID] = min(time.Since(tenure.Began), time.Since(c.vouched[m.ID]))
	}
	return ages, err
}
