package admin

import (
	"net/http"
	"strconv"
	"strings"

	"lintel/raftfsm"
)

// A tenant's ETag is the number of its wanted revision, which is never reused.
func etag(revision uint64) string { return `"` + strconv.FormatUint(revision, 10) + `"` }

// precondition reads If-Match and If-None-Match. The state checks them as it
// applies the change, so of two racing writers only one can win.
func precondition(r *http.Request) (p raftfsm.Precondition) {
	p.Exists, p.OneOf = etags(r.Header.Values("If-Match"))
	p.Absent, p.NoneOf = etags(r.Header.Values("If-None-Match"))
	return p
}

func etags(lines []string) (star bool, revisions []uint64) {
	for _, line := range lines {
		for tag := range strings.SplitSeq(line, ",") {
			if tag = strings.TrimSpace(tag); tag == "*" {
				star = true
				continue
			}
			// Shells eat the quotes. A tag that is not ours becomes 0, which matches nothing.
			revision, _ := strconv.ParseUint(strings.Trim(tag, `"`), 10, 63)
			revisions = append(revisions, revision)
		}
	}
	return star, revisions
}
