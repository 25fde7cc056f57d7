// Package share divides a worker among the tenants that want it.
//
// Room (connections, requests, memory) is first come, first served until it runs out. Then whoever
// holds the most gives way. Time is free until work waits for a core while more than one tenant is
// active on the node. Then every tenant gets the same allowance, which falls until the waiting stops,
// and one that wants more queues for its turns.
//
// The ledger and the governor decide, and neither does I/O nor reads a clock. A Scheduler puts one
// mutex around them, and is safe for concurrent use. It knows only tenants that hold or owe something.
//
// Whatever cannot be had is a Cause for shedding. Nothing else fails: without its shared file a worker
// sees only its own tenants, and without its pipe it goes by how late its timer is.
package share
