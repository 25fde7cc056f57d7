// Package acme orders and renews the certificates of tenants that have tls.acme, and has every node
// answer the authority's challenges.
//
// Only the leader orders. All that it knows is in Raft's queue, written before it is acted on, so a
// new leader goes on with the same order. A certificate is then stored as a shared thing, and
// travels as any change does.
//
// A failure of one host backs that host off. One of the authority, or a limit on the account, holds
// all of them. Traffic waits for neither. A Poster is safe for concurrent use.
package acme
