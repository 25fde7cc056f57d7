package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/plural"
	"lintel/node/taster"
)

// Plan is what a change would do: to each document, to recent requests, and in which rings.
func (v View) Plan(p api.Plan) (lines []screen.Text) {
	for _, planned := range p.Tenants {
		lines = append(append(lines, v.planned(planned)...), "")
	}
	n := p.Counts
	if more := n.Create + n.Update + n.Delete - len(p.Tenants); more > 0 {
		lines = append(lines, screen.Sprintf("and %d more", more), "")
	}
	lines = append(lines, v.Paint(screen.Strong, fmt.Sprintf("%d to create, %d to update, %d to delete, %d unchanged", n.Create, n.Update, n.Delete, n.Unchanged)))
	if len(p.Stages) > 0 {
		rings := make([]string, len(p.Stages))
		for i, stage := range p.Stages {
			rings[i] = fmt.Sprintf("%s (%s) for %v", stage.Ring, all(stage.Nodes), stage.Bake)
		}
		lines = append(lines, screen.Sprintf("It would bake in %s, and then soak for %v.", strings.Join(rings, ", "), p.Soak))
	}
	if len(p.Unheard) > 0 {
		lines = append(lines, screen.Sprintf("%s the replay lacks the traffic of %s", v.Paint(screen.Wary, "warning:"), all(p.Unheard)))
	}
	return lines
}

func (v View) planned(t api.PlannedTenant) []screen.Text {
	lines := []screen.Text{screen.Sprintf("%s %s", v.state(t.Action), v.Paint(screen.Strong, t.Name))}
	if t.Revision > 0 {
		lines[0] += screen.Sprintf(", now at revision %d", t.Revision)
	}
	for _, difference := range t.Diff {
		lines = append(lines, "  "+v.difference(difference))
	}
	if t.DiffOmitted > 0 {
		lines = append(lines, screen.Sprintf("  and %s", plural.Of(t.DiffOmitted, "more field")))
	}
	if t.Revision > 0 {
		lines = append(lines, screen.Sprintf("  %s", t.Replay.Summary))
	}
	for _, finding := range t.Replay.Findings {
		lines = append(lines, screen.Sprintf("  %s %s", v.Paint(screen.Wary, "!"), finding.Sentence))
	}
	return lines
}

func (v View) difference(d taster.Difference) screen.Text {
	switch from, to := compact(d.From), compact(d.To); {
	case from == "":
		return v.Paint(screen.Good, "+ "+d.Path+": "+to)
	case to == "":
		return v.Paint(screen.Bad, "- "+d.Path+": "+from)
	case d.SecretChanged:
		return v.Paint(screen.Wary, "~ "+d.Path+": a secret changes")
	default:
		return v.Paint(screen.Wary, "~ "+d.Path+": "+from+" -> "+to)
	}
}

// compact is "" for a value that is absent.
func compact(value json.RawMessage) string {
	var line bytes.Buffer
	if json.Compact(&line, value) != nil || line.String() == "null" {
		return ""
	}
	return line.String()
}
