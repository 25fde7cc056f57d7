// Package conformance holds only tests: of the contract between a tenant's document and the data
// plane. Whatever the taster accepts, a worker loads, serves and releases, and a cache that came to
// its state step by step serves just as one that was built from scratch.
package conformance
