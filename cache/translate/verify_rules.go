package translate

import (
	"errors"
	"fmt"

	"lintel/cache/fb"
)

var errTooManyRules = errors.New("it lists more rules than it has room for")

// ruleReader reads every field of the rule sets. What they say is checked when they are compiled.
type ruleReader struct {
	room int // for the items of lists
}

func (v *ruleReader) count(items int) int {
	if v.room -= items; v.room < 0 {
		return 0
	}
	return items
}

func verifyRuleSets(t *fb.Tenant, room int) error {
	var (
		v     = ruleReader{room}
		names = map[string]bool{}
		set   fb.RuleSet
		r     fb.Rule
		route fb.Route
	)
	for i := range v.count(t.RuleSetsLength()) {
		t.RuleSets(&set, i)
		names[string(set.Name())] = true
		for j := range v.count(set.RulesLength()) {
			set.Rules(&r, j)
			if err := v.rule(&r); err != nil {
				return fmt.Errorf("rule set %d: %w", i, err)
			}
		}
	}
	for i := range t.RoutesLength() {
		t.Routes(&route, i)
		for j := range v.count(route.RuleSetsLength()) {
			if !names[string(route.RuleSets(j))] {
				return fmt.Errorf("route %d: it lacks a rule set", i)
			}
		}
	}
	if v.room < 0 {
		return errTooManyRules
	}
	return nil
}

func (v *ruleReader) rule(r *fb.Rule) error {
	var (
		c fb.Condition
		a fb.Action
	)
	r.Stop()
	for i := range v.count(r.WhenLength()) {
		r.When(&c, i)
		v.condition(&c)
	}
	for i := range v.count(r.ThenLength()) {
		r.Then(&a, i)
		a.OriginGroup()
		a.Percent()
		readHeaderEdit(a.RequestHeader(nil))
		readHeaderEdit(a.ResponseHeader(nil))
		readDestination(a.Redirect(nil))
		readDestination(a.Rewrite(nil))
		v.answer(a.Respond(nil))
		if err := verifyRouteCache(a.Cache(nil)); err != nil {
			return err
		}
	}
	return nil
}

func (v *ruleReader) condition(c *fb.Condition) {
	c.Field()
	c.Name()
	c.Op()
	c.Negate()
	for i := range v.count(c.ValuesLength()) {
		c.Values(i)
	}
	for i := range v.count(c.TransformsLength()) {
		c.Transforms(i)
	}
}

func (v *ruleReader) answer(a *fb.Answer) {
	if a == nil {
		return
	}
	a.Status()
	a.Body()
	a.ContentType()
	var h fb.HeaderEdit
	for i := range v.count(a.HeadersLength()) {
		a.Headers(&h, i)
		readHeaderEdit(&h)
	}
}

func readHeaderEdit(h *fb.HeaderEdit) {
	if h != nil {
		h.Op()
		h.Name()
		h.Value()
	}
}

func readDestination(d *fb.Destination) {
	if d != nil {
		d.Status()
		d.Scheme()
		d.Host()
		d.Path()
		d.Query()
		d.Fragment()
	}
}
