// Package dns sends visitors to the nodes that can serve them. It is the authoritative server for the
// policy's name, and for TENANT.name.
//
// A Directory follows the local state and gossip, so it needs no quorum, and keeps a Zone: a snapshot that
// never changes. A Server answers from the latest. The choice of nodes is a pure function of a Zone and a
// client. A query reads nothing else, but for one tenant's placement.
//
// All are safe for concurrent use. Where all nodes look unwell the fault may be in the one that looks,
// so that never empties an answer.
package dns
