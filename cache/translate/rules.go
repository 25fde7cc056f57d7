package translate

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/tenant/expr"
)

const plainText = "text/plain; charset=utf-8"

// optionalVector leaves out a list that is empty.
func optionalVector[T any](b *flatbuffers.Builder, items []T, write func(*flatbuffers.Builder, T) flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	if len(items) == 0 {
		return absent
	}
	return vector(b, items, write)
}

func texts[T ~string](b *flatbuffers.Builder, items []T) flatbuffers.UOffsetT {
	return optionalVector(b, items, func(b *flatbuffers.Builder, item T) flatbuffers.UOffsetT { return b.CreateString(string(item)) })
}

// givenText tells an empty text from none.
func givenText[T ~string](b *flatbuffers.Builder, text *T) flatbuffers.UOffsetT {
	if text == nil {
		return absent
	}
	return b.CreateString(string(*text))
}

func ruleSets(b *flatbuffers.Builder, doc *tenant.Document) flatbuffers.UOffsetT {
	if len(doc.RuleSets) == 0 {
		return absent
	}
	return vector(b, doc.RuleSetNames(), func(b *flatbuffers.Builder, name string) flatbuffers.UOffsetT {
		return ruleSet(b, name, doc.RuleSets[name])
	})
}

func ruleSet(b *flatbuffers.Builder, called string, all []tenant.Rule) flatbuffers.UOffsetT {
	name, rules := b.CreateString(called), optionalVector(b, all, rule)
	fb.RuleSetStart(b)
	fb.RuleSetAddName(b, name)
	fb.RuleSetAddRules(b, rules)
	return fb.RuleSetEnd(b)
}

func rule(b *flatbuffers.Builder, r tenant.Rule) flatbuffers.UOffsetT {
	when, then := optionalVector(b, r.When, condition), optionalVector(b, r.Then, action)
	fb.RuleStart(b)
	fb.RuleAddWhen(b, when)
	fb.RuleAddThen(b, then)
	fb.RuleAddStop(b, r.Stop)
	return fb.RuleEnd(b)
}

func condition(b *flatbuffers.Builder, c tenant.Condition) flatbuffers.UOffsetT {
	field, name, op := b.CreateSharedString(c.Field), optionalString(b, c.Name), b.CreateSharedString(c.Op)
	values, transforms := texts(b, c.Values), texts(b, c.Transforms)
	fb.ConditionStart(b)
	fb.ConditionAddField(b, field)
	fb.ConditionAddName(b, name)
	fb.ConditionAddOp(b, op)
	fb.ConditionAddValues(b, values)
	fb.ConditionAddTransforms(b, transforms)
	fb.ConditionAddNegate(b, c.Negate)
	return fb.ConditionEnd(b)
}

func action(b *flatbuffers.Builder, a tenant.Action) flatbuffers.UOffsetT {
	add, body := fb.ActionAddCache, routeCache(b, a.Cache)
	switch {
	case a.RequestHeader != nil:
		add, body = fb.ActionAddRequestHeader, headerEdit(b, *a.RequestHeader)
	case a.ResponseHeader != nil:
		add, body = fb.ActionAddResponseHeader, headerEdit(b, *a.ResponseHeader)
	case a.Redirect != nil:
		add, body = fb.ActionAddRedirect, destination(b, *a.Redirect, http.StatusFound)
	case a.Rewrite != nil:
		add, body = fb.ActionAddRewrite, destination(b, tenant.Redirect{Path: a.Rewrite.Path, Query: a.Rewrite.Query}, 0)
	case a.Respond != nil:
		add, body = fb.ActionAddRespond, answer(b, a.Respond)
	case a.Action != "":
		add, body = fb.ActionAddAction, b.CreateString(a.Action)
	case a.OriginGroup != nil:
		add, body = fb.ActionAddOriginGroup, b.CreateString(a.OriginGroup.Name)
	}
	fb.ActionStart(b)
	add(b, body)
	if g := a.OriginGroup; g != nil && g.Percent != nil {
		fb.ActionAddPercent(b, byte(*g.Percent))
	}
	return fb.ActionEnd(b)
}

