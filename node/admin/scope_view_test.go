package admin

import (
	"testing"

	"lintel/node/api"
	"lintel/raftfsm"
)

func TestACrashsCauseIsShownOnlyIfAllInTheWorkerAreTheCallers(t *testing.T) {
	const cause = "panic: a request's secret"
	scope, own, both := &raftfsm.Scope{Tenants: []string{"shop"}}, []string{"shop"}, []string{"shop", "bank"}
	for name, c := range map[string]struct {
		crash api.Crash
		want  string
	}{
		"alone":             {api.Crash{Running: own, Held: own, HeldCount: 1}, cause},
		"another ran":       {api.Crash{Running: both, Held: own, HeldCount: 1}, withheld},
		"another was held":  {api.Crash{Running: own, Held: both, HeldCount: 2}, withheld},
		"some are unlisted": {api.Crash{Held: own, HeldCount: 500}, withheld},
	} {
		c.crash.Cause = cause
		if got := keepCrashes(scope, []api.Crash{c.crash})[0]; got.Cause != c.want || got.HeldCount != 1 {
			t.Errorf("%s: got %+v, want the cause %q and one tenant held", name, got, c.want)
		}
	}
}
