package handoff

// Causes is a set of tenants, by their keys, that fits in a word. One tenant in 64 is taken for any
// that is in it.
type Causes uint64

// CauseOf returns the set of one tenant.
func CauseOf(key uint64) Causes { return 1 << (key % 64) }

// Has reports whether the tenant may be in the set.
func (c Causes) Has(key uint64) bool { return c&CauseOf(key) != 0 }
