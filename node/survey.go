package node

import (
	"lintel/node/cluster"
	"lintel/node/posture"
	"lintel/node/reconcile"
)

// surveyor also has the node answer others who survey the cluster.
func (n *node) surveyor(c *cluster.Cluster, agent *reconcile.Agent) *posture.Surveyor {
	gauge := posture.Gauge{Master: n.master, CaughtUp: agent.HasCaughtUp, RaftDir: n.dir.Raft()}
	c.SetVitals(gauge.Read)
	return posture.NewSurveyor(c, n.config.Secret != "")
}
