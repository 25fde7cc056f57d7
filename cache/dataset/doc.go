// Package dataset turns a GeoIP database or a list of addresses, as it was sent, into the file that workers
// map, and reads that file. Only Compile parses what came from outside, and it runs in a taster.
//
// Data never changes, and any number of goroutines may read it until it is closed.
//
// Compile refuses a file with a *Fault; any other error is the machine's. Map refuses a file that is cut or
// damaged. If that happens to one afterwards, its lookups find nothing, and Err says so from then on.
package dataset
