package tenant

import (
	"strings"

	"github.com/xrash/smetrics"
)

// nearest returns the name that word is most likely a misspelling of, or "" if none is close.
func nearest(word string, names []string) string {
	word = strings.ToLower(word)
	best, fewest := "", 0
	for _, spelling := range names {
		name := strings.ToLower(spelling)
		// A swap of two letters is two edits, and "hostnames" is nearer to "hosts" than edits say.
		allowed := max(2, len(name)/3)
		if strings.HasPrefix(word, strings.TrimSuffix(name, "s")) {
			allowed = len(name)
		}
		if len(word) > len(name)+allowed {
			continue
		}
		edits := smetrics.WagnerFischer(word, name, 1, 1, 1)
		if edits <= allowed && (best == "" || edits < fewest) {
			best, fewest = spelling, edits
		}
	}
	return best
}
