package admin

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"lintel/gossip"
	"lintel/node/api"
	"lintel/raftfsm"
)

const (
	maxUpgradeSize = 1 << 10
	upgradeIDSize  = 12
)

func (a *API) lastUpgrade(w http.ResponseWriter, r *http.Request) (u raftfsm.Upgrade, err error) {
	err = a.read(w, r, func(v raftfsm.View) error {
		if u = v.Upgrade(); u.ID == "" {
			return fail(http.StatusNotFound, string(raftfsm.NotFound), "this cluster has had no upgrade")
		}
		return nil
	})
	return u, err
}

func (a *API) showUpgrade(w http.ResponseWriter, r *http.Request, status int) error {
	u, err := a.lastUpgrade(w, r)
	if err != nil {
		return err
	}
	body := api.Upgrade{ID: u.ID, SHA256: u.SHA256, State: u.State, Reason: u.Reason, Started: u.Started}
	for _, n := range u.Nodes {
		body.Nodes = append(body.Nodes, api.UpgradeNode{Name: n.Name, Ring: n.Ring.String(), State: n.State})
	}
	return answer(w, status, body)
}

func (a *API) getUpgrade(w http.ResponseWriter, r *http.Request) error {
	return a.showUpgrade(w, r, http.StatusOK)
}

// beginUpgrade takes a digest and nothing else, so that no caller can choose the file that a node runs.
func (a *API) beginUpgrade(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxUpgradeSize)
	if err != nil {
		return err
	}
	var asked api.UpgradeRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&asked) != nil || !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(asked.SHA256) {
		return fail(http.StatusUnprocessableEntity, "invalid_document", `the body is {"sha256": "..."}, with the new build's SHA-256 in 64 lower-case hex digits, and nothing else`)
	}
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	members, err := a.Cluster.Members()
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.Status != gossip.Alive {
			return fail(http.StatusConflict, "member_down", "the node %s is not alive: bring it back or remove it before an upgrade", m.Name)
		}
	}
	leader, _ := a.Cluster.Replica.Leader()
	return a.stepUpgrade(w, r, raftfsm.UpgradeStep{ID: strings.ToLower(rand.Text()[:upgradeIDSize]), SHA256: asked.SHA256, Last: leader})
}

func (a *API) abortUpgrade(w http.ResponseWriter, r *http.Request) error {
	u, err := a.lastUpgrade(w, r)
	if err != nil {
		return err
	}
	if !u.Active() {
		return fail(http.StatusConflict, "upgrade_ended", "the upgrade %s is already %s", u.ID, u.State)
	}
	return a.stepUpgrade(w, r, raftfsm.UpgradeStep{ID: u.ID, To: raftfsm.UpgradeUndoing, Reason: "it was aborted"})
}

func (a *API) stepUpgrade(w http.ResponseWriter, r *http.Request, step raftfsm.UpgradeStep) error {
	result, err := a.propose(r, raftfsm.Command{Upgrade: &step})
	if err != nil {
		return err
	}
	if result.Refused {
		return conflict(result.Rejections[0])
	}
	w.Header().Set("Location", "/v1/upgrade")
	return a.showUpgrade(w, r, http.StatusAccepted)
}

func conflict(why raftfsm.Rejection) *api.Problem {
	return fail(http.StatusConflict, string(why.Code), "%s", why.Message)
}
