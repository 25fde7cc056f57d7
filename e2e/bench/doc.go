// Package bench measures Lintel beside its peers, and holds it to its targets.
// It is `make bench`: tests behind the build tag "bench", for Linux with two
// cores or more, and with nginx, haproxy, caddy, wrk and h2load on the PATH.
//
// A proxy that is compared runs on one core. The origin and the load run on another.
package bench
