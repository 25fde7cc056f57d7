package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lintel/cache/tenant"
)

// Fault is something wrong in a file. Its Line is 0 if it is of the file as a whole.
type Fault struct {
	File string `json:"file"`
	tenant.FieldError
}

// String is FILE:LINE: path: message, as editors and build logs know it.
func (f Fault) String() string {
	if f.Path == "" {
		return f.place() + ": " + f.Message
	}
	return f.place() + ": " + f.Path + ": " + f.Message
}

func (f Fault) place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// Faults is an error of one line to each.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

func (f Faults) sorted() Faults {
	slices.SortStableFunc(f, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return f
}
