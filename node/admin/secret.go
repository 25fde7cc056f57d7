package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/credential"
	"lintel/node/keyring"
	"lintel/raftfsm"
)

const maxSecretBody = 32 << 10

// putSecret may be repeated, to learn how the rotation stands.
func (a *API) putSecret(w http.ResponseWriter, r *http.Request) error {
	secret, err := readSecret(w, r)
	if err != nil {
		return err
	}
	rotation, err := a.Cluster.Rotate(r.Context(), secret)
	switch {
	case errors.Is(err, cluster.ErrNoSecret):
		return fail(http.StatusConflict, "no_secret", "%v: stop every node, and start each with --secret-file", err)
	case errors.Is(err, cluster.ErrEldestDown):
		return fail(http.StatusServiceUnavailable, "member_down", "%v", err)
	case err != nil:
		return err
	case rotation.Conflict:
		return fail(http.StatusConflict, "rotating", "%v; it ends by itself once every member is up", keyring.ErrRotating)
	case rotation.Done:
		return answer(w, http.StatusOK, api.Rotation{State: "complete"})
	case rotation.Moved:
		if _, err := a.propose(r, raftfsm.Command{Rotation: true}); err != nil {
			a.Log.Warn("a rotation of the cluster secret began, but may be missing from the events", "error", err)
		}
	}
	return answer(w, http.StatusAccepted, api.Rotation{State: "running", WaitingFor: rotation.Obstacle})
}

// readSecret never repeats any of the body in its errors.
func readSecret(w http.ResponseWriter, r *http.Request) (string, error) {
	text, err := readText(w, r, maxSecretBody)
	if err != nil {
		return "", err
	}
	var body api.RotationRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&body) != nil || body.Secret == "" {
		return "", invalid("the body", tenant.Errors{{Line: 1, Message: `it must be {"secret": "…"}`}})
	}
	secret, err := credential.Read("the secret", body.Secret, "")
	if err != nil {
		return "", invalid("the body", tenant.Errors{{Path: "secret", Line: 1, Message: err.Error()}})
	}
	return secret, nil
}
