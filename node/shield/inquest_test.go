package shield

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/store"
)

func suspectsOf(n int) (suspects []Suspect) {
	for i := range uint64(n) {
		suspects = append(suspects, Suspect{swapOf(fmt.Sprint("t", i), i+1, Trial), minWindow})
	}
	return suspects
}

func alwaysLive(Swap) bool { return true }

func TestAnInquestConvictsTheGuiltyAndClearsTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		suspects := suspectsOf(rapid.IntRange(1, 200).Draw(t, "suspects"))
		guilty := rapid.SliceOfNDistinct(rapid.SampledFrom(suspects), 0, min(2, len(suspects)), rapid.ID).Draw(t, "guilty")
		seats := []int{0, 1, 2, 3, 4, 5}
		var (
			q         Inquest
			convicted []Suspect
		)
		q.Open(suspects, seats)
		for round, now := 0, epoch(); len(q.parts) > 0; round++ {
			if round == 30 {
				t.Fatalf("it does not end: %v", q.parts)
			}
			for _, seat := range seats {
				q.Loaded(seat, now)
			}
			now = now.Add(time.Second)
			for _, seat := range seats {
				if slices.ContainsFunc(q.In(seat), func(s Suspect) bool { return slices.Contains(guilty, s) }) {
					if swap, alone := q.Failed(seat, seats); alone {
						convicted = append(convicted, Suspect{swap, minWindow})
					}
				}
			}
			q.Review(now, alwaysLive)
		}
		if len(convicted) != len(guilty) || slices.ContainsFunc(guilty, func(s Suspect) bool { return !slices.Contains(convicted, s) }) {
			t.Fatalf("convicted %v", convicted)
		}
	})
}

func TestTheLastOfAPartIsNotBlamedForThoseThatLeft(t *testing.T) {
	var q Inquest
	q.Open(suspectsOf(2), []int{0})
	q.Review(epoch(), func(s Swap) bool { return s.Tenant == "t1" })
	if _, alone := q.Failed(0, nil); alone {
		t.Fatal("it was convicted in a worker that it had shared")
	}
	if guilty, alone := q.Failed(0, nil); !alone || guilty.Tenant != "t1" {
		t.Errorf("on its own: %v, %v", guilty, alone)
	}
}

func TestAWindowRunsOnlyWhileAWorkerHoldsTheSuspect(t *testing.T) {
	var q Inquest
	q.Open(suspectsOf(1), []int{0})
	q.Loaded(0, epoch())
	q.Interrupted(0)
	later := epoch().Add(time.Hour)
	if q.Review(later, alwaysLive); len(q.In(0)) != 1 {
		t.Fatal("it was cleared untried")
	}
	q.Loaded(0, later)
	if q.Review(later.Add(minWindow), alwaysLive); len(q.In(0)) != 0 {
		t.Error("it was not cleared")
	}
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
