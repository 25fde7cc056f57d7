package raftfsm

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestChooseVoters(t *testing.T) {
	// Each node is its id, then any of: Leads, Votes, Canary, Gone, Behind, Witness, Fallback, a zone digit and a region sign.
	for name, c := range map[string]struct{ nodes, want string }{
		"alone":                            {"aLVC", "a"},
		"two nodes need only one":          {"aLV bC", "a"},
		"three":                            {"aLV bC c", "abc"},
		"a joiner that is still behind":    {"aLV bC cB", "a"},
		"four leave the canary out":        {"aLV bVC cV d", "acd"},
		"five":                             {"aLV bC cV dV e", "abcde"},
		"no more than five":                {"aLV bC c dV eV fV gV", "adefg"},
		"the dead keep their seats":        {"aLV bVG cVG", "abc"},
		"unless another can have one":      {"aLV bVG cV dC", "acd"},
		"a brief absence costs nothing":    {"aLV bVB cV d", "abc"},
		"zones":                            {"aLV1 bV1 cV2 d3", "acd"},
		"zones before the canary":          {"aLV1 bV1 cV2 dC3", "acd"},
		"regions before zones":             {"aLV1+ bV2+ cV1- d1=", "acd"},
		"a witness is not the only voter":  {"aLVW bC", "b"},
		"a witness before another":         {"aLV bV cV dW", "abd"},
		"two, two and a witness":           {"aLV+ bV+ cVC- d- eW=", "abcde"},
		"five would hang on one region":    {"aLV+ bV+ cV+ dV- eVW=", "ade"},
		"five would hang on one zone":      {"aLV1 bV1 cV1 dV2 eV3", "ade"},
		"dead votes do not pile up":        {"aLV bVG cVG dV eV", "ade"},
		"a fallback node is not the only":  {"aLVF bC", "b"},
		"fallback nodes make up three":     {"aLV bC cF dF eF", "abc"},
		"but never five":                   {"aLV bV cV dF eF", "abc"},
		"nor vote for their region's sake": {"aLV+ bV+ c+ dVF-", "abc"},
		"one stands in for the dead":       {"aLV bV cVG dF", "abd"},
	} {
		var nodes []Candidate
		for spec := range strings.FieldsSeq(c.nodes) {
			has := func(letters string) bool { return strings.ContainsAny(spec, letters) }
			nodes = append(nodes, Candidate{
				ID: spec[:1], Zone: strings.Trim(spec[1:], "LVCGBWF+-="), Region: strings.TrimLeft(spec[1:], "LVCGBWF12345"), Witness: has("W"), Fallback: has("F"),
				Leads: has("L"), Votes: has("V"), Canary: has("C"), Gone: has("G"), Fit: !has("GB"),
			})
		}
		if got := strings.Join(slices.Sorted(maps.Keys(ChooseVoters(nodes))), ""); got != c.want {
			t.Errorf("%s: voters %s, want %s", name, got, c.want)
		}
	}
}

func TestVotersSurviveWhateverAnyChoiceCould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, place := make([]Candidate, rapid.IntRange(3, 8).Draw(t, "nodes")), rapid.SampledFrom([]string{"a", "b", "c"})
		for i := range nodes {
			nodes[i] = Candidate{
				ID: strconv.Itoa(i), Region: place.Draw(t, "region"), Zone: place.Draw(t, "zone"),
				Leads: i == 0, Votes: i == 0 || rapid.Bool().Draw(t, "votes"), Canary: i == 1, Fit: true,
			}
		}
		chosen := ChooseVoters(nodes)
		got := ToleranceOf(slices.DeleteFunc(slices.Clone(nodes), func(n Candidate) bool { return !chosen[n.ID] }))
		for subset := range 1 << len(nodes) {
			var voters []Candidate
			for i, n := range nodes {
				if subset>>i&1 == 1 {
					voters = append(voters, n)
				}
			}
			if could := ToleranceOf(voters); could.Region && !got.Region || could.Zone && !got.Zone {
				t.Fatalf("%v give %+v, and %v would give %+v", chosen, got, voters, could)
			}
		}
		for i := range nodes {
			nodes[i].Votes = chosen[nodes[i].ID]
		}
		if again := ChooseVoters(nodes); !maps.Equal(again, chosen) {
			t.Fatalf("%v were seated, and then %v chosen", chosen, again)
		}
	})
}
