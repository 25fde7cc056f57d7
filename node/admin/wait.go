package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// maxLeaderless is how long a wait outlasts the quorum, without which no rollout ends.
const maxLeaderless = 10 * time.Second

// patience is what ?wait asks for.
type patience int

const (
	noWait patience = iota
	untilEnded
	untilGood
)

func parsePatience(r *http.Request) (patience, error) {
	text := r.URL.Query().Get("wait")
	switch wait, err := flag(r, "wait"); {
	case text == "good":
		return untilGood, nil
	case err != nil:
		return noWait, badQuery(fmt.Sprintf("wait is true, false or good, not %q", text))
	case wait:
		return untilEnded, nil
	default:
		return noWait, nil
	}
}

func (p patience) endsWith(r pipeline.Rollout) bool {
	soakMatters := p == untilGood && r.State == pipeline.Complete
	return p == noWait || (r.State.Ended() && !r.Sweeping && (!soakMatters || !r.Soaking))
}

// answer is 409 if the caller waited for a rollout that did not complete.
func (p patience) answer(w http.ResponseWriter, body *api.Rollout) error {
	failure := fail(http.StatusConflict, string(body.State), "%s", body.Reason)
	switch {
	case p == untilGood && body.State == pipeline.Complete && body.ID != "" && body.Good == 0:
		failure.Code, failure.Detail = string(pipeline.Superseded), "it was complete, but a later change replaced it before its soak was over"
	case p == noWait || body.State == pipeline.Complete:
		return answer(w, http.StatusOK, body)
	}
	failure.Rollout = body
	return failure
}

func (a *API) awaitRollout(ctx context.Context, id string, until patience) (*api.Rollout, error) {
	var (
		body  *api.Rollout
		index uint64
	)
	done := func(v raftfsm.View) bool {
		rollout, found := v.Rollout(id)
		if found && until.endsWith(rollout) {
			body, index = showRollout(v, callerOf(ctx).Scope, rollout, v.Nodes()), v.Applied()
		}
		return body != nil || !found
	}
	if err := a.awaitState(ctx, id, done); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, noRollout(id)
	}
	if until == untilGood && body.Good > 0 {
		// A master that has yet to hear of it would veto the revision at its first crash.
		return body, a.Liaison.PassEverywhere(ctx, cluster.Milestone{Rollout: id, Index: index})
	}
	return body, nil
}

// awaitState waits on a rollout for as long as there is a leader to move it.
func (a *API) awaitState(ctx context.Context, rollout string, done func(raftfsm.View) bool) error {
	for {
		spell, cancel := context.WithTimeout(ctx, time.Second)
		err := a.Cluster.State.Await(spell, done)
		cancel()
		switch {
		case !errors.Is(err, context.DeadlineExceeded):
			return err
		case a.Cluster.Replica.Leaderless() > maxLeaderless:
			return fmt.Errorf("rollout %s will go on when there is a leader; %w", rollout, cluster.ErrNoQuorum)
		}
	}
}
