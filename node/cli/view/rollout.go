package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/plural"
	"lintel/pipeline"
)

// Rollout is one rollout, ring by ring, with the gates of the ring that matters.
func (v View) Rollout(r api.Rollout) []screen.Text {
	return v.rollout(r, func(stage api.Stage) bool { return stage.Ring == r.Stage && r.State != pipeline.Complete })
}

// RolloutInFull has the gates of every ring, and says who began it and when.
func (v View) RolloutInFull(r api.Rollout) []screen.Text {
	origin := screen.Sprintf("  begun at %s by %s", moment(r.Created), cmp.Or(r.Author, "the cluster"))
	return append(v.rollout(r, func(api.Stage) bool { return true }), origin)
}

func (v View) rollout(r api.Rollout, withGates func(api.Stage) bool) []screen.Text {
	lines := append([]screen.Text{v.Headline(r)}, v.Causes(r)...)
	var rings screen.Table
	for _, stage := range r.Stages {
		rings.Row(stage.Ring, v.state(stage.State), all(stage.Nodes), v.remark(stage))
	}
	for i, line := range rings.Lines() {
		lines = append(lines, "  "+line)
		if stage := r.Stages[i]; withGates(stage) {
			lines = append(lines, indent(v.Gates(stage))...)
		}
	}
	return lines
}

// Headline is a rollout's state, and whom it is for.
func (v View) Headline(r api.Rollout) screen.Text {
	standing := v.state(string(r.State))
	switch {
	case r.State == pipeline.Complete && r.Soaking:
		standing += ", and soaking"
	case r.State != pipeline.Complete && slices.ContainsFunc(r.Stages, func(s api.Stage) bool { return s.Ring == r.Stage }):
		standing += screen.Sprintf(" in %s", r.Stage)
	}
	return screen.Sprintf("rollout %s is %s: %s", v.Paint(screen.Strong, r.ID), standing, members(r))
}

func members(r api.Rollout) string {
	if len(r.Tenants) == 0 {
		return plural.Of(r.TenantCount, "tenant")
	}
	return some(r.Tenants, r.TenantCount)
}

// Causes says why a rollout stands as it does, and what it warns of.
func (v View) Causes(r api.Rollout) (lines []screen.Text) {
	if r.Reason != "" {
		lines = append(lines, screen.Sprintf("  %s", r.Reason))
	}
	listed := r.Failed[:min(len(r.Failed), maxNamed)]
	for _, failure := range listed {
		if r.FailedCount > 1 || !strings.Contains(r.Reason, failure.Reason) {
			lines = append(lines, screen.Sprintf("  %s %s: %s", v.state("failed"), failure.Name, failure.Reason))
		}
	}
	if more := r.FailedCount - len(listed); more > 0 {
		lines = append(lines, screen.Sprintf("  and %d more failed", more))
	}
	if len(r.Superseded) > 0 && r.State != pipeline.Superseded {
		lines = append(lines, screen.Sprintf("  later changes took over %s", all(r.Superseded)))
	}
	for _, warning := range r.Warnings {
		lines = append(lines, screen.Sprintf("  %s %s", v.Paint(screen.Wary, "warning:"), warning))
	}
	return lines
}

func (v View) remark(stage api.Stage) screen.Text {
	if len(stage.WaitingFor) > 0 && stage.State != "pending" {
		return screen.Sprintf("waiting for %s", all(stage.WaitingFor))
	}
	if left := stage.BakeEnds.Sub(v.Now); stage.State == string(pipeline.Running) && left > 0 {
		return screen.Sprintf("bakes for another %v", pipeline.Duration((left + time.Second - 1).Truncate(time.Second)))
	}
	return v.Paint(screen.Faint, stage.Note)
}

// Stage is a ring's state, as a line of a log.
func (v View) Stage(stage api.Stage) screen.Text {
	line := screen.Sprintf("%s: %s on %s", stage.Ring, v.state(stage.State), all(stage.Nodes))
	if stage.Note != "" {
		line += screen.Sprintf(" (%s)", stage.Note)
	}
	return line
}

// Gates gives the verdict and the numbers of each that applies.
func (v View) Gates(stage api.Stage) []screen.Text {
	table := screen.Table{Indent: "  "}
	for _, gate := range slices.DeleteFunc(slices.Clone(stage.Gates), func(g api.Gate) bool { return g.Verdict == api.GateWaived }) {
		table.Row(strings.ReplaceAll(gate.Name, "_", " "), v.state(string(gate.Verdict)), gate.Detail)
	}
	return table.Lines()
}

// Rollouts is a list of them.
func (v View) Rollouts(rollouts []*api.Rollout) []screen.Text {
	table := v.Table("ID", "STATE", "RING", "STARTED", "TENANTS")
	for _, r := range rollouts {
		state := v.state(string(r.State))
		if r.State == pipeline.Complete && r.Soaking {
			state = v.state("soaking")
		}
		table.Row(r.ID, state, orDash(r.Stage), moment(r.Created), members(*r))
	}
	return table.Lines()
}
