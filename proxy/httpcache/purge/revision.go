package purge

import "strconv"

// RevisionTag is the tag of all that is stored under one revision of a tenant or a profile.
func RevisionTag(name string, number uint64) string {
	return name + "@" + strconv.FormatUint(number, 10)
}
