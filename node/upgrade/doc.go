// Package upgrade moves a running node, and a cluster node by node, to another build, and back.
//
// A node copies the new program and its own into its data directory, checks the new one, writes a
// Record and becomes the new program by exec. That one finds the Record, and is on probation: the
// master brings the other processes over, while the Agent watches them. If they fail, it execs the
// old copy, which brings them back in the same way.
//
// In a cluster, the leader gives out turns through Raft, and each node takes its own from the state.
// So no call between nodes, and no route, ever names a file.
//
// Run does one thing at a time, and an Agent's other methods are safe beside it. A node that dies on
// probation leaves its Record behind, and goes back when it is next started.
package upgrade
