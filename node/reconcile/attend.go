package reconcile

import (
	"context"
	"time"

	"lintel/raftfsm"
)

// Attend is Run for a witness, which has nothing to pull. It has caught up once it has been a member
// and level with the leader.
func (a *Agent) Attend(ctx context.Context) {
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		(&reporter{Agent: a}).run(ctx)
	}()
	enrolled := func(v raftfsm.View) bool {
		self, _ := v.Node(a.cluster.Self())
		return self.Witness
	}
	for ctx.Err() == nil {
		if a.cluster.State.Await(ctx, enrolled) == nil && a.cluster.Sync(ctx) == nil {
			a.update(func(now *progress) { now.whole = true })
			break
		}
		time.Sleep(bulkInterval)
	}
	<-reported
}
