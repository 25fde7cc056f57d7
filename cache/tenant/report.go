package tenant

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// place is a position in a document, whether or not the document has anything there.
type place struct {
	parent *place
	path   string
	line   int
	node   *node // nil if there is nothing
	// under is what the tenant's profile has here, and inherited says that the value comes from there.
	under     *node
	inherited bool
}

func (p *place) field(key string) *place {
	if p.node != nil {
		for _, m := range p.node.members {
			if m.key == key {
				return p.member(m)
			}
		}
	}
	return p.member(member{key: key, line: p.line})
}

func (p *place) member(m member) *place {
	child := &place{parent: p, line: m.line, node: m.value, under: p.under.field(m.key)}
	child.inherited = p.inherited || !child.node.present() && child.under.present()
	switch {
	case m.key == "" || strings.ContainsFunc(m.key, needsQuotesInPath):
		child.path = p.path + "[" + strconv.Quote(m.key) + "]"
	case p.path == "":
		child.path = m.key
	default:
		child.path = p.path + "." + m.key
	}
	return child
}

func needsQuotesInPath(r rune) bool {
	return strings.ContainsRune(` .[]"`, r) || !strconv.IsPrint(r)
}

func (p *place) item(index int) *place {
	child := &place{parent: p, path: p.path + "[" + strconv.Itoa(index) + "]", line: p.line, inherited: p.inherited}
	if p.node != nil && index < len(p.node.items) {
		child.node = p.node.items[index]
		child.line = child.node.line
	}
	return child
}

// report collects the faults of one document.
type report struct {
	errors Errors
	// unread holds the paths whose values could not be decoded. Checks find zero values there,
	// and what they say about those would only be noise.
	unread map[string]bool
	// incomplete holds the paths that have something unread at or below them.
	incomplete map[string]bool

	now         time.Time // zero if dates are not to be checked
	secrets     secrets
	refuseFault bool
	checkOrigin func(OriginURL) error
	checkScript func(source string) error
	folder      string // of the document; "" for a tenant
	shared      Lookup
	datasets    []datasetUse
	profile     *place // the tenant's field of that name, once the profile is merged in
}

// fault records a fault, unless it follows from one that is known.
func (r *report) fault(at *place, format string, args ...any) {
	for p := at; p != nil; p = p.parent {
		if r.unread[p.path] {
			return
		}
	}
	fault := FieldError{Path: at.path, Line: at.line, Message: fmt.Sprintf(format, args...)}
	if at.inherited {
		fault.Line, fault.Message = r.profile.line, fmt.Sprintf("in the profile %s: %s", quote(r.profile.node.text), fault.Message)
	}
	r.errors = append(r.errors, fault)
}

// reject records a fault that leaves nothing at its place to be checked.
func (r *report) reject(at *place, format string, args ...any) {
	r.fault(at, format, args...)
	r.skip(at)
}

func (r *report) skip(at *place) {
	if r.unread == nil {
		r.unread, r.incomplete = map[string]bool{}, map[string]bool{}
	}
	r.unread[at.path] = true
	for p := at; p != nil; p = p.parent {
		r.incomplete[p.path] = true
	}
}

func (r *report) sorted() Errors {
	slices.SortStableFunc(r.errors, func(a, b FieldError) int { return cmp.Compare(a.Line, b.Line) })
	if len(r.errors) <= maxErrors {
		return r.errors
	}
	rest := r.errors[maxErrors:]
	return slices.Concat(r.errors[:maxErrors],
		refusal(rest[0].Line, "only the first %d of %d faults are listed", maxErrors, len(r.errors)))
}
