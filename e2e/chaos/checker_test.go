package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	// Each call takes a second.
	call := func(second int, id string, v verb, against int, came outcome) operation {
		return operation{id: id, tenant: "shop", verb: v, against: against, outcome: came, began: at(second), ended: at(second + 1)}
	}
	read := func(second, number int, value string) operation {
		o := call(second, "", get, 0, done)
		o.result = revision{number, value}
		return o
	}
	commit := func(id string, number int) entry {
		return entry{tenant: "shop", write: id, revision: number, seen: at(50)}
	}
	var (
		b, lateB  = call(2, "b", put, 0, done), call(2, "b", put, 0, unknown)
		onlyB     = []entry{commit("b", 2)}
		bAndC     = []entry{commit("b", 2), commit("c", 3)}
		bGoesBack = []entry{commit("b", 2), {tenant: "shop", rollback: true, revision: 2, back: 1, proposed: at(10), seen: at(12)}}
	)
	const fine, illegal = "<nil>", "Illegal"
	for name, c := range map[string]struct {
		history []operation
		trail   []entry
		want    string
	}{
		"a read during a write sees either": {[]operation{b, read(2, 1, "a"), read(2, 2, "b")}, onlyB, fine},
		"an unknown write comes late":       {[]operation{lateB, read(10, 1, "a"), read(20, 2, "b")}, onlyB, fine},
		"an unknown write never comes":      {[]operation{lateB, read(60, 1, "a")}, nil, fine},
		"a read is marked stale":            {[]operation{b, call(10, "", get, 0, unknown)}, onlyB, fine},
		"the cluster rolls back":            {[]operation{b, read(5, 2, "b"), read(20, 1, "a")}, bGoesBack, fine},
		"deleted, then created":             {[]operation{call(2, "b", remove, 0, done), call(4, "", get, 0, refused), call(6, "c", create, 0, done)}, bAndC, fine},

		"a stale read":                     {[]operation{b, read(10, 1, "a")}, onlyB, illegal},
		"a read goes back":                 {[]operation{lateB, read(10, 2, "b"), read(20, 1, "a")}, onlyB, illegal},
		"a read of what was not committed": {[]operation{lateB, read(10, 2, "b")}, nil, illegal},
		"a read before the rollback":       {[]operation{b, read(5, 1, "a")}, bGoesBack, illegal},
		"a read misses the rollback":       {[]operation{b, read(20, 2, "b")}, bGoesBack, illegal},
		"a tenant vanishes":                {[]operation{call(2, "", get, 0, refused)}, nil, illegal},
		"two win the same If-Match":        {[]operation{call(2, "b", replace, 1, done), call(2, "c", replace, 1, done)}, bAndC, illegal},
		"a true If-Match is refused":       {[]operation{call(2, "b", replace, 1, refused)}, nil, illegal},
		"created over another":             {[]operation{call(2, "b", create, 0, done)}, onlyB, illegal},
		"writes change places":             {[]operation{call(2, "c", put, 0, done), call(4, "b", put, 0, done)}, bAndC, illegal},
		"a write is lost":                  {[]operation{b}, nil, "is lost"},
		"a refused write takes effect":     {[]operation{call(2, "b", create, 0, refused)}, onlyB, "took effect"},
		"a write takes effect twice":       {[]operation{b}, []entry{commit("b", 2), commit("b", 3)}, "twice"},
	} {
		err := check(append([]operation{call(0, "a", put, 0, done)}, c.history...), append([]entry{commit("a", 1)}, c.trail...))
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}
