// Package shield decides what a node does when its own processes fail: which revision is to blame,
// which are only suspects, and what a tenant goes back to. The master carries the decisions out.
//
// Journal remembers recent swaps and vetoes, and weighs a worker's failure. Inquest bisects suspects
// among quarantine workers, and Retrial does so across the lives of masters. None of them reads a
// clock or touches a process. The Journal alone does I/O: it keeps swaps in a table on disk, so that
// neither the heap nor a start grows with them.
//
// Nothing here is safe for concurrent use. A record that cannot be read back is skipped, which costs
// the node a memory and never its start.
package shield
