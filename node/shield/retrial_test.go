package shield

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"lintel/cache/store"
)

func suspectsOf(n int) (suspects []Suspect) {
	for i := range uint64(n) {
		suspects = append(suspects, Suspect{swapOf(fmt.Sprint("t", i), i+1, Trial), minWindow})
	}
	return suspects
}

func TestARetrialFindsWhatKillsMasters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		applied := suspectsOf(rapid.IntRange(1, 64).Draw(t, "suspects"))
		culprit := rapid.SampledFrom(applied).Draw(t, "culprit").Swap
		var r Retrial
		for _, s := range applied[:rapid.IntRange(0, len(applied)).Draw(t, "in hand")] {
			r.Applying = append(r.Applying, s.Swap)
		}
		applied = applied[len(r.Applying):]
		for range 8 {
			next, guilty, found := r.Failed(Evidence{}, applied)
			if found {
				if guilty != culprit {
					t.Fatalf("it blames %v", guilty)
				}
				return
			}
			r = next
			for !slices.ContainsFunc(r.Parts[0], func(s Suspect) bool { return s.Swap == culprit }) {
				r.Parts = r.Parts[1:]
			}
			r.Begun = true
		}
		t.Fatal("it does not end")
	})
}

func TestASuspectThatWasNotAloneInTheMasterIsExcusedOnce(t *testing.T) {
	both := suspectsOf(2)
	r, _, found := Retrial{Parts: [][]Suspect{both[:1]}, Begun: true, Disturbed: true}.Failed(Evidence{}, both)
	if found || len(r.Parts) != 2 {
		t.Fatalf("the first time: %v, %v", r, found)
	}
	r.Begun, r.Disturbed = true, true
	if _, guilty, found := r.Failed(Evidence{}, both); !found || guilty != both[0].Swap {
		t.Errorf("the second time: %v, %v", guilty, found)
	}
}

func TestAMastersWitnessNamesATrialAtOnce(t *testing.T) {
	r := Retrial{Applying: []Swap{swapOf("a", 1, Trial), swapOf("b", 2, Settled)}}
	if _, guilty, found := r.Failed(Evidence{Running: []store.Location{1}}, nil); !found || guilty.Tenant != "a" {
		t.Errorf("a trial: %v, %v", guilty, found)
	}
	if next, _, found := r.Failed(Evidence{Running: []store.Location{2}}, nil); found || len(next.Parts) != 2 {
		t.Errorf("a settled revision must fail again: %v, %v", next, found)
	}
}
