package tenant

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits on rules. That on one regular expression is expr.MaxRegexSize.
const (
	maxRuleSets        = 100
	maxRouteRuleSets   = 16
	maxRules           = 1000 // over all sets
	maxConditions      = 16
	maxActions         = 16
	maxConditionValues = 256
	maxTransforms      = 4
	maxOperandLength   = 1024
	maxTemplateLength  = 8 << 10
	maxAnswerLength    = 32 << 10
	maxAnswerHeaders   = 32
	maxRegexTotal      = 20_000 // instructions, over all sets
)

// Rule takes its actions on a request for which all of its conditions hold.
type Rule struct {
	// When is the conditions, all of which must hold. With none, the rule always acts.
	When []Condition `json:"when,omitempty"`
	// Then is the actions, in their order. Each item has one field.
	Then []Action `json:"then,omitempty"`
	// Stop skips the rules that follow, if this one acts.
	Stop bool `json:"stop,omitempty"`
}

func (rule *Rule) check(r *report, at *place) {
	if len(rule.When) > 0 {
		checkCount(r, at.field("when"), len(rule.When), maxConditions)
	}
	then := at.field("then")
	switch {
	case len(rule.Then) > 0:
		checkCount(r, then, len(rule.Then), maxActions)
	case !rule.Stop:
		r.fault(then, "is required, unless the rule is there to stop; write, for example, then: [{respond: {status: 403}}]")
	}
	known := scope{unsure: r.incomplete[at.field("when").path]}
	for _, c := range rule.When {
		known.groups, known.names = known.groups+c.groups, append(known.names, c.names...)
	}
	late := slices.IndexFunc(rule.When, func(c Condition) bool { return c.ofResponse() })
	for i := range rule.Then {
		action := &rule.Then[i]
		if kinds := action.kinds(); late >= 0 && len(kinds) == 1 && action.ResponseHeader == nil {
			r.fault(then.item(i).field(kinds[0]), "acts on the request, but when[%d] tests %s, which is known only later; such a rule can have only response_header actions",
				late, rule.When[late].Field)
		}
		action.checkTemplates(r, then.item(i), known)
	}
}

func (rule *Rule) answers() bool {
	return slices.ContainsFunc(rule.Then, func(a Action) bool { return a.Redirect != nil || a.Respond != nil })
}

// RuleSetNames returns the names of the rule sets, sorted.
func (d *Document) RuleSetNames() []string { return slices.Sorted(maps.Keys(d.RuleSets)) }

// checkRuleSets checks the sets' names and sizes. In a whole document it also checks what refers to them, and they to.
func (d *Document) checkRuleSets(r *report, root *place, whole bool) {
	if d.RuleSets == nil && !slices.ContainsFunc(d.Routes, func(rt Route) bool { return rt.RuleSets != nil }) {
		return
	}
	sets, names := root.field("rule_sets"), d.RuleSetNames()
	if len(names) > maxRuleSets {
		checkCount(r, sets, len(names), maxRuleSets)
		return
	}
	rules, regexSize := 0, 0
	for _, name := range names {
		if err := checkPartName(name); err != nil {
			r.fault(sets.field(name), "%v", err)
		}
		for _, rule := range d.RuleSets[name] {
			rules++
			for _, c := range rule.When {
				regexSize += c.regexSize
			}
		}
	}
	if rules > maxRules {
		r.fault(sets, "has %d rules in all; the limit is %d", rules, maxRules)
	}
	if regexSize > maxRegexTotal {
		r.fault(sets, "has regular expressions of %d instructions in all; the limit is %d; use equals, prefix or wildcard where they will do", regexSize, maxRegexTotal)
	}
	if whole && !r.unread[sets.path] {
		d.checkRuleSetUses(r, root, names)
		d.checkRuleGroups(r, root, names)
	}
}

func (d *Document) checkRuleSetUses(r *report, root *place, names []string) {
	if d.Routes == nil && len(names) > 0 && r.profile == nil {
		r.fault(root.field("routes"), "is required, because a rule set runs only on the routes that name it; write routes: [{rule_sets: [%s]}]", names[0])
	}
	for i, route := range d.Routes {
		for j, name := range route.RuleSets {
			if _, found := d.RuleSets[name]; !found {
				r.fault(root.field("routes").item(i).field("rule_sets").item(j), "there is no rule set %s; %s", quote(name), choicesAmong(name, names, "rule_sets"))
			}
		}
	}
}

func (d *Document) checkRuleGroups(r *report, root *place, names []string) {
	if r.unread["origins"] || r.unread["origin_groups"] {
		return
	}
	groups := d.GroupNames()
	for _, name := range names {
		for i, rule := range d.RuleSets[name] {
			for j, action := range rule.Then {
				if g := action.OriginGroup; g != nil && !slices.Contains(groups, g.Name) {
					at := root.field("rule_sets").field(name).item(i).field("then").item(j).field("origin_group")
					if !r.incomplete[at.path] {
						r.fault(at, "there is no origin group %s; %s", quote(g.Name), choicesAmong(g.Name, groups, "origin_groups"))
					}
				}
			}
		}
	}
}

func choicesAmong(written string, names []string, section string) string {
	if meant := nearest(written, names); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if len(names) == 0 {
		return "add it to " + section
	}
	return "there are " + clip(strings.Join(names, ", "), 2*maxQuotedLength)
}

func (rt *Route) checkRuleSets(r *report, at *place) {
	if len(rt.RuleSets) > 0 {
		checkCount(r, at, len(rt.RuleSets), maxRouteRuleSets)
	}
	for i, name := range rt.RuleSets {
		if err := checkPartName(name); err != nil {
			r.reject(at.item(i), "%v", err)
		} else if i < maxRouteRuleSets && slices.Contains(rt.RuleSets[:i], name) {
			r.fault(at.item(i), "%s is listed twice; a set runs once", quote(name))
		}
	}
}

// answersAll reports whether a route's rules leave no request for an origin.
func (d *Document) answersAll(rt *Route) bool {
	for _, name := range rt.RuleSets {
		for _, rule := range d.RuleSets[name] {
			switch {
			case rule.answers() && len(rule.When) == 0:
				return true
			case rule.Stop && !rule.answers():
				return false
			}
		}
	}
	return false
}

// needsOrigins is false for a tenant whose rules answer everything.
func (d *Document) needsOrigins() bool {
	return d.Routes == nil || len(d.RuleSets) == 0 ||
		slices.ContainsFunc(d.Routes, func(rt Route) bool { return !rt.onlyRedirects() && !d.answersAll(&rt) })
}
