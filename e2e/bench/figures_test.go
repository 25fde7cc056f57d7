//go:build bench && linux

package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// figures holds each contender's result in each round. Lower is better.
type figures map[string][]float64

func (f figures) median(name string) float64 { return median(f[name]) }

func median(results []float64) float64 { return slices.Sorted(slices.Values(results))[len(results)/2] }

// ours is figures of Lintel alone.
func ours(results ...float64) figures { return figures{lintel: results} }

// bestPeer is the one with the lowest median. If none was measured, a target that names it is left out.
func (f figures) bestPeer() string {
	best := nginx
	for _, name := range []string{haproxy, caddy} {
		if len(f[name]) > 0 && (len(f[best]) == 0 || f.median(name) < f.median(best)) {
			best = name
		}
	}
	return best
}

// target bounds Lintel's figure: by a multiple of a peer's, or outright if peer is empty.
type target struct {
	factor float64
	peer   string
}

// table gathers the rows that docs/performance.md shows.
type table struct {
	names []string
	rows  []string
}

// add records a row, and fails the test for each target that it misses.
func (tb *table) add(t *testing.T, work string, f figures, targets ...target) {
	t.Helper()
	row := "| " + work + " |"
	for _, name := range tb.names {
		if len(f[name]) > 0 {
			row += fmt.Sprintf(" %s", round(f.median(name)))
		}
		if len(f[name]) > 1 {
			row += fmt.Sprintf(" (%s–%s)", round(slices.Min(f[name])), round(slices.Max(f[name])))
		}
		row += " |"
	}
	var verdicts []string
	for _, target := range targets {
		if len(f[lintel]) == 0 || target.peer != "" && len(f[target.peer]) == 0 {
			continue
		}
		got, verdict := f.median(lintel), "at most "+round(target.factor)
		if target.peer != "" {
			got /= f.median(target.peer)
			verdict = fmt.Sprintf("%.2f × %s, %s", got, target.peer, verdict)
		}
		if got > target.factor {
			verdict += ": **missed**"
			t.Errorf("%s: %s", work, verdict)
		}
		verdicts = append(verdicts, verdict)
	}
	tb.rows = append(tb.rows, row+" "+strings.Join(verdicts, "; ")+" |")
	t.Log(tb.rows[len(tb.rows)-1])
}

func (tb *table) print() {
	fmt.Printf("\n| Work | %s | Target |\n|%s\n%s\n\n",
		strings.Join(tb.names, " | "), strings.Repeat("---|", len(tb.names)+2), strings.Join(tb.rows, "\n"))
}

// round gives three digits, and never an exponent.
func round(figure float64) string {
	if math.Abs(figure) >= 100 {
		return fmt.Sprintf("%.0f", figure)
	}
	return fmt.Sprintf("%.3g", figure)
}
