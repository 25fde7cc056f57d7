package api

import (
	"net/netip"

	"lintel/node/dns"
	"lintel/pipeline"
)

// DNS is what a node would answer for the cluster's name.
type DNS struct {
	// Name is the cluster's.
	Name string `json:"name"`
	// TTL is that of the answers.
	TTL pipeline.Duration `json:"ttl"`
	// Listening says whether this node has --dns.
	Listening bool `json:"listening"`
	// Region is the client's.
	Region string `json:"region,omitempty"`
	// A is the answer for IPv4.
	A DNSChoice `json:"a"`
	// AAAA is the answer for IPv6.
	AAAA  DNSChoice `json:"aaaa"`
	Nodes []DNSNode `json:"nodes"`
}

// DNSChoice is the answer for one family of addresses.
type DNSChoice struct {
	// Tier is the kind of nodes that the answer had to make do with.
	Tier string `json:"tier"`
	// Addresses are those in the answer.
	Addresses []netip.Addr `json:"addresses"`
}

// DNSNode says whether a node is in the answer.
type DNSNode struct {
	// Name is the node's.
	Name string `json:"name"`
	// Region is its --region.
	Region string `json:"region"`
	// Addresses are its public ones.
	Addresses []netip.Addr `json:"addresses"`
	Health    dns.Health   `json:"health"`
	// InAnswer says whether one of them is given.
	InAnswer bool `json:"in_answer"`
	// Reason says why none is.
	Reason string `json:"reason,omitempty"`
}
