package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/proxy/breaker"
	"lintel/raftfsm"
)

func (a *API) getTenantStatus(w http.ResponseWriter, r *http.Request) error {
	var (
		name   = r.PathValue("name")
		status = api.TenantStatus{Name: tenant.ShortName(name), Origins: []api.Origin{}, Certificates: []api.Certificate{}}
		wanted raftfsm.Revision
		sample taster.Sample
	)
	if err := a.read(w, r, func(v raftfsm.View) error {
		record := v.Tenant(name)
		if wanted = v.Wanted(name); !wanted.Exists() && record.Pending == 0 {
			return noTenant(name)
		}
		status.Revision, status.Complete, status.LastKnownGood = record.Wanted(), record.Complete, record.Good
		status.Deleting = !wanted.Exists()
		if lagged := v.InPool(name); lagged.Exists() {
			status.FallbackRevision = lagged.Number
		}
		sample = description(v, name, wanted)
		status.Hosts = describeHosts(v, name, wanted, time.Now())
		status.MoreHosts = len(wanted.Hosts) - len(status.Hosts)
		if tenant.IsShared(name) {
			status.Users = new(v.UserCount(name))
		}
		if rollout, ok := v.Rollout(record.Rollout); ok {
			status.Rollout = showRollout(v, scopeOf(r), rollout, v.Nodes())
		}
		return nil
	}); err != nil {
		return err
	}
	standing, err := a.describeStanding(r.Context(), name)
	if err != nil {
		return err
	}
	status.Standing = standing
	if !tenant.IsShared(name) {
		status.Origins, status.Breakers = a.describeOrigins(r.Context(), name)
	}
	if wanted.Exists() {
		status.Certificates = a.describeCertificates(r.Context(), wanted, sample)
		addSources(status.Hosts, status.Certificates, time.Now())
	}
	return answer(w, http.StatusOK, status)
}

// describeOrigins gives none while no worker can say: the rest of a status is worth having without them.
func (a *API) describeOrigins(ctx context.Context, name string) ([]api.Origin, []breaker.Status) {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	description, _, _ := a.Master.Describe(ctx, name)
	origins := []api.Origin{}
	for _, o := range description.Origins {
		origins = append(origins, api.Origin{Group: o.Group, URL: o.URL, Enabled: o.Enabled, Healthy: o.Healthy, Reason: o.Reason, Latency: pipeline.Duration(o.Latency.Round(time.Microsecond))})
	}
	return origins, description.Breakers
}
