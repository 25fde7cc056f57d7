// Package master is the master process, and the Client through which the node drives it.
//
// The master owns the listening sockets and writes the cache. It keeps one ingress and the workers
// in their seats, by adopting those that live and starting the rest, and it runs the tasters. The
// Client does the same for the master. Nobody depends on a parent: any process may die, and the
// others go on serving.
//
// # Concurrency
//
// A Client is safe for concurrent use. The master runs one Apply at a time, beside any number of
// other calls. Every wait for a worker is bounded, and a worker that owes an answer is not asked
// again until it has given it.
//
// The shield has one lock, which is held over every commit and never over a load. So a veto does not
// wait for an Apply. It is taken before a slot's lock and the trials' lock.
//
// # Signals
//
// SIGINT to the master drains and ends them all: the ingress, then the workers. So does SIGTERM,
// if a child got it too or no node is attached. SIGTERM to any one process alone gets it replaced.
//
// # Builds
//
// A master of another build than its node's makes way for one that is not. A master replaces its
// children of another build, each of which serves until its successor does.
//
// # Failure
//
// A revision's own fault is a Refusal, and the node's trouble is an error, after which the same
// Apply may be tried again. The master keeps its trials in memory, so after Restarted the node
// applies them again.
//
// A process that crashes, or that the watchdog condemns, has failed by itself. The master gathers what
// it left behind, and carries out what package shield makes of that. Vetoes and convictions outlive the master.
package master
