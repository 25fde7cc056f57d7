// Package raftfsm holds what the cluster has agreed: its nodes and their rings,
// the policy, every tenant's revisions, and the rollouts between them.
//
// A Replica is this node's part in Raft. A Command is a log entry; State is
// what the entries add up to, kept in bbolt together with the index applied, so
// that a restart replays nothing and the heap holds none of it.
//
// Raft copies an entry to every node at once, so whatever Apply interprets can
// break every node at once. Documents are therefore opaque bytes here: Apply
// only stores and compares. If it cannot (a full disk, an entry from a newer
// build), the State stops for good rather than skip an entry; see State.Failed.
//
// All exported methods are safe for concurrent use, except a View's.
package raftfsm
