package tenant

import (
	"maps"
	"slices"
	"time"
)

// Limits on edge actions.
const (
	maxEdgeActions   = 32
	MaxScriptLength  = 256 << 10
	MaxScriptTimeout = Duration(time.Second)
	MinScriptMemory  = 1 << 20
	MaxScriptMemory  = 64 << 20
)

// EdgeAction is a script, which routes and rules call by its name.
type EdgeAction struct {
	// JavaScript is source that defines a global function handler(event).
	JavaScript string `json:"javascript" tenant:"required"`
	// OnError says what becomes of a request if the script fails. By default, continue. A script that guards something needs reject.
	OnError string `json:"on_error,omitempty"`
	// Timeout is the CPU time of one call. By default, 10ms.
	Timeout *Duration `json:"timeout,omitempty"`
	// Memory is the size of its heap. By default, 16MiB.
	Memory *Size `json:"memory,omitempty"`
	// Hooks are where the handler is called. By default, at both.
	Hooks []string `json:"hooks,omitempty"`
}

// Rejects reports whether a request fails if the script does.
func (a *EdgeAction) Rejects() bool { return a.OnError == "reject" }

// CalledAt reports whether the script is called at a hook, "request" or "response".
func (a *EdgeAction) CalledAt(hook string) bool {
	return a.Hooks == nil || slices.Contains(a.Hooks, hook)
}

func (a *EdgeAction) check(r *report, at *place) {
	switch source := at.field("javascript"); {
	case a.JavaScript == "":
		r.fault(source, "is empty; write at least: function handler(event) { return event }")
	case len(a.JavaScript) > MaxScriptLength:
		r.fault(source, "has %d bytes; the limit is %d", len(a.JavaScript), MaxScriptLength)
	case r.checkScript != nil:
		if err := r.checkScript(a.JavaScript); err != nil {
			r.fault(source, "%v", err)
		}
	}
	a.OnError = respell(r, at, "on_error", a.OnError, oneOf("continue", "reject"))
	checkRange(r, at, "timeout", a.Timeout, Duration(time.Millisecond), MaxScriptTimeout)
	checkRange(r, at, "memory", a.Memory, MinScriptMemory, MaxScriptMemory)
	hooks := []string{"request", "response"}
	respellList(r, at.field("hooks"), a.Hooks, len(hooks), oneOf(hooks...))
	slices.Sort(a.Hooks)
	a.Hooks = slices.Compact(a.Hooks)
}

// ActionNames returns the names of the edge actions, sorted.
func (d *Document) ActionNames() []string { return slices.Sorted(maps.Keys(d.Actions)) }

// checkActions checks the edge actions' names. In a whole document it also checks what calls them.
func (d *Document) checkActions(r *report, root *place, whole bool) {
	actions, names := root.field("actions"), d.ActionNames()
	if len(names) > maxEdgeActions {
		checkCount(r, actions, len(names), maxEdgeActions)
		return
	}
	for _, name := range names {
		if err := checkPartName(name); err != nil {
			r.fault(actions.field(name), "%v", err)
		}
	}
	if !whole || r.unread[actions.path] {
		return
	}
	if d.Routes == nil && len(names) > 0 && r.profile == nil {
		r.fault(root.field("routes"), "is required, because an action runs only where it is named; write routes: [{action: %s}]", names[0])
	}
	lacks := func(name string) bool { return name != "" && !slices.Contains(names, name) }
	report := func(at *place, name string) {
		r.fault(at.field("action"), "there is no action %s; %s", quote(name), choicesAmong(name, names, "actions"))
	}
	for i := range d.Routes {
		if name := d.Routes[i].Action; lacks(name) {
			report(root.field("routes").item(i), name)
		}
	}
	for _, set := range d.RuleSetNames() {
		for i, rule := range d.RuleSets[set] {
			for j := range rule.Then {
				if name := rule.Then[j].Action; lacks(name) {
					report(root.field("rule_sets").field(set).item(i).field("then").item(j), name)
				}
			}
		}
	}
}
