package proxy

import (
	"fmt"
	"strings"
	"testing"
)

// succeeded is a rig whose tenant shop has gone from the origin "o" to "n", and has gained a host.
func succeeded(t *testing.T) (*rig, Succession) {
	r := newRig(t, 1)
	old := r.deploy("shop", fmt.Sprintf("{hosts: [shop.test, '*.shop.test'], origins: [%q]}", namedOrigin(t, "o")))
	live := r.deploy("shop", fmt.Sprintf("{hosts: [shop.test, a.shop.test, added.test], origins: [%q]}", namedOrigin(t, "n")))
	return r, Succession{Live: live, Predecessor: old}
}

func (r *rig) slots() int {
	table := &r.workers[0].revisions
	table.mu.RLock()
	defer table.mu.RUnlock()
	return len(table.slots)
}

func TestADivisionSharesRequestsAtRandom(t *testing.T) {
	r, succession := succeeded(t)
	s, client, order := r.workers[0], r.dial(0), ""
	for range 400 {
		s.Divide([]Division{{Succession: succession}})
		order += client.ask(get("shop")).body
	}
	if !strings.Contains(order, "ooo") || !strings.Contains(order, "nnn") {
		t.Errorf("the order can be foretold: %s", order)
	}
	s.Sweep()
	equal(t, "revisions loaded", r.slots(), 2)
	equal(t, "a host that is new", client.ask(get("added")).body, "n")

	client.Close()
	eventually(t, "the connection closes", func() bool { return s.Connections() == 0 })
	counted := map[string]int{}
	for _, tally := range s.DrainTallies() {
		counted[fmt.Sprint(tally.Revision, tally.Paired)] += int(tally.Requests)
	}
	want := map[string]int{"1 true": strings.Count(order, "o"), "2 true": strings.Count(order, "n"), "2 false": 1}
	equal(t, "requests by revision and pairing", fmt.Sprint(counted), fmt.Sprint(want))

	s.Divide(nil)
	equal(t, "revisions loaded afterwards", r.slots(), 1)
}

func TestWithholding(t *testing.T) {
	t.Parallel()
	r, succession := succeeded(t)
	s, client := r.workers[0], r.dial(0)

	s.Divide([]Division{{Succession: Succession{Live: succession.Live}, Withhold: true}})
	equal(t, "with no predecessor", client.ask(get("shop")).status, 503)

	s.Divide([]Division{{Succession: succession}, {Succession: succession, Withhold: true}})
	for range 10 {
		equal(t, "an old host", client.ask(get("shop")).body, "o")
		equal(t, "a host that a wildcard had", client.ask(get("a.shop")).body, "o")
	}
	equal(t, "a host that is new", client.ask(get("added")).body, "n")
	for _, tally := range s.DrainTallies() {
		equal(t, "paired", tally.Paired, false)
	}

	eventually(t, "the division lapses, and the predecessor is released", func() bool { return r.slots() == 1 })
	equal(t, "afterwards", client.ask(get("shop")).body, "n")
}
