package node

import (
	"cmp"
	"errors"
	"fmt"

	"lintel/raftfsm"
)

func (c Config) pool() raftfsm.Pool { return cmp.Or(c.Pool, raftfsm.PrimaryPool) }

func (c Config) checkPool() error {
	switch pool := c.pool(); {
	case pool != raftfsm.PrimaryPool && pool != raftfsm.FallbackPool:
		return fmt.Errorf("--pool %q: give primary or fallback", pool)
	case pool == raftfsm.FallbackPool && c.Witness:
		return errors.New("--witness serves nothing, so it cannot be in --pool fallback")
	}
	return nil
}

// keepToPool comes before any process starts, since the cache would serve the other pool's revisions.
func (n *node) keepToPool() error {
	asked, joined := n.config.pool(), cmp.Or(raftfsm.Pool(n.identity.Pool), raftfsm.PrimaryPool)
	switch isNew := n.identity.Cluster == ""; {
	case isNew && asked == raftfsm.FallbackPool && len(n.config.Join) == 0:
		return errors.New("--pool fallback runs only what the primary pool has proved, so it cannot found a cluster: give --join with a member's address")
	case !isNew && asked != joined:
		return fmt.Errorf("%s belongs to the %s pool, so give --pool %[2]s. To move this machine to the %s pool, remove it with `lintel leave`, and start it with an empty --data-dir and --join",
			n.dir.Path, joined, asked)
	}
	n.identity.Pool = string(asked)
	return nil
}
