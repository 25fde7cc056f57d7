package raftfsm

import (
	"slices"
	"testing"
	"time"
)

func TestADrillIsRecordedOnceWithItsCommandsTimeAndAuthor(t *testing.T) {
	f := newFixture(t)
	if last := see(f, View.LastDrill); last != nil {
		t.Fatalf("a new state has the drill %+v", last)
	}
	f.do(Command{Author: "bo", Drill: &Drill{ID: "1", Name: "zone"}})
	want := Drill{ID: "2", Name: "zone", Passed: true, Time: f.now, Author: "ann"}
	for range 2 {
		f.do(Command{Author: "ann", Drill: &Drill{ID: "2", Name: "zone", Passed: true, Author: "another"}})
		f.now = f.now.Add(time.Hour)
	}
	if got := see(f, View.LastDrill); *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	trail := see(f, func(v View) (lines []string) {
		for e := range v.Events(0) {
			lines = append(lines, e.Type+" "+e.Author+": "+e.Message)
		}
		return lines
	})
	if want := []string{`drill bo: the drill "zone" failed`, `drill ann: the drill "zone" passed`}; !slices.Equal(trail, want) {
		t.Errorf("the trail is %q, want %q", trail, want)
	}
}
