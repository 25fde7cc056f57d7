package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/proxy/breaker"
	"lintel/raftfsm"
)

type tenantStatus struct {
	Name string `json:"name"`
	// Revision is the wanted one; Complete, the last that passed every ring.
	Revision      uint64 `json:"revision"`
	Complete      uint64 `json:"complete"`
	LastKnownGood uint64 `json:"last_known_good"`
	Deleting      bool   `json:"deleting,omitempty"`
	// FallbackRevision is the one that the fallback pool serves, or 0.
	FallbackRevision uint64 `json:"fallback_revision"`
	standingBody
	// Rollout is the latest that the tenant was in, while it is on record.
	Rollout *rolloutBody `json:"rollout"`
	// Origins are as the node that answers finds them.
	Origins []originBody `json:"origins"`
	// Breakers are those that are open on that node.
	Breakers []breaker.Status `json:"breakers,omitempty"`
	// Certificates are the wanted revision's.
	Certificates []certificateBody `json:"certificates"`
	// Hosts gives each one's certificate, and MoreHosts counts those that there is no room for.
	Hosts     []hostCertificate `json:"hosts,omitempty"`
	MoreHosts int               `json:"more_hosts,omitempty"`
	// Users counts those that name a shared thing themselves.
	Users *int `json:"users,omitempty"`
}

type originBody struct {
	Group   string            `json:"group"`
	URL     string            `json:"url"`
	Enabled bool              `json:"enabled"`
	Healthy bool              `json:"healthy"`
	Reason  string            `json:"reason,omitempty"`
	Latency pipeline.Duration `json:"latency,omitempty"`
}

func (a *API) getTenantStatus(w http.ResponseWriter, r *http.Request) error {
	var (
		name   = r.PathValue("name")
		status = tenantStatus{Name: tenant.ShortName(name), Origins: []originBody{}, Certificates: []certificateBody{}}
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
			status.Rollout = showRollout(scopeOf(r), rollout, v.Nodes())
		}
		return nil
	}); err != nil {
		return err
	}
	standing, err := a.describeStanding(r.Context(), name)
	if err != nil {
		return err
	}
	status.standingBody = standing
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
func (a *API) describeOrigins(ctx context.Context, name string) ([]originBody, []breaker.Status) {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	description, _, _ := a.Master.Describe(ctx, name)
	origins := []originBody{}
	for _, o := range description.Origins {
		origins = append(origins, originBody{o.Group, o.URL, o.Enabled, o.Healthy, o.Reason, pipeline.Duration(o.Latency.Round(time.Microsecond))})
	}
	return origins, description.Breakers
}
