package node

import (
	"net"

	"lintel/node/acme"
	"lintel/node/cluster"
	"lintel/node/rundir"
)

// certificates returns what every node does for automatic certificates, and what the leader does.
func (n *node) certificates(c *cluster.Cluster) (*acme.Poster, *acme.Orderer) {
	poster := acme.NewPoster(c, string(rundir.Of(n.dir.Path)), n.config.Log)
	return poster, &acme.Orderer{
		Replica: c.Replica, Key: c.DataKey, Taste: n.master.Taste, Post: poster.Everywhere,
		Resolve: net.DefaultResolver.LookupNetIP, Timing: acme.DefaultTiming(), Log: n.config.Log,
	}
}
