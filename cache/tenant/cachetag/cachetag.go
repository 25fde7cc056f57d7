// Package cachetag names the tags that Lintel itself gives to stored responses, so that the workers
// that store them and the state machine that purges them agree. It keeps no state.
package cachetag

import "strconv"

// OfRevision is the tag of all that is stored under one revision of a tenant or a profile.
func OfRevision(name string, number uint64) string {
	return name + "@" + strconv.FormatUint(number, 10)
}
