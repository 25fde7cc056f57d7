package rules

import (
	"fmt"

	"lintel/cache/tenant/expr"
)

// Trace collects the rules that fire for a request which is being explained.
type Trace struct {
	// Groups and Actions name the tenant's origin groups and edge actions, by their indexes.
	Groups, Actions []string
	Fired           []Fired
}

// Fired is a rule whose conditions on the request held, and what it did, in words.
type Fired struct {
	Set   string
	Index int
	Does  []string
}

// note comes after the rule has been taken. If the request was answered before, its actions were not.
func (r *Run) note(set string, index int, fired *rule, answered bool, outcome Outcome) {
	var does []string
	for i := 0; i < len(fired.actions) && !answered; i++ {
		a := &fired.actions[i]
		does, answered = append(does, r.describe(a, outcome)), a.redirect != nil || a.answer != nil
	}
	late := ""
	if len(fired.test.late) > 0 {
		late = ", if the response meets its conditions"
	}
	for _, edit := range fired.edits {
		does = append(does, edit.describe("response")+late)
	}
	if fired.stop {
		does = append(does, "stops the later rules"+late)
	}
	r.Trace.Fired = append(r.Trace.Fired, Fired{set, index, does})
}

func (r *Run) describe(a *action, outcome Outcome) string {
	switch {
	case a.header != nil:
		if value, has := r.x.Request.Header.Get(string(a.header.name)); has && a.header.op == expr.Set {
			return fmt.Sprintf("%s to %.200q", a.header.describe("request"), value)
		}
		return a.header.describe("request")
	case a.rewrite != nil:
		return fmt.Sprintf("rewrites the target to %.200s", r.x.Request.Target)
	case a.redirect != nil:
		return fmt.Sprintf("redirects with %d", a.redirect.status)
	case a.answer != nil:
		return fmt.Sprintf("answers with %d", a.answer.status)
	case a.cache != nil:
		return "changes how it is cached"
	case a.calls != nil:
		return "calls the action " + r.Trace.Actions[*a.calls]
	case a.percent == 100:
		return "chooses the origin group " + r.Trace.Groups[a.group]
	}
	drawn := "not"
	if outcome.Group == a.group {
		drawn = "among them"
	}
	return fmt.Sprintf("sends a random %d%% of requests to the origin group %s; this one is %s", a.percent, r.Trace.Groups[a.group], drawn)
}

func (e *headerEdit) describe(side string) string {
	verbs := [...]string{expr.Set: "sets", expr.Append: "appends to", expr.Delete: "deletes"}
	return fmt.Sprintf("%s the %s header %s", verbs[e.op], side, e.name)
}
