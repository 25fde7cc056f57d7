package node

import (
	"context"
	"errors"
	"sync"

	"lintel/cache/vault"
	"lintel/node/master"
	"lintel/node/rundir"
)

// startServing takes the node's addresses, and gives the serving processes the data key. Unwrapping that
// is slow on purpose, so they start beside it, and only a request that needs a key waits.
func (n *node) startServing(ctx context.Context, serving master.Config) (err error) {
	n.vault, serving.Vault = vault.NewKeeper(nil), vault.NewKeeper(nil)
	opened := sync.OnceValues(func() (*vault.Key, error) {
		key, err := n.openDataKey()
		if key != nil && err == nil {
			serving.Vault.Set(key)
		}
		return key, err
	})
	if !hasSurvivors(rundir.Of(n.dir.Path)) {
		go func() { _, _ = opened() }() // asked again below
	} else if _, err := opened(); err != nil {
		return err // a wrong secret must not disturb them
	}
	n.sockets, err = listen(ctx, n.config, serving, n.identity.PortOffset)
	key, locked := opened()
	switch {
	case err != nil:
		return err
	case locked != nil:
		n.close()
		return errors.Join(locked, n.master.Stop(ctx))
	case key == nil:
		return nil
	}
	if err = n.useDataKey(ctx, key); err != nil {
		n.close()
	}
	return err
}

func hasSurvivors(dir rundir.Dir) (found bool) {
	for _, role := range []string{rundir.Master, rundir.Ingress, rundir.Worker, rundir.Quarantine} {
		holders, _ := dir.Holders(role) // Attach reports a directory that cannot be read
		for _, holder := range holders {
			holder.Close()
			found = true
		}
	}
	return found
}

// openDataKey returns nil for a node that has yet to be given the key. A founder makes it.
func (n *node) openDataKey() (*vault.Key, error) {
	isNew, joins := n.identity.Cluster == "", len(n.config.Join) > 0
	if isNew && joins {
		if err := n.dir.DropKey(); err != nil {
			return nil, err
		}
	}
	key, err := n.dir.OpenKey(n.config.Secret)
	if err == nil && key == nil && isNew && !joins {
		key = vault.NewKey()
		err = n.dir.KeepKey(key)
	}
	return key, err
}

// keepDataKey takes the key from another member.
func (n *node) keepDataKey(ctx context.Context, key *vault.Key) error {
	if err := n.dir.KeepKey(key); err != nil {
		return err
	}
	return n.useDataKey(ctx, key)
}

// useDataKey gives the node itself the key last, so that whatever it then asks of the master finds it there.
func (n *node) useDataKey(ctx context.Context, key *vault.Key) error {
	err := n.master.Entrust(ctx, key)
	if err == nil {
		n.vault.Set(key)
	}
	return err
}

// withDataKey runs a task once there is a key, unless ctx ends first.
func (n *node) withDataKey(ctx context.Context, task func(context.Context)) {
	select {
	case <-n.vault.Arrived():
		task(ctx)
	case <-ctx.Done():
	}
}
