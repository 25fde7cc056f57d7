package admin

import (
	"net/http"

	"lintel/node/api"
)

// lastRebuild is nil if there has been none since the node started.
func (a *API) lastRebuild() *api.Rebuild {
	r, ok := a.Agent.LastRebuild()
	if !ok {
		return nil
	}
	body := &api.Rebuild{State: "running", Started: r.Started.UTC(), Ended: r.Ended.UTC(), Done: r.Done, Total: r.Total, Reason: r.Trouble}
	if r.Err != nil {
		body.State, body.Reason = "failed", r.Err.Error()
	} else if !r.Ended.IsZero() {
		body.State = "complete"
	}
	return body
}

func (a *API) rebuildCache(w http.ResponseWriter, r *http.Request) error {
	wait, err := flag(r, "wait")
	if err != nil {
		return err
	}
	if a.Cluster.IsWitness() {
		return fail(http.StatusConflict, "witness", "a witness has no cache to rebuild")
	}
	ended := a.Agent.StartRebuild(a.author(r))
	if !wait {
		w.Header().Set("Location", "/v1/node")
		return answer(w, http.StatusAccepted, a.lastRebuild())
	}
	select {
	case <-ended:
	case <-r.Context().Done():
		return r.Context().Err()
	}
	body := a.lastRebuild()
	if body.State == "failed" {
		return fail(http.StatusInternalServerError, "rebuild_failed", "%s. Traffic is still served", body.Reason)
	}
	return answer(w, http.StatusOK, body)
}
