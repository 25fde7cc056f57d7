package posture

import (
	"cmp"
	"context"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// vitalsTimeout bounds the wait for the nodes, which measure side by side.
const vitalsTimeout = masterTimeout + loadWindow + 2*time.Second

// Surveyor gathers the facts of a cluster.
type Surveyor struct {
	cluster *cluster.Cluster
	secret  bool
	// reading is held through a census, so that however many ask, they take one core from traffic.
	reading chan struct{}
}

// NewSurveyor is told whether the cluster has a secret.
func NewSurveyor(c *cluster.Cluster, secret bool) *Surveyor {
	return &Surveyor{cluster: c, secret: secret, reading: make(chan struct{}, 1)}
}

// Survey returns the facts, with the policy's goal, from this node's state as it is. It fails only if
// that cannot be read, or if other surveys keep it waiting for all of censusTime.
func (s *Surveyor) Survey(ctx context.Context) (Facts, error) {
	f := Facts{Now: time.Now(), Access: Access{Secret: s.secret}}
	if err := s.cluster.State.Read(func(v raftfsm.View) {
		policy := v.Policy()
		f.Goal, f.BackupPolicy = cmp.Or(policy.Goal, pipeline.SurviveNode), policy.Backup
		f.Backups, f.Drill, f.Upgrading = v.Backups(), v.LastDrill(), v.Upgrade().Active()
		f.Named = policy.DNS != nil
		for _, m := range s.cluster.MembersIn(v) {
			f.Nodes = append(f.Nodes, Node{Node: m.Node, Status: m.Status, Votes: m.Votes})
		}
	}); err != nil {
		return f, err
	}
	s.measure(ctx, f.Nodes) // first, or the census would take CPU from what is measured
	var err error
	f.Tenants, err = s.census(ctx, f.Now)
	return f, err
}

func (s *Surveyor) measure(ctx context.Context, nodes []Node) {
	ctx, cancel := context.WithTimeout(ctx, vitalsTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for i := range nodes {
		if n := &nodes[i]; !n.gone() {
			calls.Go(func() {
				var err error
				if n.Vitals, err = s.cluster.Vitals(ctx, n.ID); err != nil {
					n.Silence = "it did not answer"
				}
			})
		}
	}
	calls.Wait()
}

func (s *Surveyor) census(ctx context.Context, now time.Time) (census Census, err error) {
	waiting, stopWaiting := context.WithTimeout(ctx, censusTime)
	defer stopWaiting()
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-waiting.Done():
		return census, waiting.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, censusTime)
	defer cancel()
	err = s.cluster.State.Hold(func(v raftfsm.View) error {
		census = takeCensus(ctx, v, now)
		return nil
	})
	return census, err
}
