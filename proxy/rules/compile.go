package rules

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/fb"
	"lintel/cache/tenant/expr"
	"lintel/proxy/httpcache"
)

// Program is the rule sets of one route, in their order.
type Program struct {
	sets  [][]rule
	names []string
}

type rule struct {
	test     Test
	actions  []action     // on the request
	edits    []headerEdit // of the response
	stop     bool
	lateForm bool // an edit of the response reads the form, which is gone by then
}

// action has one of its pointers, or else chooses group.
type action struct {
	header            *headerEdit
	redirect, rewrite *destination
	answer            *answer
	cache             *httpcache.Policy
	calls             *int // an index of the tenant's edge actions
	group, percent    int
}

type answer struct {
	status  int
	body    *template
	headers []headerEdit
}

// Compiler compiles each of a tenant's rule sets once, however many routes run it.
type Compiler struct {
	tenant *fb.Tenant
	sets   map[string][]rule
}

// NewCompiler returns one for a linked tenant.
func NewCompiler(t *fb.Tenant) Compiler { return Compiler{tenant: t} }

// Program returns nil for a route that has no rule sets.
func (c *Compiler) Program(route *fb.Route) (*Program, error) {
	if route.RuleSetsLength() == 0 {
		return nil, nil
	}
	if c.sets == nil {
		c.sets = map[string][]rule{}
	}
	program := new(Program)
	for i := range route.RuleSetsLength() {
		name := string(route.RuleSets(i))
		if _, compiled := c.sets[name]; !compiled {
			set, err := c.set(name)
			if err != nil {
				return nil, fmt.Errorf("rule set %q: %w", name, err)
			}
			c.sets[name] = set
		}
		program.sets, program.names = append(program.sets, c.sets[name]), append(program.names, name)
	}
	return program, nil
}

func (c *Compiler) set(name string) ([]rule, error) {
	var (
		set    fb.RuleSet
		source fb.Rule
	)
	for i := range c.tenant.RuleSetsLength() {
		if c.tenant.RuleSets(&set, i); string(set.Name()) != name {
			continue
		}
		var all []rule
		for j := range set.RulesLength() {
			set.Rules(&source, j)
			r, err := (&ruleCompiler{tenant: c.tenant}).rule(&source)
			if err != nil {
				return nil, fmt.Errorf("rule %d: %w", j, err)
			}
			all = append(all, r)
		}
		return all, nil
	}
	return nil, errors.New("the tenant does not have it")
}

// ruleCompiler gathers the faults of one rule, and what its templates read.
type ruleCompiler struct {
	tenant        *fb.Tenant
	readsCaptures bool
	err           error
}

func (c *ruleCompiler) rule(source *fb.Rule) (rule, error) {
	r := rule{stop: source.Stop()}
	var a fb.Action
	for i := range source.ThenLength() {
		source.Then(&a, i)
		if h := a.ResponseHeader(nil); h != nil {
			edit := c.edit(h)
			r.edits, r.lateForm = append(r.edits, edit), r.lateForm || edit.value.reads(expr.FormArg)
		} else {
			r.actions = append(r.actions, c.action(&a))
		}
	}
	var err error
	r.test, err = CompileTest(source.WhenLength(), source.When, c.readsCaptures)
	if len(r.test.late) > 0 && len(r.actions) > 0 {
		c.fail(errors.New("it acts on the request, but tests the response"))
	}
	return r, errors.Join(c.err, err)
}

func (c *ruleCompiler) fail(err error) { c.err = errors.Join(c.err, err) }

func (c *ruleCompiler) action(source *fb.Action) action {
	if h := source.RequestHeader(nil); h != nil {
		edit := c.edit(h)
		edit.loose = true
		return action{header: &edit}
	}
	if d := source.Redirect(nil); d != nil {
		return action{redirect: c.destination(d)}
	}
	if d := source.Rewrite(nil); d != nil {
		return action{rewrite: c.destination(d)}
	}
	if a := source.Respond(nil); a != nil {
		return action{answer: c.answer(a)}
	}
	if name := source.Action(); name != nil {
		return c.call(name)
	}
	if policy := source.Cache(nil); policy != nil {
		return action{cache: new(httpcache.Compile(policy))}
	}
	var group fb.OriginGroup
	for i := range c.tenant.OriginGroupsLength() {
		if c.tenant.OriginGroups(&group, i); string(group.Name()) == string(source.OriginGroup()) {
			return action{group: i, percent: int(source.Percent())}
		}
	}
	c.fail(fmt.Errorf("there is no origin group %q", source.OriginGroup()))
	return action{}
}

func (c *ruleCompiler) template(text []byte, in setting) *template {
	t, err := compileTemplate(text, in)
	c.fail(err)
	c.readsCaptures = c.readsCaptures || t.reads(expr.Capture)
	return t
}

func (c *ruleCompiler) edit(source *fb.HeaderEdit) headerEdit {
	op, known := expr.Edits.Find(string(source.Op()))
	name := slices.Clip(slices.Clone(source.Name()))
	e := headerEdit{op: op, name: name, value: c.template(source.Value(), inHeader), separator: separatorOf(name)}
	if !known || !httpguts.ValidHeaderFieldName(string(name)) || e.value == nil && op != expr.Delete {
		c.fail(errors.New("a header's edit lacks an op, a name or a value"))
	}
	return e
}

func (c *ruleCompiler) destination(source *fb.Destination) *destination {
	return &destination{
		status: int(source.Status()), scheme: string(source.Scheme()),
		host: c.template(source.Host(), inHost), path: c.template(source.Path(), inPath),
		query: c.template(source.Query(), inQuery), fragment: c.template(source.Fragment(), inQuery),
	}
}

func (c *ruleCompiler) answer(source *fb.Answer) *answer {
	a := &answer{status: int(source.Status()), body: c.template(source.Body(), settingOfBody(source.ContentType()))}
	if kind := source.ContentType(); kind != nil {
		value := &template{parts: []part{{text: appendForHeader(nil, kind)}}}
		a.headers = append(a.headers, headerEdit{op: expr.Set, name: []byte("Content-Type"), value: value})
	}
	var h fb.HeaderEdit
	for i := range source.HeadersLength() {
		source.Headers(&h, i)
		a.headers = append(a.headers, c.edit(&h))
	}
	return a
}

// What compiled rules take of the heap, in bytes, besides their texts.
const (
	ruleCost, conditionCost, valueCost, actionCost = 150, 250, 40, 300
	patternCost, instructionCost                   = 1000, 150
)

// Cost estimates the heap that a tenant's rules take once they are compiled.
func Cost(t *fb.Tenant) (cost int) {
	if t.RuleSetsLength() == 0 {
		return 0
	}
	var (
		set fb.RuleSet
		r   fb.Rule
		c   fb.Condition
	)
	for i := range t.RuleSetsLength() {
		t.RuleSets(&set, i)
		for j := range set.RulesLength() {
			set.Rules(&r, j)
			cost += ruleCost + actionCost*r.ThenLength()
			for k := range r.WhenLength() {
				r.When(&c, k)
				cost += conditionsCost(&c)
			}
		}
	}
	return cost
}

func conditionsCost(c *fb.Condition) int {
	cost := conditionCost + valueCost*c.ValuesLength()
	for i := 0; string(c.Op()) == expr.Ops[expr.Regex] && i < c.ValuesLength(); i++ {
		pattern, _ := expr.ParsePattern(string(c.Values(i))) // compiling reports it
		cost += patternCost + instructionCost*pattern.Size
	}
	return cost
}
