package drill

import (
	"testing"
	"time"
)

func TestAListReadsAsASentence(t *testing.T) {
	for want, items := range map[string][]int{"none": nil, "1": {1}, "1 and 2": {1, 2}, "1, 2 and 3": {1, 2, 3}} {
		if got := list(items); got != want {
			t.Errorf("%v gives %q, want %q", items, got, want)
		}
	}
}

func TestVisitsAreAllFromAnOriginOnlyIfEachIs(t *testing.T) {
	blue, green := Visit{Origin: "blue"}, Visit{Origin: "green"}
	for _, c := range []struct {
		visits  Visits
		allBlue bool
		origins string
	}{
		{nil, false, "answers: none"},
		{Visits{blue, blue}, true, "answers: 2 from blue"},
		{Visits{green, blue}, false, "answers: 1 from blue and 1 from green"},
		{Visits{blue, {}}, false, "answers: 1 from Lintel and 1 from blue"},
		{Visits{blue, {Origin: "blue", Failed: true}}, false, "answers: 1 from blue and 1 failed"},
	} {
		if all, origins := c.visits.allFrom(&Origin{Name: "blue"}), c.visits.origins(); all != c.allBlue || origins != c.origins {
			t.Errorf("got %v and %q, want %v and %q", all, origins, c.allBlue, c.origins)
		}
	}
}

func TestAPercentileIsTheTimeOfAVisit(t *testing.T) {
	for _, c := range []struct{ visits, rank, want int }{{0, 99, 0}, {1, 50, 1}, {10, 50, 5}, {10, 99, 10}, {200, 99, 198}} {
		var visits Visits
		for took := c.visits; took > 0; took-- {
			visits = append(visits, Visit{Ended: time.Time{}.Add(time.Duration(took) * time.Millisecond)})
		}
		if got := visits.percentile(c.rank); got != time.Duration(c.want)*time.Millisecond {
			t.Errorf("percentile %d of 1 to %d ms is %v, want %d ms", c.rank, c.visits, got, c.want)
		}
	}
}
