package posture

import (
	"fmt"
	"strings"
	"time"

	"lintel/node/plural"
)

// maxNamed is how many things a sentence names, and how many a part gives commands for.
const maxNamed = 5

const day = 24 * time.Hour

func first[T any](list []T) []T { return list[:min(len(list), maxNamed)] }

// some lists the first names out of total.
func some(names []string, total int) string {
	names = first(names)
	if more := total - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// span is a length of time in its largest unit that is worth having, rounded down.
func span(d time.Duration) string {
	switch {
	case d >= 2*day:
		return plural.Of(int(d/day), "day")
	case d >= 2*time.Hour:
		return plural.Of(int(d/time.Hour), "hour")
	}
	return plural.Of(int(max(d, 0)/time.Minute), "minute")
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }
