package admin

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/posture"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	maxDrillSize     = 4 << 10
	maxDrillNameSize = 100
)

func (a *API) postureRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/posture", needs: reading, parameters: []string{"goal"}, handle: a.getPosture},
		{method: "POST", path: "/v1/drills", handle: a.recordDrill},
	}
}

func (a *API) getPosture(w http.ResponseWriter, r *http.Request) error {
	goal := pipeline.Goal(r.URL.Query().Get("goal"))
	if err := goal.Check(); err != nil && r.URL.Query().Has("goal") {
		return badQuery("goal " + err.Error())
	}
	a.catchUp(w, r)
	facts, err := a.Surveyor.Survey(r.Context())
	if err != nil {
		return err
	}
	facts.Goal, facts.Stale = cmp.Or(goal, facts.Goal), w.Header().Get("Lintel-Stale") != ""
	facts.URL, facts.Token = "http://"+r.Host, a.Token != ""
	if r.TLS != nil {
		facts.URL = "https://" + r.Host
	}
	return answer(w, http.StatusOK, posture.Judge(facts))
}

func (a *API) recordDrill(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxDrillSize)
	if err != nil {
		return err
	}
	drill, faults := parseDrill(text)
	if len(faults) > 0 {
		return invalid("the drill", faults)
	}
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	drill.ID = strings.ToLower(rand.Text())
	if _, err := a.propose(r, raftfsm.Command{Drill: &drill}); err != nil {
		return err
	}
	body := api.Drill{Name: drill.Name, Passed: drill.Passed, Author: a.author(r)}
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		if last := v.LastDrill(); last != nil { // it is this one, or one of the same moment
			body.Time = last.Time
		}
	}); err != nil {
		return err
	}
	return answer(w, http.StatusCreated, body)
}

func parseDrill(text []byte) (drill raftfsm.Drill, faults tenant.Errors) {
	var body api.DrillRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if !json.Valid(text) || decoder.Decode(&body) != nil {
		return drill, tenant.Errors{{Line: 1, Message: `it must be a JSON object such as {"name": "lose a zone", "passed": true}, with no other fields`}}
	}
	if strings.TrimSpace(body.Name) == "" || len(body.Name) > maxDrillNameSize || strings.ContainsFunc(body.Name, unicode.IsControl) {
		faults = append(faults, tenant.FieldError{Path: "name", Line: 1, Message: fmt.Sprintf("must be one line of 1 to %d bytes", maxDrillNameSize)})
	}
	if body.Passed == nil {
		return drill, append(faults, tenant.FieldError{Path: "passed", Line: 1, Message: "is required: true or false"})
	}
	return raftfsm.Drill{Name: body.Name, Passed: *body.Passed}, faults
}
