package drill

import "testing"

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
