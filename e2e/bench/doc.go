// Package bench measures Lintel beside its peers, and holds it to its targets.
// It is `make bench`: tests behind the build tag "bench", for Linux with two
// cores or more, and with nginx, haproxy, caddy, wrk, h2load and dig on the PATH.
//
// On the request path, a proxy runs on one core, and the origin and the load on another.
// Elsewhere everything shares all of them.
package bench
