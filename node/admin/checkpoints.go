package admin

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"net/http"
	"strconv"

	"lintel/node/api"
	"lintel/raftfsm"
)

// listCheckpoints gives the newest first.
func (a *API) listCheckpoints(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	after, err := count64(r, "after")
	if err != nil {
		return err
	}
	page := api.CheckpointPage{Checkpoints: []api.Checkpoint{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		for c := range v.Checkpoints(cmp.Or(after, math.MaxUint64)) {
			if len(page.Checkpoints) == limit {
				page.Next = page.Checkpoints[limit-1].ID
				break
			}
			page.Checkpoints = append(page.Checkpoints, api.Checkpoint{ID: strconv.FormatUint(c.ID, 10), Created: c.Created, Rollouts: c.Rollouts})
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, page)
}

// restoreCheckpoint takes every tenant back to what was good then, as one rollout.
func (a *API) restoreCheckpoint(w http.ResponseWriter, r *http.Request) error {
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64)
	change.Undoes, change.Note = true, fmt.Sprint("a restore of checkpoint ", id)
	if err := change.gather(id); err != nil {
		change.discard()
		return err
	}
	return change.commit()
}

// gather proposes what differs from a checkpoint: first the profiles, which the tenants may need.
// Certificates stay as they are, so that none comes back from retirement.
func (c *change) gather(id uint64) error {
	var (
		checkpoint raftfsm.Checkpoint
		found      bool
	)
	if err := c.api.Cluster.State.Read(func(v raftfsm.View) { checkpoint, found = v.Checkpoint(id) }); err != nil {
		return err
	}
	if !found {
		return fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no checkpoint %q on record", c.r.PathValue("id"))
	}
	err := c.proposeAll(func(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision] {
		return v.SharedSince(checkpoint, raftfsm.Profiles, after)
	}, again)
	if err == nil {
		err = c.proposeAll(func(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision] {
			return v.Since(checkpoint, after)
		}, again)
	}
	if err != nil {
		return err
	}
	return c.stage(true)
}
