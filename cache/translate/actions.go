package translate

import (
	"errors"
	"maps"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

const idleScript = "function handler(event) { return event }"

func edgeActions(b *flatbuffers.Builder, doc *tenant.Document) flatbuffers.UOffsetT {
	if len(doc.Actions) == 0 {
		return absent
	}
	return vector(b, doc.ActionNames(), func(b *flatbuffers.Builder, name string) flatbuffers.UOffsetT {
		return edgeAction(b, name, doc.Actions[name])
	})
}

func edgeAction(b *flatbuffers.Builder, called string, a tenant.EdgeAction) flatbuffers.UOffsetT {
	name, source := b.CreateString(called), b.CreateString(a.JavaScript)
	fb.EdgeActionStart(b)
	if a.Timeout != nil {
		fb.EdgeActionAddTimeout(b, int64(*a.Timeout))
	}
	if a.Memory != nil {
		fb.EdgeActionAddMemory(b, uint32(*a.Memory))
	}
	fb.EdgeActionAddName(b, name)
	fb.EdgeActionAddSource(b, source)
	fb.EdgeActionAddRejects(b, a.Rejects())
	fb.EdgeActionAddAtRequest(b, a.CalledAt("request"))
	fb.EdgeActionAddAtResponse(b, a.CalledAt("response"))
	return fb.EdgeActionEnd(b)
}

// edgeActions merges by name: a tenant's action replaces its profile's whole. A part that is tried alone
// gets an idle one for each that it leaves to another.
func (l linker) edgeActions(own *fb.Tenant) flatbuffers.UOffsetT {
	actions := map[string]flatbuffers.UOffsetT{}
	for part, t := range l.root.tenants() {
		var a fb.EdgeAction
		for i := range t.ActionsLength() {
			t.Actions(&a, i)
			actions[string(a.Name())] = part.start - a.Table().Pos
		}
	}
	if l.alone {
		for _, name := range actionsCalled(own) {
			if actions[name] == absent {
				actions[name] = edgeAction(l.b, name, tenant.EdgeAction{JavaScript: idleScript})
			}
		}
	}
	return optionalVector(l.b, slices.Sorted(maps.Keys(actions)), func(_ *flatbuffers.Builder, name string) flatbuffers.UOffsetT { return actions[name] })
}

// actionsCalled lists the edge actions that a tenant's routes and rules name.
func actionsCalled(t *fb.Tenant) []string {
	names := namedByRules(t, (*fb.Action).Action)
	var route fb.Route
	for i := range t.RoutesLength() {
		if t.Routes(&route, i); route.Action() != nil {
			names = append(names, string(route.Action()))
		}
	}
	return names
}

// verifyEdgeActions follows verifyRuleSets, which bounds the rules.
func verifyEdgeActions(t *fb.Tenant) error {
	var a fb.EdgeAction
	names := map[string]bool{}
	for i := range t.ActionsLength() {
		t.Actions(&a, i)
		a.Rejects()
		a.Memory()
		atRequest, atResponse := a.AtRequest(), a.AtResponse()
		if len(a.Name()) == 0 || len(a.Source()) == 0 || a.Timeout() < 0 || !atRequest && !atResponse {
			return errors.New("an action lacks a name, a script, a timeout or a hook")
		}
		names[string(a.Name())] = true
	}
	if slices.ContainsFunc(actionsCalled(t), func(name string) bool { return !names[name] }) {
		return errors.New("it lacks an action that it calls")
	}
	return nil
}
