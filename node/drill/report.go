package drill

import (
	_ "embed" // the page
	"html/template"
	"io"
	"slices"
	"time"

	"lintel/node/build"
)

//go:embed report.html
var reportPage string

// A chart's heights, in pixels. Its widths are percentages, so that it fits any window.
const (
	markRow    = 18
	laneHeight = 40
	laneGap    = 24
	// leastBar keeps a single failure in sight.
	leastBar = 3
	maxTicks = 10
)

// Report is the outcomes of one command.
type Report struct {
	Version string `json:"version"`
	// Passed says that there were drills, and that all passed.
	Passed bool      `json:"passed"`
	Drills []Outcome `json:"drills"`
}

func newReport(outcomes []Outcome) Report {
	report := Report{Version: build.Version(), Drills: outcomes}
	report.Passed = len(outcomes) > 0 && len(report.Failed()) == 0
	return report
}

// Failed names the drills that did.
func (r Report) Failed() (names []string) {
	for _, o := range r.Drills {
		if !o.Passed {
			names = append(names, o.Name)
		}
	}
	return names
}

// WriteHTML writes one page, which has no script and loads nothing.
func (r Report) WriteHTML(out io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{"chart": chartOf, "orDash": orDash}).Parse(reportPage)
	if err != nil {
		return err
	}
	return page.Execute(out, r)
}

// chart is a drill's timeline: its moments above, and below them a lane of bars for each count.
type chart struct {
	Moments []pin
	Lanes   []lane
	Ticks   []tick
	// Floor is where the lanes end, and BarWidth that of every bar.
	Floor, Height int
	BarWidth      float64
}

type pin struct {
	Moment
	X float64
	Y int
	// Leftward puts its label where there is room.
	Leftward bool
}

type lane struct {
	Title, Class string
	Top, Bottom  int
	Total, Peak  int
	Bars         []bar
}

type bar struct {
	At        Span
	X         float64
	Y, Height int
	Count     int
}

type tick struct {
	X       float64
	Seconds int
}

func chartOf(o Outcome) chart {
	whole := Span(len(o.Traffic)) * Span(pulseStep)
	across := func(at Span) float64 { return 100 * float64(at) / float64(whole) }
	c := chart{BarWidth: 0.85 * across(Span(pulseStep))}
	rows := []Kind{Broke, Detected, Recovered, Said}
	for _, m := range o.Timeline {
		c.Moments = append(c.Moments, pin{m, across(m.At), markRow/2 + markRow*slices.Index(rows, m.Kind), m.At > whole*4/5})
	}
	c.Floor = markRow * len(rows)
	for _, counted := range []struct {
		title, class string
		count        func(Pulse) int
	}{
		{"Requests", "all", func(p Pulse) int { return p.Requests }},
		{"Failed, of the victim", "failed", func(p Pulse) int { return p.Victim }},
		{"Failed, of other tenants", "failed", func(p Pulse) int { return p.Others }},
	} {
		l := lane{Title: counted.title, Class: counted.class, Top: c.Floor + laneGap, Bottom: c.Floor + laneGap + laneHeight}
		for _, p := range o.Traffic {
			l.Total, l.Peak = l.Total+counted.count(p), max(l.Peak, p.Requests)
		}
		for _, p := range o.Traffic {
			if count := counted.count(p); count > 0 {
				height := max(leastBar, laneHeight*count/l.Peak)
				l.Bars = append(l.Bars, bar{p.At, across(p.At), l.Bottom - height, height, count})
			}
		}
		c.Lanes, c.Floor = append(c.Lanes, l), l.Bottom
	}
	seconds := int(time.Duration(whole).Seconds())
	for s, step := 0, seconds/maxTicks+1; s < seconds; s += step {
		c.Ticks = append(c.Ticks, tick{across(Span(s) * Span(time.Second)), s})
	}
	c.Height = c.Floor + laneGap
	return c
}
