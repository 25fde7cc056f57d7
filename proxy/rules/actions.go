package rules

import (
	"bytes"
	"fmt"
	"slices"

	"lintel/cache/fb"
	"lintel/cache/tenant/expr"
)

// call compiles a rule's call of an edge action.
func (c *ruleCompiler) call(name []byte) action {
	var a fb.EdgeAction
	for i := range c.tenant.ActionsLength() {
		if c.tenant.Actions(&a, i); bytes.Equal(a.Name(), name) {
			return action{calls: &i}
		}
	}
	c.fail(fmt.Errorf("there is no action %q", name))
	return action{}
}

// Call adds one of the tenant's edge actions, by its index, to those that the request is due.
func (r *Run) Call(index int) {
	if !slices.Contains(r.calls, index) {
		r.calls = append(r.calls, index)
	}
}

// Calls returns them, each once, in the order that they were first added.
func (r *Run) Calls() []int { return r.calls }

// Variables returns, by name, the variables of which the request has one value. Those that it lacks are left out.
func (f *Facts) Variables() map[string]string {
	all := make(map[string]string, 2*len(expr.Fields))
	for i, name := range expr.Fields {
		field := expr.Field(i)
		if field.Named() || field.OfResponse() || field == expr.Body || field == expr.Country && !f.hasCountries() {
			continue
		}
		s := newSelector(field, "", 0)
		f.some(&s, func(value []byte) bool {
			all[name] = string(value)
			return true
		})
	}
	return all
}

// SafeHeaderValue makes a text fit for a header, as a rule does with a variable.
func SafeHeaderValue(text string) []byte {
	return bytes.Trim(appendForHeader(nil, []byte(text)), " \t")
}

// SafePath makes a text fit for a path, as a rewrite does. It reports false if that has a dot segment.
func SafePath(text string) (path []byte, ok bool) {
	var f Facts
	path = appendEscaped(nil, []byte(text), pathMarks, true)
	return f.rooted(path), !f.climbs(path)
}

// SafeQuery makes a text fit for a query, as a rewrite does.
func SafeQuery(text string) []byte { return appendEscaped(nil, []byte(text), queryMarks, true) }
