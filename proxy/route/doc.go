// Package route decides which of a tenant's routes a request takes, and what target its origin sees.
//
//	target → Resolve → Table.Match → Match.OriginTarget
//
// Routes have no order. The protocol narrows them, then the host (exact before wildcard, with no
// falling back), then the path (exact, and then the longest prefix).
//
// A Table never changes and points into no mapping, so any number of goroutines may share it.
// Serving a request allocates nothing, given room in dst, and reports failure with a false result.
package route
