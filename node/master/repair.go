package master

import (
	"context"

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
	c := Condition{Damaged: m.store.Damaged(), Mark: m.store.Mark()}
	if c.Mark == nil { // the damage that cost it may have been found just now
		c.Damaged = m.store.Damaged()
	}
	return c, nil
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
