package drill

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lintel/node/cli/screen"
)

func (k Kind) tone() screen.Tone {
	switch k {
	case Broke:
		return screen.Bad
	case Detected:
		return screen.Wary
	default:
		return screen.Good
	}
}

func passOrFail(s *screen.Screen, passed bool) screen.Text {
	if passed {
		return s.Paint(screen.Good, "pass")
	}
	return s.Paint(screen.Bad, "FAIL")
}

// PrintList shows what drills there are.
func PrintList(s *screen.Screen) {
	table := s.Table("DRILL", "AFTER", "WHAT HAPPENS")
	for _, d := range All() {
		table.Row(s.Paint(screen.Strong, d.Name), d.After, d.Story)
	}
	s.Print(table.Lines()...)
}

// Print introduces a drill.
func (d Drill) Print(s *screen.Screen) {
	s.Linef("%s, after %s", s.Paint(screen.Strong, d.Name), d.After)
	s.Linef("%s", d.Story)
	s.Linef("To pass: %s", d.Passes)
	s.Print("")
}

// Print shows a line of the narration.
func (m Moment) Print(s *screen.Screen) {
	at := s.Paint(screen.Faint, screen.Sprintf("%6.2f s", time.Duration(m.At).Seconds()))
	if m.Kind == Said {
		s.Linef("%s  %-9s  %s", at, "", m.Text)
		return
	}
	s.Linef("%s  %s  %s", at, s.Paint(m.Kind.tone(), screen.Sprintf("%-9s", m.Kind)), m.Text)
}

// Print shows the figures, the checks and the verdict.
func (o Outcome) Print(s *screen.Screen) {
	if len(o.Tenants) > 0 {
		tenants := s.Table("TENANT", "REQUESTS", "FAILED")
		for _, t := range o.Tenants {
			tenants.Row(t.Label(), t.Requests, screen.Sprintf("%d%s", t.Failed, t.Where()))
		}
		figures := &screen.Table{}
		for _, f := range o.AllFigures() {
			figures.Row(f.Name, f.Value)
		}
		for _, table := range []*screen.Table{tenants, figures} {
			table.Indent = "  "
			s.Print("")
			s.Print(table.Lines()...)
		}
	}
	if len(o.Checks) > 0 {
		s.Print("")
	}
	for _, c := range o.Checks {
		s.Linef("  %s  %s", passOrFail(s, c.Passed), c.Claim)
		s.Linef("        %s", s.Paint(screen.Faint, c.Measured))
	}
	s.Print("")
	switch {
	case o.Passed:
		s.Linef("%s %s in %v.", o.Name, s.Paint(screen.Good, "passed"), o.Took)
	case o.Error != "":
		s.Linef("%s %s after %v: %s", o.Name, s.Paint(screen.Bad, "FAILED"), o.Took, o.Error)
	default:
		s.Linef("%s %s in %v.", o.Name, s.Paint(screen.Bad, "FAILED"), o.Took)
	}
	if o.Logs != "" {
		s.Linef("The nodes' logs are in %s", o.Logs)
	}
}

// PrintSummary shows a line for each of several outcomes.
func PrintSummary(s *screen.Screen, outcomes []Outcome) {
	table := s.Table("DRILL", "RESULT", "TO DETECT", "TO RECOVER", "FAILED REQUESTS")
	for _, o := range outcomes {
		table.Row(o.Name, passOrFail(s, o.Passed), orDash(o.TimeToDetect), orDash(o.TimeToRecover), o.Harm())
	}
	s.Print(table.Lines()...)
}

func orDash(s *Span) string {
	if s == nil {
		return "-"
	}
	return s.String()
}

// AllFigures returns the two that every drill has, and then its own.
func (o Outcome) AllFigures() []Figure {
	return append([]Figure{{"Time to detect", orDash(o.TimeToDetect)}, {"Time to recover", orDash(o.TimeToRecover)}}, o.Figures...)
}

// Harm sums up the failed requests.
func (o Outcome) Harm() string {
	var victim, others Tally
	for _, t := range o.Tenants {
		sum := &others
		if t.Victim {
			sum = &victim
		}
		sum.Requests, sum.Failed = sum.Requests+t.Requests, sum.Failed+t.Failed
	}
	return fmt.Sprintf("victim %d of %d, others %d of %d", victim.Failed, victim.Requests, others.Failed, others.Requests)
}

// Label is the tenant's name, and says if it is the victim.
func (t Tally) Label() string {
	if t.Victim {
		return t.Name + " (victim)"
	}
	return t.Name
}

// Where is, in brackets, the nodes on which requests failed. It is empty if none did.
func (t Tally) Where() string {
	var parts []string
	for _, node := range slices.Sorted(maps.Keys(t.FailedByNode)) {
		parts = append(parts, fmt.Sprint(t.FailedByNode[node], " on ", node))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
