package cluster

import (
	"context"
	"time"

	"lintel/gossip"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// Member is a node as Raft, gossip and its own reports describe it.
type Member struct {
	raftfsm.Node
	gossip.Peer
	Votes bool
	// Report is its latest, which came at Heard. Only the leader gets them.
	Report pipeline.Report
	Heard  time.Time
}

type reportAnswer struct {
	Divisions []pipeline.Division `json:",omitempty"`
	Word      *word               `json:",omitempty"`
}

type heardReport struct {
	report pipeline.Report
	at     time.Time
}

// Members returns the cluster's nodes, in the order in which they joined.
func (c *Cluster) Members() ([]Member, error) {
	var members []Member
	err := c.State.Read(func(v raftfsm.View) { members = c.MembersIn(v) })
	return members, err
}

// MembersIn is Members for a caller that is already reading the state.
func (c *Cluster) MembersIn(v raftfsm.View) []Member {
	servers, nodes := c.Replica.Servers(), v.Nodes()
	members := make([]Member, len(nodes))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, node := range nodes {
		heard := c.reports[node.ID]
		members[i] = Member{Node: node, Peer: c.gossip.Peer(node.ID), Votes: servers[node.ID], Report: heard.report, Heard: heard.at}
	}
	return members
}

// Report sends this node's report straight to the leader, and brings back its
// divisions, and a Voucher for the Purger. None goes through Raft.
func (c *Cluster) Report(ctx context.Context, report pipeline.Report) ([]pipeline.Division, error) {
	asked := time.Now()
	answer, err := atLeader(ctx, c, reportCall.send, report, 0)
	if answer.Word != nil {
		c.purger.Offer(answer.Word.voucher(asked))
	}
	return answer.Divisions, err
}

// SetDivisions sets what this node, as leader, answers to reports.
func (c *Cluster) SetDivisions(divisions []pipeline.Division) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.divisions = divisions
}

func (c *Cluster) hear(_ context.Context, report pipeline.Report) (reportAnswer, error) {
	var answer reportAnswer
	if word, err := c.vouch(report.Node); err == nil {
		answer.Word = &word
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports[report.Node] = heardReport{report, time.Now()}
	answer.Divisions = c.divisions
	return answer, nil
}
