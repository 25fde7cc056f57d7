// Package shield decides what a node does when its own processes fail: which revision is to blame,
// which are only suspects, and what a tenant goes back to. The master carries the decisions out.
//
// Journal remembers recent swaps and vetoes. Inquest weighs workers' failures: it nominates tenants of
// any age, bisects them among quarantine workers, convicts and paroles. Retrial bisects across the lives
// of masters. None of them reads a clock or touches a process. The Journal keeps swaps in a table on
// disk, so that neither the heap nor a start grows with them, and the Inquest's Docket is a small file.
//
// Nothing here is safe for concurrent use. A record that cannot be read back is skipped, which costs
// the node a memory and never its start.
package shield
