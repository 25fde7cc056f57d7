// Package proxy is a worker's request path: from a connection that the ingress has handed over, through
// a tenant's revision, to an origin and back.
//
// Every request is an exchange.Exchange that passes the same phases in the same order (Server.serve):
//
//	identify   give it an id, and drop what the client may not claim about itself
//	admit      find its tenant, and hold that tenant's live revision (in a division, perhaps
//	           the one before); or choose the relay
//	enforce    hold it against the tenant's limits, if it has any
//	announce   stop a loop, and add the forwarding headers
//	direct     match a route, and so choose an origin group; or redirect
//	fetch      ask an origin, or the tenant's shard
//	respond    send the reply, or say why there is none
//	conclude   count the outcome, and let the revision go
//
// A phase that fails the exchange skips ahead to respond. Nothing skips conclude. A tunnel starts after
// it, so that a WebSocket holds no revision.
//
// Revisions are loaded at their first request, and unloaded when they are no longer live, have long been
// idle, or the budget needs their room. What a tenant shares with others is looked up for each request (assembly).
//
// A Server's methods are safe for concurrent use. Each connection has one goroutine, and gets a second
// only for an upload, a dial, a slow origin or a tunnel. A panic in a phase costs one connection.
package proxy
