package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/node/taster"
)

func fail(status int, code, format string, args ...any) *api.Problem {
	return &api.Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// invalid refuses a body for all its faults at once.
func invalid(what string, faults tenant.Errors) *api.Problem {
	detail := fmt.Sprintf("%s is not valid, and nothing was stored: %s", what, faults[:1].Error())
	if len(faults) > 1 {
		detail += fmt.Sprintf(" (and %d more)", len(faults)-1)
	}
	p := fail(http.StatusUnprocessableEntity, "invalid_document", "%s", detail)
	p.Errors = faults
	return p
}

func asProblem(err error) *api.Problem {
	var known *api.Problem
	switch {
	case errors.As(err, &known):
		return known
	case errors.Is(err, cluster.ErrNoQuorum):
		return fail(http.StatusServiceUnavailable, "no_quorum", "%v. Traffic is still served", err)
	case errors.Is(err, taster.ErrBusy), errors.Is(err, context.DeadlineExceeded):
		return fail(http.StatusServiceUnavailable, "busy", "this node cannot answer now; try again: %v", err)
	case errors.Is(err, context.Canceled), errors.Is(err, master.ErrStopped):
		return fail(http.StatusServiceUnavailable, "stopping", "this node is stopping; ask another")
	default:
		return fail(http.StatusInternalServerError, "internal", "%v", err)
	}
}

func (a *API) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	p := asProblem(err)
	switch p.Status {
	case http.StatusInternalServerError:
		a.Log.Error("an admin request failed", "route", r.Pattern, "error", err)
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="lintel"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	encode(w, p)
}

// answer writes a JSON reply. Its error is always nil, for handlers to return.
func answer[Body any](w http.ResponseWriter, status int, body Body) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encode(w, body)
	return nil
}

// encode indents, since the usual reader is a person with curl.
func encode[Body any](w http.ResponseWriter, body Body) {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // the client has gone
}
