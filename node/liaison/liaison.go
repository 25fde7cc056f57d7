// Package liaison joins a node's quarantine to the cluster's. It tells the other nodes of this one's
// crashes and cases, passes theirs and the operators' orders to the master, and gathers what all have
// for an operator. It decides nothing: each master judges for itself.
//
// A Liaison is safe for concurrent use. Only orders and events need a quorum. A node that does not
// answer delays a call by answerPatience at most, and misses the crashes that it was being told of.
package liaison

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/raftfsm"
)

const (
	answerPatience = cluster.CanvassPatience
	retryPause     = 500 * time.Millisecond
)

// Liaison acts for one node.
type Liaison struct {
	// Await must be set before the cluster runs. It returns once the master has come to a milestone.
	Await func(context.Context, cluster.Milestone) error

	name    string
	cluster *cluster.Cluster
	master  *master.Client
	log     *slog.Logger

	news    chan struct{}       // holds a token while a bulletin is due
	rulings chan raftfsm.Ruling // that wait for a quorum

	confining sync.Mutex // held while the orders go to the master, so that older ones never follow newer

	mu       sync.Mutex
	observed bool
	cases    []master.Case
	crashes  []master.Crash       // not told yet
	heard    map[string]heard     // by node id
	released map[string]time.Time // by hand, within releaseGrace
	counts   Counts
}

// New returns the Liaison of the node with this name, and has the cluster's calls go to it.
func New(name string, c *cluster.Cluster, m *master.Client, log *slog.Logger) *Liaison {
	l := &Liaison{
		name: name, cluster: c, master: m, log: log,
		news: make(chan struct{}, 1), rulings: make(chan raftfsm.Ruling, maxWaitingRulings),
		heard: map[string]heard{}, released: map[string]time.Time{},
	}
	c.SetLiaison(l)
	return l
}

// Run sends bulletins, records verdicts and follows the orders until ctx ends.
func (l *Liaison) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { l.keepTelling(ctx) })
	tasks.Go(func() { l.keepRecording(ctx) })
	tasks.Go(func() { l.keepConfining(ctx) })
	tasks.Wait()
}

// Observe takes each of the master's observations. It does not wait.
func (l *Liaison) Observe(o master.Observation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.observed { // the first may show verdicts that an earlier process has recorded
		l.noteVerdicts(l.cases, o.Cases)
	}
	changed := len(o.Crashes) > 0 || !slices.EqualFunc(l.cases, o.Cases, func(a, b master.Case) bool {
		return a.Tenant == b.Tenant && a.Convicted == b.Convicted && a.ByHand == b.ByHand
	})
	l.observed, l.cases = true, o.Cases
	l.crashes = append(l.crashes, o.Crashes...)
	l.crashes = l.crashes[max(0, len(l.crashes)-maxToldCrashes):]
	l.counts.Crashes += uint64(len(o.Crashes))
	if changed {
		select {
		case l.news <- struct{}{}:
		default:
		}
	}
}

// isLiving counts a node that has not been heard from yet.
func isLiving(m cluster.Member) bool { return m.Status != gossip.Dead && m.Status != gossip.Left }
