package rules

import (
	"lintel/cache/fb"
	"lintel/cache/tenant/expr"
)

// Redirect is a redirect outside a rule set.
type Redirect struct {
	to *destination
	// ReadsCaptures says that its Test must keep them.
	ReadsCaptures bool
}

// CompileRedirect compiles one.
func CompileRedirect(source *fb.Destination) (*Redirect, error) {
	var c ruleCompiler
	to := c.destination(source)
	return &Redirect{to, c.readsCaptures}, c.err
}

// To follows a Test that has just held. The location is valid until f is Reset. It may fail the exchange.
func (r *Redirect) To(f *Facts, held *Test) (status int, location []byte) {
	return r.to.status, r.to.location(f, f.captures[len(f.captures)-held.captures:])
}

// Page is the template of a body, whose variables are escaped as its type demands.
type Page struct{ body *template }

// CompilePage returns nil if the answer has no body.
func CompilePage(source *fb.Answer) (*Page, error) {
	body, err := compileTemplate(source.Body(), settingOfBody(source.ContentType()))
	if body == nil {
		return nil, err
	}
	return &Page{body}, err
}

// For returns text that nobody may write to, and that is valid until f is Reset. It may fail the exchange.
func (p *Page) For(f *Facts) []byte { return p.body.expand(f, nil) }

// Variable is a named field of a request, such as one cookie.
type Variable struct{ selector selector }

// NewVariable returns one.
func NewVariable(field expr.Field, name string) Variable {
	return Variable{newSelector(field, name, 0)}
}

// Some reports whether visit accepts any of the variable's values. A value is valid only during its visit.
func (v *Variable) Some(f *Facts, visit func([]byte) bool) bool { return f.some(&v.selector, visit) }

// TestCost is Cost for a rule outside a rule set. It takes the accessors of its conditions.
func TestCost(count int, at func(*fb.Condition, int) bool) int {
	var c fb.Condition
	cost := ruleCost + actionCost
	for i := range count {
		at(&c, i)
		cost += conditionsCost(&c)
	}
	return cost
}
