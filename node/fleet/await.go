package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
)

const (
	// Patience bounds each wait for something that should happen by itself.
	Patience = time.Minute

	pollInterval = 50 * time.Millisecond
	maxVoters    = 5
)

// Await calls condition until it returns nil. If patience runs out, the error has its last complaint.
func Await(ctx context.Context, what string, condition func() error) error {
	for began := time.Now(); ; {
		err := condition()
		if err == nil {
			return nil
		}
		if time.Since(began) > Patience {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("stopped waiting until %s: %w; %w", what, err, context.Cause(ctx))
		}
	}
}

// AwaitSettled waits until every node is ready and has a ring, as many vote as should, and the leader
// is not the canary. After that, neither moves by itself. All nodes must be running.
func (f *Fleet) AwaitSettled(ctx context.Context) error {
	for _, n := range f.Nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
	}
	_, err := f.AwaitView(ctx, "the cluster has settled", f.settled)
	return err
}

func (f *Fleet) settled(view api.Cluster) bool {
	voters, primary := 0, 0
	var leader api.Member
	for _, m := range view.Nodes {
		if m.Status != "alive" || m.Ring == "" && !m.Witness {
			return false
		}
		if m.Voter {
			voters++
		}
		if m.Pool != "fallback" {
			primary++
		}
		if m.Name == view.Leader {
			leader = m
		}
	}
	// Fallback nodes only make up three voters, and leave even a canary to lead.
	eligible := max(primary, min(len(f.Nodes), 3))
	return len(view.Nodes) == len(f.Nodes) && voters == min(maxVoters, eligible-1+eligible%2) &&
		(leader.Ring != "canary" || primary == 1) && !leader.Witness && leader.Pool != "fallback"
}

// AwaitView waits until every running node has a good view of the cluster, and all name the same running leader.
func (f *Fleet) AwaitView(ctx context.Context, what string, good func(api.Cluster) bool) (agreed api.Cluster, err error) {
	err = Await(ctx, what, func() error {
		running := f.Running()
		if len(running) == 0 {
			return errors.New("no node is running")
		}
		for i, n := range running {
			view, err := client.Get[api.Cluster](ctx, n.API, "/v1/cluster")
			if err != nil {
				return err
			}
			if !slices.Contains(running, f.Named(view.Leader)) || i > 0 && view.Leader != agreed.Leader || !good(view) {
				return fmt.Errorf("%v sees %s", n, summary(view))
			}
			agreed = view
		}
		return nil
	})
	return agreed, err
}

func summary(view api.Cluster) string {
	text := fmt.Sprintf("the leader %q", view.Leader)
	for _, m := range view.Nodes {
		text += fmt.Sprintf(", %s %s in ring %q", m.Name, m.Status, m.Ring)
	}
	return text
}

// Leader waits until the running nodes agree that one of them leads.
func (f *Fleet) Leader(ctx context.Context) (*Node, error) {
	view, err := f.AwaitView(ctx, "a running node leads", func(api.Cluster) bool { return true })
	return f.Named(view.Leader), err
}

// Canary waits until one of the running nodes is the canary.
func (f *Fleet) Canary(ctx context.Context) (canary *Node, err error) {
	_, err = f.AwaitView(ctx, "a running node is the canary", func(view api.Cluster) bool {
		return slices.ContainsFunc(view.Nodes, func(m api.Member) bool {
			canary = f.Named(m.Name)
			return m.Ring == "canary" && canary != nil && canary.Running()
		})
	})
	return canary, err
}
