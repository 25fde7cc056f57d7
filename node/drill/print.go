package drill

import (
	"context"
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

// Perform rehearses drills one after another until ctx ends, and shows each as it goes. from may be nil.
func Perform(ctx context.Context, s *screen.Screen, drills []Drill, from *Backup) Report {
	var outcomes []Outcome
	for _, d := range drills {
		d.print(s)
		outcome := d.rehearse(ctx, from, func(m Moment) { m.print(s) })
		outcome.print(s)
		if outcomes = append(outcomes, outcome); len(drills) > 1 {
			s.Print("")
		}
		if ctx.Err() != nil {
			break
		}
	}
	if len(outcomes) > 1 {
		printSummary(s, outcomes)
	}
	return newReport(outcomes)
}

func (d Drill) print(s *screen.Screen) {
	s.Linef("%s, after %s", s.Paint(screen.Strong, d.Name), d.After)
	s.Linef("%s", d.Story)
	s.Linef("To pass: %s", d.Passes)
	s.Print("")
}

func (m Moment) print(s *screen.Screen) {
	at := s.Paint(screen.Faint, screen.Sprintf("%6.2f s", time.Duration(m.At).Seconds()))
	if m.Kind == Said {
		s.Linef("%s  %-9s  %s", at, "", m.Text)
		return
	}
	s.Linef("%s  %s  %s", at, s.Paint(m.Kind.tone(), screen.Sprintf("%-9s", m.Kind)), m.Text)
}

// print shows the figures, the checks and the verdict.
func (o Outcome) print(s *screen.Screen) {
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
			if lines := table.Lines(); len(lines) > 0 {
				s.Print("")
				s.Print(lines...)
			}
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

func printSummary(s *screen.Screen, outcomes []Outcome) {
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

// AllFigures returns the two times, where there are such, and then the drill's own figures.
func (o Outcome) AllFigures() (figures []Figure) {
	if o.TimeToDetect != nil {
		figures = append(figures, Figure{"Time to detect", o.TimeToDetect.String()})
	}
	if o.TimeToRecover != nil {
		figures = append(figures, Figure{"Time to recover", o.TimeToRecover.String()})
	}
	return append(figures, o.Figures...)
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
