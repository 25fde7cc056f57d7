// Package runner runs tenants' scripts in sandboxed processes, each of which serves one tenant for life.
//
// Run is the life of such a process. The master's Pool starts and ends them. A worker's Client makes a
// socket pair, has the master pass one end to a runner, and from then on calls the runner directly,
// one call at a time on each pair. A Pool and a Client are safe for concurrent use.
//
// A script has no effect but its answer, so a call that loses its runner is made again. A runner ends
// when the Pool asks, when a script is stuck, or when it has neither a master nor a worker left.
// Nothing that it sends is trusted, and its death is nobody else's concern.
package runner
