package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/pipeline"
	"lintel/raftfsm"
)

type tenantStatus struct {
	Name string `json:"name"`
	// Revision is the wanted one; Complete, the last that passed every ring.
	Revision      uint64 `json:"revision"`
	Complete      uint64 `json:"complete"`
	LastKnownGood uint64 `json:"last_known_good"`
	Deleting      bool   `json:"deleting,omitempty"`
	// Rollout is the latest that the tenant was in, while it is on record.
	Rollout *rolloutBody `json:"rollout"`
	// Origins are as the node that answers finds them.
	Origins []originBody `json:"origins"`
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
	status := tenantStatus{Name: r.PathValue("name")}
	if err := a.read(w, r, func(v raftfsm.View) error {
		record := v.Tenant(status.Name)
		exists := v.Revision(record.Name, record.Wanted()).Exists()
		if !exists && record.Pending == 0 {
			return noTenant(record.Name)
		}
		status.Revision, status.Complete, status.LastKnownGood = record.Wanted(), record.Complete, record.Good
		status.Deleting = !exists
		if rollout, ok := v.Rollout(record.Rollout); ok {
			status.Rollout = describeRollout(rollout, v.Nodes())
		}
		return nil
	}); err != nil {
		return err
	}
	status.Origins = a.describeOrigins(r.Context(), status.Name)
	return answer(w, http.StatusOK, status)
}

// describeOrigins gives none while no worker can say: the rest of a status is worth having without them.
func (a *API) describeOrigins(ctx context.Context, tenant string) []originBody {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	description, _, _ := a.Master.Describe(ctx, tenant)
	origins := []originBody{}
	for _, o := range description.Origins {
		origins = append(origins, originBody{o.Group, o.URL, o.Enabled, o.Healthy, o.Reason, pipeline.Duration(o.Latency.Round(time.Microsecond))})
	}
	return origins
}
