// Package view lays the API's answers out for people: state and reason first, then the detail. It asks
// nothing and reads no clock, so each screen can be pinned in a test.
package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"lintel/node/cli/screen"
)

// maxNamed is how many of a list are named, before the rest are counted.
const maxNamed = 5

// View makes lines for a screen.
type View struct {
	*screen.Screen
	// Now is the time that others are told from.
	Now time.Time
}

// state paints one of the API's words by what it means.
func (v View) state(word string) screen.Text {
	tone := screen.Wary
	switch word {
	case "complete", "good", "passed", "pass", "alive", "healthy", "issued", "create":
		tone = screen.Good
	case "rolled_back", "failed", "fail", "dead", "unhealthy", "convicted", "quarantined", "expired", "delete":
		tone = screen.Bad
	case "pending", "skipped", "waived", "disabled", "left":
		tone = screen.Faint
	}
	return v.Paint(tone, strings.ReplaceAll(word, "_", " "))
}

// some names the first of a total.
func some(names []string, total int) string {
	names = names[:min(len(names), maxNamed)]
	if total > len(names) && len(names) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

func all(names []string) string { return orDash(some(names, len(names))) }

// orDash keeps a cell from being empty, which would shift the columns for awk and cut.
func orDash(text string) string { return cmp.Or(text, "-") }

func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// section is nothing if it has no lines.
func (v View) section(title string, lines []screen.Text) []screen.Text {
	if len(lines) == 0 {
		return nil
	}
	return append([]screen.Text{"", v.Paint(screen.Strong, title)}, indent(lines)...)
}

func indent(lines []screen.Text) []screen.Text {
	for i, line := range lines {
		if line != "" {
			lines[i] = "  " + line
		}
	}
	return lines
}
