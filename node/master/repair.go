package master

import (
	"context"

	"lintel/cache/store"
	"lintel/node/ipc"
)

const (
	callCondition ipc.Method[ipc.None, Condition] = "condition"
	callRenew     ipc.Method[[]byte, ipc.None]    = "renew"
)

// Condition is what the cache needs from the node.
type Condition struct {
	// Mark is from the last Apply that had one, or nil if the cache has lost something since.
	Mark []byte
	// Damaged names tenants whose live entries are known to be damaged.
	Damaged []string
}

// Condition asks no worker, and is cheap. Once it has told of a loss, the next Apply may set a mark
// again, so only whoever applies may call it.
func (c *Client) Condition(ctx context.Context) (Condition, error) {
	return call(ctx, c, callCondition, ipc.None{})
}

// Renew builds the hostmap again and sets the mark. From then on, Apply translates whatever was cached before.
func (c *Client) Renew(ctx context.Context, mark []byte) error {
	_, err := call(ctx, c, callRenew, mark)
	return err
}

func (m *master) condition(context.Context, ipc.None) (Condition, error) {
	_ = m.store.Check() // what it cannot recover from fails the next Apply too, and is told then
	c := Condition{Damaged: m.store.Damaged(), Mark: m.store.Mark()}
	if c.Mark == nil { // the damage that cost it may have been found just now
		c.Damaged = m.store.Damaged()
	}
	return c, nil
}

// examine finds out whose entry a worker could not read, long before a scrub would come to it.
// It takes one at a time: a worker tells of any other again at the next request.
func (m *master) examine(entry store.Location) {
	if entry == 0 || !m.examining.TryLock() {
		return
	}
	go func() {
		defer m.examining.Unlock()
		if m.awaitOpening(m.duty) != nil {
			return
		}
		if err := m.store.Examine(entry); err != nil && m.duty.Err() == nil {
			m.log.Warn("cannot check the cache", "error", err)
		}
	}()
}

func (m *master) renew(ctx context.Context, mark []byte) (ipc.None, error) {
	select {
	case m.applying <- struct{}{}:
		defer func() { <-m.applying }()
	case <-ctx.Done():
		return ipc.None{}, ctx.Err()
	}
	if err := m.store.Renew(); err != nil {
		return ipc.None{}, err
	}
	m.store.Mark() // no new mark is kept until the loss of the old one has been told
	return ipc.None{}, m.store.Commit(nil, mark)
}
