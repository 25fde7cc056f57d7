package translate_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

func ruleSets() *rapid.Generator[any] {
	does := func(action object) []any { return []any{object{"then": []any{action}}} }
	return oneOf([]any{}, []any{object{"stop": true}}, does(object{"origin_group": "api"}), does(object{"action": "b"}), does(object{"respond": object{"status": 204}}))
}

// withImpliedRoute lets a merged document have sets that no route runs, as a tenant with a profile may.
func withImpliedRoute(doc object) object {
	if doc["routes"] == nil && (doc["rule_sets"] != nil || doc["actions"] != nil) {
		return overlay(object{"routes": []any{object{"name": "default"}}}, doc)
	}
	return doc
}

// rulesOf tells apart the sets that ruleSets draws.
func rulesOf(root *fb.Tenant) (all []string) {
	var (
		set   fb.RuleSet
		rule  fb.Rule
		a     fb.Action
		route fb.Route
	)
	for i := range root.RuleSetsLength() {
		root.RuleSets(&set, i)
		all = append(all, "set "+string(set.Name()))
		for j := range set.RulesLength() {
			set.Rules(&rule, j)
			all = append(all, fmt.Sprint(rule.Stop()))
			for k := range rule.ThenLength() {
				rule.Then(&a, k)
				all = append(all, fmt.Sprint(string(a.OriginGroup()), string(a.Action()), a.Respond(nil) != nil))
			}
		}
	}
	for i := range root.RoutesLength() {
		root.Routes(&route, i)
		all = append(all, fmt.Sprint(list(route.RuleSetsLength(), route.RuleSets)))
	}
	return append(all, actionsOf(root)...)
}

func TestVerifyRefusesALinkThatLacksARuleSet(t *testing.T) {
	own, err := tenant.ParseAs("shop", []byte(`{hosts: [shop.example], profile: saas, origins: ["http://a"], routes: [{rule_sets: [guard]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for sets, wantFit := range map[string]bool{"guard": true, "other": false} {
		profile, err := tenant.ParseAs("profiles/saas", []byte("rule_sets: {"+sets+": [{stop: true}]}"))
		if err != nil {
			t.Fatal(err)
		}
		linked, err := translate.Link(translate.Tenant(own, 1), translate.Tenant(profile, 1), nil)
		if err != nil || (translate.Verify(linked) == nil) != wantFit {
			t.Errorf("with the set %s: %v, %v", sets, err, translate.Verify(linked))
		}
	}
}
