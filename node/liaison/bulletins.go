package liaison

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/node/nap"
)

const (
	// A bulletin goes out when there is news, but no sooner than leastInterval after the last. While
	// there are cases it is repeated, for the nodes that missed it or have just started.
	leastInterval  = 250 * time.Millisecond
	repeatInterval = 2 * time.Second
	// heardFor is how long a bulletin stands.
	heardFor = 5 * repeatInterval

	maxToldCases   = 256
	maxToldCrashes = 16

	// releaseGrace is how long after a release other nodes' word on the tenant may be older than that.
	releaseGrace = 2 * answerPatience
)

// heard is the cases in another node's last bulletin.
type heard struct {
	at    time.Time
	cases []master.Case
	more  bool
}

// keepTelling has one call at most on its way to each node, so that a slow one holds up no other.
func (l *Liaison) keepTelling(ctx context.Context) {
	var (
		calls  sync.WaitGroup
		busy   sync.Map // of node ids
		repeat <-chan time.Time
	)
	defer calls.Wait()
	for nap.For(ctx, leastInterval) {
		select {
		case <-l.news:
		case <-repeat:
		case <-ctx.Done():
			return
		}
		b := l.compose()
		if repeat = nil; len(b.Cases) > 0 {
			repeat = time.After(repeatInterval)
		}
		members, _ := l.cluster.Members() // a state that cannot be read ends the node
		for _, m := range members {
			if m.ID == b.Node || !isLiving(m) {
				continue
			}
			if _, waiting := busy.LoadOrStore(m.ID, true); !waiting {
				calls.Go(func() {
					defer busy.Delete(m.ID)
					l.tell(ctx, m, b)
				})
			}
		}
	}
}

func (l *Liaison) tell(ctx context.Context, m cluster.Member, b cluster.Bulletin) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	if err := l.cluster.Tell(ctx, m.ID, b); err != nil {
		l.log.Debug("a node missed a bulletin", "node", m.Name, "error", err)
	}
}

// compose leaves out the tenants that are only there by hand, which every node knows of.
func (l *Liaison) compose() cluster.Bulletin {
	l.mu.Lock()
	defer l.mu.Unlock()
	var convicts, suspects []master.Case
	for _, c := range l.cases {
		if c.Convicted {
			convicts = append(convicts, c)
		} else if !c.ByHand {
			suspects = append(suspects, c)
		}
	}
	cases := slices.Concat(convicts, suspects)
	b := cluster.Bulletin{Node: l.cluster.Self(), Cases: cases[:min(len(cases), maxToldCases)], More: len(cases) > maxToldCases, Crashes: l.crashes}
	l.crashes = nil
	return b
}

// Hear takes another node's bulletin.
func (l *Liaison) Hear(ctx context.Context, b cluster.Bulletin) error {
	members, err := l.cluster.Members()
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == b.Node })
	if i < 0 {
		return err
	}
	now := time.Now()
	l.mu.Lock()
	maps.DeleteFunc(l.heard, func(_ string, h heard) bool { return now.Sub(h.at) > heardFor })
	l.heard[b.Node] = heard{now, b.Cases, b.More}
	hearsay := master.Hearsay{
		Node:    members[i].Name,
		Cases:   slices.DeleteFunc(slices.Clone(b.Cases), func(c master.Case) bool { return l.justReleased(c.Tenant) }),
		Crashes: slices.DeleteFunc(b.Crashes, func(c master.Crash) bool { return slices.ContainsFunc(c.Running, l.justReleased) }),
	}
	l.mu.Unlock()
	return l.master.Hear(ctx, hearsay)
}

// justReleased needs the lock.
func (l *Liaison) justReleased(tenant string) bool {
	return time.Since(l.released[tenant]) < releaseGrace
}

// lastHeard returns what a node's bulletin said of a tenant, and whether the node is worth asking about it.
func (l *Liaison) lastHeard(node, tenant string) (cases []master.Case, worthAsking bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.heard[node]
	if time.Since(h.at) > heardFor {
		return nil, false
	}
	cases = slices.DeleteFunc(slices.Clone(h.cases), func(c master.Case) bool { return c.Tenant != tenant })
	return cases, h.more || len(cases) > 0
}
