package api

import (
	"net/netip"

	"lintel/node/dns"
	"lintel/pipeline"
)

// DNS is what a node would answer for the cluster's name.
type DNS struct {
	Name string            `json:"name"`
	TTL  pipeline.Duration `json:"ttl"`
	// Listening says whether this node has --dns.
	Listening bool `json:"listening"`
	// Region is the client's.
	Region string    `json:"region,omitempty"`
	A      DNSChoice `json:"a"`
	AAAA   DNSChoice `json:"aaaa"`
	Nodes  []DNSNode `json:"nodes"`
}

// DNSChoice is the answer for one family of addresses.
type DNSChoice struct {
	Tier      string       `json:"tier"`
	Addresses []netip.Addr `json:"addresses"`
}

// DNSNode says whether a node is in the answer.
type DNSNode struct {
	Name      string       `json:"name"`
	Region    string       `json:"region"`
	Addresses []netip.Addr `json:"addresses"`
	Health    dns.Health   `json:"health"`
	InAnswer  bool         `json:"in_answer"`
	Reason    string       `json:"reason,omitempty"`
}
