package view

import (
	"fmt"
	"slices"
	"strings"

	"lintel/node/api"
	"lintel/node/cli/screen"
)

// Explanation is what becomes of a request, and then each step of its way.
func (v View) Explanation(e api.Explanation) []screen.Text {
	tone := screen.Good
	if e.Outcome != "proxied" && e.Outcome != "answered" {
		tone = screen.Bad
	}
	head := []screen.Text{
		screen.Sprintf("%s %s, from %s", e.Method, v.Paint(screen.Strong, e.URL), e.Client),
		screen.Sprintf("  %s", v.Paint(tone, e.Summary)),
	}
	var origins, shards screen.Table
	for _, o := range e.Origins {
		share := fmt.Sprintf("%.0f%%", 100*o.Share)
		switch {
		case !o.Enabled:
			origins.Row(o.URL, share, v.state("disabled"))
		case !o.Healthy:
			origins.Row(o.URL, share, v.state("unhealthy"), o.Reason)
		default:
			origins.Row(o.URL, share, v.state("healthy"))
		}
	}
	for _, n := range e.Nodes {
		shards.Row(n.Name, fmt.Sprint("revision ", n.Revision), v.shard(n.TenantShard))
	}
	for _, silent := range e.Unanswered {
		shards.Row(silent.Node, v.state("no_answer"), silent.Reason)
	}
	return slices.Concat(head, v.section("Way", way(e)), v.section("Origins of "+e.OriginGroup, origins.Lines()), v.section("Shards", shards.Lines()))
}

func way(e api.Explanation) []screen.Text {
	var steps screen.Table
	step := func(name, text string) {
		if text != "" {
			steps.Row(name, text)
		}
	}
	if e.Revision > 0 {
		step("tenant", fmt.Sprintf("%s, by its host %s; revision %d, as %s serves it", e.Tenant, e.Matched, e.Revision, e.Node))
	}
	if w := e.WAF; w != nil {
		step("waf", strings.TrimSuffix(fmt.Sprintf("%s, in %s mode; matched %s", w.Result, w.Mode, strings.Join(w.Matches, "; ")), "; matched "))
	}
	if e.Route != nil {
		step("route", e.Route.Name+": "+e.Route.Why)
	}
	step("needs", e.Needs)
	for _, rule := range e.Rules {
		step("rule", fmt.Sprintf("%s[%d] %s", rule.Set, rule.Index, strings.Join(rule.Does, ", ")))
	}
	for _, name := range e.Actions {
		step("action", name+", which was not run, and may change what follows")
	}
	step("cache", e.Cache)
	step("path", e.OriginPath)
	return steps.Lines()
}

func (v View) shard(s api.TenantShard) screen.Text {
	switch {
	case len(s.PassesTo) > 0:
		return screen.Sprintf("passes it on to %s", strings.Join(s.PassesTo, ", "))
	case s.Quarantined:
		return v.state("quarantined")
	case len(s.Shard) == 1:
		return screen.Sprintf("worker %d", s.Shard[0])
	}
	return screen.Sprintf("workers %s", strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Shard), "[]"), " ", ", "))
}
