// Package certs owns the keys with which a worker ends TLS: a tenant's own certificate (Set), the
// cluster's authority, which signs for tenants that have none (Issuer), and the keys of session tickets,
// which a node's workers share through files (Tickets).
//
// Everything here is safe for concurrent use, and is told the time. A tenant's keys fail when they are
// loaded, never later. An authority that cannot be read fails only the handshakes that need it, and ticket
// keys that cannot be shared cost only resumption on other workers.
package certs
