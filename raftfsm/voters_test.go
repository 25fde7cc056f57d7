package raftfsm

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestChooseVoters(t *testing.T) {
	// Each node is its id, then any of: Leads, Votes, Canary, Gone, Behind, and a zone digit.
	for name, c := range map[string]struct{ nodes, want string }{
		"alone":                         {"aLVC", "a"},
		"two nodes need only one":       {"aLV bC", "a"},
		"three":                         {"aLV bC c", "abc"},
		"a joiner that is still behind": {"aLV bC cB", "a"},
		"four leave the canary out":     {"aLV bVC cV d", "acd"},
		"five":                          {"aLV bC cV dV e", "abcde"},
		"no more than five":             {"aLV bC c dV eV fV gV", "adefg"},
		"the dead keep their seats":     {"aLV bVG cVG", "abc"},
		"unless another can have one":   {"aLV bVG cV dC", "acd"},
		"a brief absence costs nothing": {"aLV bVB cV d", "abc"},
		"zones":                         {"aLV1 bV1 cV2 d3", "acd"},
	} {
		var nodes []Candidate
		for spec := range strings.FieldsSeq(c.nodes) {
			has := func(letters string) bool { return strings.ContainsAny(spec, letters) }
			nodes = append(nodes, Candidate{
				ID: spec[:1], Zone: strings.TrimLeft(spec[1:], "LVCGB"),
				Leads: has("L"), Votes: has("V"), Canary: has("C"), Gone: has("G"), Fit: !has("GB"),
			})
		}
		if got := strings.Join(slices.Sorted(maps.Keys(ChooseVoters(nodes))), ""); got != c.want {
			t.Errorf("%s: voters %s, want %s", name, got, c.want)
		}
	}
}