func headerEdit(b *flatbuffers.Builder, h tenant.HeaderEdit) flatbuffers.UOffsetT {
	op, name, value := b.CreateSharedString(h.Op), b.CreateString(h.Name), givenText(b, h.Value)
	fb.HeaderEditStart(b)
	fb.HeaderEditAddOp(b, op)
	fb.HeaderEditAddName(b, name)
	fb.HeaderEditAddValue(b, value)
	return fb.HeaderEditEnd(b)
}

func destination(b *flatbuffers.Builder, d tenant.Redirect, usualStatus uint32) flatbuffers.UOffsetT {
	scheme, host, path := optionalString(b, d.Scheme), optionalString(b, d.Host), optionalString(b, d.Path)
	query, fragment := givenText(b, d.Query), optionalString(b, d.Fragment)
	fb.DestinationStart(b)
	fb.DestinationAddScheme(b, scheme)
	fb.DestinationAddHost(b, host)
	fb.DestinationAddPath(b, path)
	fb.DestinationAddQuery(b, query)
	fb.DestinationAddFragment(b, fragment)
	fb.DestinationAddStatus(b, uint16(cmp.Or(orZero(d.Status), usualStatus)))
	return fb.DestinationEnd(b)
}

func answer(b *flatbuffers.Builder, a *tenant.Answer) flatbuffers.UOffsetT {
	contentType := a.ContentType
	if a.Body != "" {
		contentType = cmp.Or(contentType, plainText)
	}
	body, kind := optionalString(b, string(a.Body)), optionalString(b, contentType)
	headers := optionalVector(b, a.HeaderNames(), func(b *flatbuffers.Builder, name string) flatbuffers.UOffsetT {
		return headerEdit(b, tenant.HeaderEdit{Op: expr.Edits[expr.Append], Name: name, Value: new(a.Headers[name])})
	})
	fb.AnswerStart(b)
	fb.AnswerAddBody(b, body)
	fb.AnswerAddContentType(b, kind)
	fb.AnswerAddHeaders(b, headers)
	fb.AnswerAddStatus(b, uint16(cmp.Or(orZero(a.Status), http.StatusOK)))
	return fb.AnswerEnd(b)
}

// ruleSets merges by name: a tenant's set replaces its profile's whole. A part that is tried alone
// gets an empty set for each that it leaves to another.
func (l linker) ruleSets(own *fb.Tenant) flatbuffers.UOffsetT {
	sets := map[string]flatbuffers.UOffsetT{}
	for part, t := range l.root.tenants() {
		var set fb.RuleSet
		for i := range t.RuleSetsLength() {
			t.RuleSets(&set, i)
			sets[string(set.Name())] = part.start - set.Table().Pos
		}
	}
	var route fb.Route
	for i := 0; l.alone && i < own.RoutesLength(); i++ {
		own.Routes(&route, i)
		for j := range route.RuleSetsLength() {
			if name := string(route.RuleSets(j)); sets[name] == absent {
				sets[name] = ruleSet(l.b, name, nil)
			}
		}
	}
	return optionalVector(l.b, slices.Sorted(maps.Keys(sets)), func(_ *flatbuffers.Builder, name string) flatbuffers.UOffsetT { return sets[name] })
}

// namedByRules lists what a tenant's rules say in one field of their actions.
func namedByRules(t *fb.Tenant, field func(*fb.Action) []byte) (names []string) {
	var (
		set fb.RuleSet
		r   fb.Rule
		a   fb.Action
	)
	for i := range t.RuleSetsLength() {
		t.RuleSets(&set, i)
		for j := range set.RulesLength() {
			set.Rules(&r, j)
			for k := range r.ThenLength() {
				if r.Then(&a, k); field(&a) != nil {
					names = append(names, string(field(&a)))
				}
			}
		}
	}
	return names
}
