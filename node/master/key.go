package master

import (
	"context"

	"lintel/cache/vault"
	"lintel/node/child"
	"lintel/node/ipc"
)

// callEntrust gives a master the data key.
const callEntrust ipc.Method[[]byte, ipc.None] = "entrust"

// Entrust returns once the master has the data key. Each later master gets it before any other call.
func (c *Client) Entrust(ctx context.Context, key *vault.Key) error {
	c.vault.Set(key)
	_, err := call(ctx, c, callEntrust, key.Bytes())
	return err
}

// shareKey gives the key to a master that has just been reached: now, or else as soon as there is one.
func (c *Client) shareKey(ctx context.Context, master *ipc.Peer) error {
	key, _ := c.vault.Key()
	if key == nil {
		go passKey(c.duty, c.vault, callEntrust, master)
		return nil
	}
	_, err := callEntrust.Call(ctx, master, key.Bytes())
	return err
}

func (m *master) takeKey(_ context.Context, _ *ipc.Peer, raw []byte) (ipc.None, error) {
	return ipc.None{}, m.vault.Take(raw)
}

// entrust gives a worker the key as soon as the master has it. The ingress never gets it.
func (m *master) entrust(worker *ipc.Peer) { passKey(m.tenure, m.vault, child.Entrust, worker) }

func passKey(ctx context.Context, from *vault.Keeper, method ipc.Method[[]byte, ipc.None], to *ipc.Peer) {
	select {
	case <-from.Arrived():
		key, _ := from.Key()
		_, _ = method.Call(ctx, to, key.Bytes()) // it fails only if the process has gone
	case <-to.Done():
	}
}
