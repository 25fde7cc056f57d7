package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/raftfsm"
)

const (
	maxOrderSize  = 4 << 10
	maxReasonSize = 500
)

func (a *API) getQuarantine(w http.ResponseWriter, r *http.Request) error {
	body := api.Quarantine{Orders: []raftfsm.Order{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		body.Orders = append(body.Orders, v.Orders()...)
		return nil
	}); err != nil {
		return err
	}
	answers, err := a.Liaison.Gather(r.Context())
	if err != nil {
		return err
	}
	body.Cases, body.Signatures = describeCases(answers), describeSignatures(answers)
	body.Crashes, body.Unanswered = describeRecentCrashes(answers), describeSilence(answers)
	keepQuarantine(scopeOf(r), &body)
	return answer(w, http.StatusOK, body)
}

// describeStanding says where a tenant is in quarantine.
func (a *API) describeStanding(ctx context.Context, name string) (standing api.Standing, err error) {
	var ordered bool
	if err := a.Cluster.State.Read(func(v raftfsm.View) { _, ordered = v.Order(name) }); err != nil {
		return standing, err
	}
	answers, err := a.Liaison.GatherOn(ctx, name, ordered)
	standing.Cases, standing.Signatures = keepCases(callerOf(ctx).Scope, describeCases(answers)), describeSignatures(answers)
	standing.Quarantined = ordered || len(standing.Cases) > 0
	return standing, err
}

func (a *API) quarantineTenant(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxOrderSize)
	if err != nil {
		return err
	}
	reason, err := parseReason(text)
	if err != nil {
		return err
	}
	return a.rule(w, r, raftfsm.Quarantined, reason)
}

func (a *API) releaseTenant(w http.ResponseWriter, r *http.Request) error {
	return a.rule(w, r, raftfsm.Released, "")
}

// rule commits an operator's ruling, and answers once the living nodes have acted on it.
func (a *API) rule(w http.ResponseWriter, r *http.Request, kind raftfsm.RulingKind, reason string) error {
	name := r.PathValue("name")
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	result, err := a.propose(r, raftfsm.Command{Ruling: new(a.Liaison.Ruling(kind, name, reason))})
	if err != nil {
		return err
	}
	if result.Refused {
		return refused(result.Rejections)
	}
	enforcement := cluster.Enforcement{Index: result.Index}
	if kind == raftfsm.Released {
		enforcement.Release = name
	}
	// It is committed, so it goes ahead even if the caller leaves.
	answers, err := a.Liaison.EnforceEverywhere(context.WithoutCancel(r.Context()), enforcement)
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, api.Ruling{Name: name, Quarantined: kind == raftfsm.Quarantined, Unanswered: describeSilence(answers)})
}

func parseReason(text []byte) (string, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return "", nil
	}
	var order api.QuarantineRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	fault := tenant.FieldError{Path: "reason", Line: 1}
	switch {
	case !json.Valid(text) || decoder.Decode(&order) != nil:
		fault.Path, fault.Message = "", `it must be empty, or a JSON object such as {"reason": "under attack"}`
	case len(order.Reason) > maxReasonSize:
		fault.Message = fmt.Sprintf("is longer than %d bytes", maxReasonSize)
	case strings.ContainsFunc(order.Reason, unicode.IsControl):
		fault.Message = "must be one line, without control characters"
	default:
		return order.Reason, nil
	}
	return "", invalid("the body", tenant.Errors{fault})
}
