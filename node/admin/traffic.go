package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/traffic"
	"lintel/raftfsm"
)

func (a *API) getTraffic(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	members, err := a.membersFor(w, r, name)
	if err != nil {
		return err
	}
	now := time.Now() // a slow node must not make the others' last step look partial
	replies, unanswered := canvass(r.Context(), members, func(ctx context.Context, m cluster.Member) (traffic.Series, error) {
		return a.Cluster.Traffic(ctx, m.ID, name)
	})
	var all []traffic.Series
	for _, reply := range replies {
		all = append(all, reply.Answer)
	}
	body := api.Traffic{Step: int(traffic.Step.Seconds()), Points: []api.TrafficPoint{}, Unanswered: unanswered}
	for _, p := range traffic.Sum(all, now) {
		body.Points = append(body.Points, api.TrafficPoint{
			Time: p.Start, Requests: p.Requests, Errors: p.Errors, Partial: p.Partial,
			Mean: float64(p.MeanWait().Microseconds()) / 1000, P50: int(p.Wait(50).Milliseconds()), P99: int(p.Wait(99).Milliseconds()),
		})
	}
	return answer(w, http.StatusOK, body)
}

// membersFor returns those to ask about a tenant, which must exist if one is named.
func (a *API) membersFor(w http.ResponseWriter, r *http.Request, name string) (members []cluster.Member, err error) {
	err = a.read(w, r, func(v raftfsm.View) error {
		if name != "" && !v.Wanted(name).Exists() && v.Tenant(name).Pending == 0 {
			return noTenant(name)
		}
		members = a.Cluster.MembersIn(v)
		return nil
	})
	return members, err
}

// canvass parts the members that answer from those that do not.
func canvass[T any](
	ctx context.Context, members []cluster.Member, ask func(context.Context, cluster.Member) (T, error),
) (answered []cluster.Reply[T], silent []api.Silence) {
	silent = []api.Silence{}
	for _, reply := range cluster.Canvass(ctx, members, ask) {
		if reply.Err != nil {
			silent = append(silent, api.Silence{Node: reply.Member.Name, Reason: reply.Err.Error()})
		} else {
			answered = append(answered, reply)
		}
	}
	return answered, silent
}
