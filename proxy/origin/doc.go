// Package origin carries an exchange to one of a tenant's origins, and its reply back.
//
// A Group belongs to a revision. It chooses the origin, keeps affinity, and probes while it is in use.
// What it learns goes to package health, which all of a node's workers share.
//
// A Pool keeps Endpoints, with their connections, TLS sessions and DNS answers, and outlives
// revisions. An idle HTTP/1.1 connection has no goroutine and no buffer. Tenants share no connection,
// even to the same address, so that one cannot leave anything on a connection for another to read.
//
// Each dial, for whatever purpose, goes only to addresses that package guard has just allowed.
//
// A Survey connects to origins without a request, to tell a rollout whether they can be reached.
//
// Pools, Endpoints and Groups are safe for concurrent use. A Trip belongs to its exchange's goroutine.
// Whatever goes wrong becomes the exchange's Failure, with its blame.
package origin
