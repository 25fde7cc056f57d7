// Package cidrset answers whether an address is in one of many networks, or which label its network has,
// from bytes that may be mapped. Both are kept as the sorted addresses at which the answer changes, under
// a search tree whose nodes fill whole cache lines. So a lookup waits for memory two or three times,
// however the networks are spread, and allocates nothing.
//
// An IPv4-mapped address or network is taken for the IPv4 one. No other IPv6 network, not even ::/0,
// has an IPv4 address in it.
//
// A Set and a Map never change, and any number of goroutines may read one. Opening refuses bytes that are
// cut or damaged. Whatever they hold or later become, a lookup ends, and stays within them.
package cidrset
