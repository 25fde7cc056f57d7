// Package shelf stores opaque records for all of a node's workers. It knows nothing of HTTP.
//
// A record is one file, named by its key, written aside and renamed. A worker also keeps the records
// that it reads often in its own memory. A mapped table holds what the workers must agree on: a slot
// for each file, for the bounds and for eviction; version words, which keep the copies in memory
// true; and claims. The files are the truth, and a survey in the background makes the slots match them.
//
// Every method may be called from any goroutine. Processes share only atomic words and leases that
// run out, so one that is killed or stopped holds up nobody for long.
//
// Nothing is synced, and nothing is promised to stay: a record that is missing, cut or garbled is a
// miss. One that the disk does not take may be kept in the memory of the worker that put it. Only
// Delete, and a Put that reaches the disk, end such a copy in another worker.
package shelf
