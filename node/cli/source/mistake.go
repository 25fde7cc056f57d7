package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lintel/cache/tenant"
)

// Mistake is something wrong in a file. Its Line is 0 if it is of the file as a whole.
type Mistake struct {
	File string `json:"file"`
	tenant.FieldError
}

// String is FILE:LINE: path: message, as editors and build logs know it.
func (m Mistake) String() string {
	if m.Path == "" {
		return m.place() + ": " + m.Message
	}
	return m.place() + ": " + m.Path + ": " + m.Message
}

func (m Mistake) place() string {
	if m.Line == 0 {
		return m.File
	}
	return fmt.Sprintf("%s:%d", m.File, m.Line)
}

// Mistakes is an error of one line to each.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.String()
	}
	return strings.Join(lines, "\n")
}

func (m Mistakes) sorted() Mistakes {
	slices.SortStableFunc(m, func(a, b Mistake) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return m
}
