package shield

import (
	"fmt"
	"slices"
	"time"

	"lintel/proxy/shard"
)

const (
	// namedWindow doubles each time that a tenant is named, so that to strike seldom does not pay.
	namedWindow = 10 * time.Second

	// The latest maxClues failures within clueSpan are compared, of this node's and of the others' each.
	maxClues = 16
	clueSpan = 10 * time.Minute
)

// clue is a failure that nobody has been found guilty of.
type clue struct {
	node  string // empty for this one
	at    time.Time
	held  map[string]bool
	how   string
	named bool
	open  []Suspect // what it held, until it has nominated some of the settled
}

// nominate gives a tenant that has been named a seat to itself, unless it is known for worse.
func (q *Inquest) nominate(s Swap, reason string, now time.Time) {
	c := q.cases[s.Tenant]
	if c != nil && (c.Convicted || c.points > 0) || len(q.cases) >= MaxSuspects {
		return
	}
	if c == nil || !c.Suspected() || q.guests[c.Seat] > 1 {
		c = &Case{Suspect: Suspect{Swap: s}, Since: now, background: c != nil && c.background}
		q.seat(shard.Suspects, c)
	}
	c.Reason, c.points, c.Window = reason, 1, max(c.Window, doubled(namedWindow, q.named[s.Tenant], maxWindow))
	remember(q.named, s.Tenant, q.named[s.Tenant]+1)
}

// remember forgets some other tenant if need be.
func remember[V int | time.Time](m map[string]V, tenant string, value V) {
	for other := range m {
		if len(m) < maxRemembered {
			break
		}
		delete(m, other)
	}
	m[tenant] = value
}

// Late moves a tenant in which a living worker seems to be stuck, before it can get at another.
func (q *Inquest) Late(s Swap, now time.Time) {
	if c := q.cases[s.Tenant]; (c == nil || !c.Convicted && !c.Suspected()) && len(q.cases) < MaxSuspects {
		q.seat(shard.Suspects, &Case{Suspect: Suspect{s, namedWindow}, Reason: "a worker is stuck in it", Since: now})
	}
}

// HearConviction nominates a revision that another node has convicted, once for each conviction.
func (q *Inquest) HearConviction(node string, s Swap, since, now time.Time) {
	if since.After(q.heard[s.Tenant]) {
		remember(q.heard, s.Tenant, since)
		q.nominate(s, fmt.Sprintf("node %s has convicted it", node), now)
	}
}

// HearFailure compares a nameless failure on another node with this node's latest. It returns a Ruling's Purge.
func (q *Inquest) HearFailure(node string, at time.Time, held []string, now time.Time) []Swap {
	if now.Sub(at) > clueSpan || slices.ContainsFunc(q.clues, func(c *clue) bool { return c.node == node && !c.at.Before(at) }) {
		return nil
	}
	heard := &clue{node: node, at: at, held: map[string]bool{}}
	for _, tenant := range held {
		heard.held[tenant] = true
	}
	q.keep(heard, now)
	for _, c := range slices.Backward(q.clues) {
		if c.node == "" {
			return q.correlate(c, now)
		}
	}
	return nil
}

func (q *Inquest) note(f Failure, now time.Time) *clue {
	c := &clue{at: now, held: map[string]bool{}, how: f.How, named: f.Named, open: f.Held}
	for _, s := range f.Held {
		c.held[s.Tenant] = true
	}
	q.keep(c, now)
	return c
}

func (q *Inquest) keep(c *clue, now time.Time) {
	q.clues = slices.DeleteFunc(q.clues, func(old *clue) bool { return now.Sub(old.at) > clueSpan })
	alike := slices.DeleteFunc(slices.Clone(q.clues), func(old *clue) bool { return (old.node == "") != (c.node == "") })
	if len(alike) == maxClues {
		q.clues = slices.DeleteFunc(q.clues, func(old *clue) bool { return old == alike[0] })
	}
	q.clues = append(q.clues, c)
}

// solve drops the failures that a guilty tenant explains. Those whom they nominated need wait no longer
// than it did, which frees their seats for the next inquest.
func (q *Inquest) solve(tenant string) {
	if guilty := q.cases[tenant]; guilty != nil && guilty.Suspected() {
		for _, c := range q.cases {
			if c.cohort != nil && c.cohort.held[tenant] && c.points == 0 {
				c.Window = min(c.Window, guilty.Window)
			}
		}
	}
	for _, c := range q.clues {
		if c.held[tenant] {
			c.held, c.open = nil, nil // it is kept, so that it is not heard anew
		}
	}
	q.losses = slices.DeleteFunc(q.losses, func(l loss) bool { return l.involves(tenant) })
}

// correlate nominates those of a failure's tenants that were in the most other failures, and its
// unproved revisions. A failure that has named somebody is better explained by that, so it takes more.
func (q *Inquest) correlate(c *clue, now time.Time) (nominated []Swap) {
	most := 2 // counting c
	if c.named {
		most = 3
	}
	counts := make([]int, len(c.open))
	for i, s := range c.open {
		for _, other := range q.clues {
			if other.held[s.Tenant] {
				counts[i]++
			}
		}
		most = max(most, counts[i])
	}
	var cases []*Case
	for i, s := range c.open {
		if counts[i] == most {
			c.open = nil
		} else if c.named || s.Standing == Settled || !c.held[s.Tenant] {
			continue
		}
		if known := q.cases[s.Tenant]; (known == nil || !known.Convicted && !known.Suspected()) && len(q.cases)+len(cases) < MaxSuspects {
			reason := fmt.Sprintf("a worker %s while holding it", c.how)
			cases = append(cases, &Case{Suspect: s, Reason: reason, Since: now, background: true, cohort: c})
			nominated = append(nominated, s.Swap)
		}
	}
	q.spread(cases)
	return nominated
}
