// Package purge tells a node's workers which stored responses must no longer be served. It never
// touches a response: each carries a Stamp from before it was fetched, and is void if a later purge
// covers it. So a purge costs the same however much it covers.
//
// `lintel node` is the one Writer, and each worker has a Reader. They share a directory, with a mapped
// table that says when each tenant was last purged, and a file for each tenant that says of what.
// Nobody locks it, and no message is sent. The table has a lease, which the writer renews while it
// knows of every purge.
//
// A Reader is safe for concurrent use, and a Writer is not. Whatever is missing, damaged or in doubt
// voids more, never less.
package purge
