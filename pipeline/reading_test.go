package pipeline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

// after plays the lines of a transcript, which have semicolons between them.
func after(t *testing.T, story string) *world {
	w := newWorld()
	for line := range strings.SplitSeq(story, ";") {
		w.play(t, strings.Fields(line))
	}
	return w
}

func (w *world) reading() Reading { return w.engine.Read(w.cluster())["r"] }

func TestAReadingFollowsTheBake(t *testing.T) {
	w := after(t, "traffic a b c d; errors new shop 10%; errors old shop 10%; begin shop; wait 2s")
	live := w.reading()
	if want := (gate.Score{NewBad: 39, New: 390, OldBad: 121, Old: 1210}); live.Scores[gate.Errors] != want {
		t.Errorf("errors: got %+v, want %+v", live.Scores[gate.Errors], want)
	}
	if live.Ring != ring.Canary || live.Asked != 1 || live.Lacking != nil || live.Failed != nil || live.Waived {
		t.Errorf("got %+v; want the one canary serving", live)
	}
	for len(w.rollout.Passed) == 0 {
		w.tick()
	}
	if last := w.lastReading; !last.Began.Equal(live.Began) || !last.BakeEnds.Equal(live.BakeEnds) {
		t.Errorf("it baked from %v to %v, but said %v to %v", last.Began, last.BakeEnds, live.Began, live.BakeEnds)
	}

	w.play(t, []string{"disk-fills", "a"})
	w.node("a").Report.Handled = 1
	w.tick()
	if live = w.reading(); live.Asked != 3 || !slices.Equal(live.Lacking, []string{"a"}) || live.BakeEnds != (time.Time{}) {
		t.Errorf("got %+v; want a wait for one node of three, and no bake yet", live)
	}
}

func TestAReadingNamesTheCheckThatFailed(t *testing.T) {
	for story, want := range map[string]Check{
		"begin shop; refuses a shop":                                   Loading,
		"begin shop; wait 1s; goes-quiet a":                            Loading,
		"begin shop; wait 1s; vetoes a shop":                           Crashes,
		"begin shop; wait 1s; worker-dies a shop; worker-dies a shop":  Crashes,
		"begin shop; wait 1s; dies a; swap-rings a b; wait 1s; dies b": Crashes,
		"begin shop; unreachable a shop was-reachable":                 Origins,
		"traffic a b c d; errors new shop 100%; begin shop":            Errors,
		"traffic a b c d; wait 3s; harmful shop; begin shop":           OtherTenants,
	} {
		if last := after(t, story+"; wait 60s").lastReading; last == nil || !slices.Equal(last.Failed, []Check{want}) {
			t.Errorf("%s: got %+v, want %s to fail", story, last, want)
		}
	}
}

func TestAFailedReadingHasTheNumbersOfItsReason(t *testing.T) {
	w := after(t, "traffic a b c d; errors new shop 100%; begin shop blog; wait 1s")
	got := w.lastReading.Scores[gate.Errors]
	if want := (gate.Score{NewBad: 10, New: 10, Old: 10}); got != want || !strings.Contains(w.rollout.Reason, "10 of 10 requests (100%), against 0 of 10") {
		t.Errorf("got %+v for %q", got, w.rollout.Reason)
	}
	if survivor := w.reading(); survivor.Failed != nil || survivor.Scores[gate.Errors].NewBad != 0 {
		t.Errorf("the member that goes on reads %+v", survivor)
	}
}
