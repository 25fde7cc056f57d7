package leader

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"lintel/raftfsm"
)

const (
	// blockTidying is how often expired blocks are looked for. Nodes have lifted them by then.
	blockTidying = 5 * time.Second
	// maxTidied is as many as a rollout lists, so that it is known to hold only blocks.
	maxTidied = 100
)

// tidier deletes the blocks that have expired.
type tidier struct {
	*term
	due time.Time
}

func (t *tidier) tidy(ctx context.Context) (time.Duration, error) {
	now := time.Now()
	if now.Before(t.due) {
		return t.due.Sub(now), nil
	}
	change := raftfsm.Change{Rollout: strings.ToLower(rand.Text()[:12]), Partial: true, Note: "the expiry has passed"}
	err := t.cluster.State.Read(func(v raftfsm.View) { change.Proposals = v.ExpiredBlocks(now, maxTidied) })
	if len(change.Proposals) < maxTidied {
		t.due = now.Add(blockTidying)
	}
	if err == nil && len(change.Proposals) > 0 {
		err = t.record(ctx, raftfsm.Command{Author: "lintel", Change: &change})
	}
	return blockTidying, err
}
