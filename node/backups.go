package node

import (
	"lintel/node/backup"
	"lintel/node/cluster"
)

func (n *node) backups(c *cluster.Cluster) *backup.Keeper {
	return &backup.Keeper{
		Cluster: c, Node: n.identity.Name, DataDir: n.dir.Path, Vault: n.vault.Key, Log: n.config.Log,
		ClusterID: n.port.Cluster,
		Secrets:   func() []string { return n.port.Keys().Secrets() },
	}
}
