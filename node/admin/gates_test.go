package admin

import (
	"strings"
	"testing"

	"lintel/node/api"
	"lintel/pipeline"
	"lintel/pipeline/gate"
)

func TestGatesVerdicts(t *testing.T) {
	busy := [3]gate.Score{{New: 50}, {New: 50}, {New: 50}}
	for want, reading := range map[string]pipeline.Reading{
		// loading, crashes, origins, errors, collapse, latency, other_tenants
		"pass pass pass pass pass pass pass":                                           {Asked: 1, Scores: busy},
		"waiting pass pass pass pass pass pass":                                        {Asked: 2, Lacking: []string{"b"}, Scores: busy},
		"fail waiting waiting waiting waiting waiting waiting":                         {Asked: 1, Lacking: []string{"a"}, Failed: []pipeline.Check{pipeline.Loading}},
		"pass pass pass too_little_traffic too_little_traffic too_little_traffic pass": {Asked: 1},
		"pass pass waived waived waived waived pass":                                   {Asked: 1, Waived: true, Unreachable: 1, Scores: busy},
		"pass pass pass pass waiting pass fail": {
			Asked: 1, Scores: busy, Unsure: []pipeline.Check{pipeline.Collapse}, Failed: []pipeline.Check{pipeline.OtherTenants},
		},
	} {
		var (
			stage api.Stage
			got   []string
		)
		showReading(&stage, &reading)
		for _, g := range stage.Gates {
			got = append(got, string(g.Verdict))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, want %s", reading, got, want)
		}
	}
}
