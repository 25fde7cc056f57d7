package admin

import (
	"cmp"
	"net/http"
	"slices"

	"lintel/cache/tenant"
	"lintel/raftfsm"
)

// route is closed to all but administrators, unless it says otherwise. Each is described by a line
// in node/schema/derive/operations.go.
type route struct {
	method, path string
	needs        access
	// scoped admits tokens that are held to some tenants. The handler must then keep to the caller's scope.
	scoped bool
	// parameters are the query's; any other is refused, never ignored.
	parameters []string
	handle     handle
}

type handle = func(http.ResponseWriter, *http.Request) error

// access is what a route asks of its caller.
type access int

const (
	administering access = iota
	writing
	reading
	open
)

// changing gives the parameters of a route that starts a rollout.
func changing(more ...string) []string { return append(more, "wait", "dry_run", "expect") }

func paging(more ...string) []string { return append(more, "limit", "after") }

func (a *API) routes() []route {
	return slices.Concat(
		a.clusterRoutes(),
		a.memberRoutes(),
		a.tenantRoutes(),
		a.insightRoutes(),
		a.backupRoutes(),
		a.postureRoutes(),
		a.subjectRoutes(""),
		a.subjectRoutes(tenant.Profiles),
		a.subjectRoutes(tenant.Certificates),
		a.datasetRoutes(),
		a.blockRoutes(),
		a.tokenRoutes(),
		schemaRoutes(),
	)
}

func (a *API) clusterRoutes() []route {
	return []route{
		{method: "GET", path: "/healthz", needs: open, handle: a.healthz},
		{method: "GET", path: "/readyz", needs: open, handle: a.readyz},
		{method: "GET", path: "/metrics", needs: reading, handle: a.getMetrics},
		{method: "GET", path: "/v1/cluster", needs: reading, handle: a.getCluster},
		{method: "GET", path: "/v1/dns", needs: reading, parameters: []string{"client", "tenant"}, handle: a.getDNS},
		{method: "PUT", path: "/v1/cluster/secret", handle: a.putSecret},
		{method: "GET", path: "/v1/node", needs: reading, handle: a.getNode},
		{method: "POST", path: "/v1/node/cache/rebuild", parameters: []string{"wait"}, handle: a.rebuildCache},
		{method: "GET", path: "/v1/upgrade", needs: reading, handle: a.getUpgrade},
		{method: "POST", path: "/v1/upgrade", handle: a.beginUpgrade},
		{method: "POST", path: "/v1/upgrade/abort", handle: a.abortUpgrade},
		{method: "GET", path: "/v1/ca.pem", needs: reading, scoped: true, handle: a.getRootCertificate},
		{method: "GET", path: "/v1/policy", needs: reading, scoped: true, handle: a.getPolicy},
		{method: "PATCH", path: "/v1/policy", handle: a.patchPolicy},
		{method: "GET", path: "/v1/checkpoints", needs: reading, parameters: paging(), handle: a.listCheckpoints},
		{method: "POST", path: "/v1/checkpoints/{id}/restore", parameters: changing("confirm"), handle: a.restoreCheckpoint},
	}
}

func (a *API) tenantRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/requests/{id}", needs: reading, scoped: true, handle: a.getRequest},
		{method: "GET", path: "/v1/hosts/{host}", needs: reading, scoped: true, handle: a.getHost},
		{method: "GET", path: "/v1/node/tenants/{name}", needs: reading, scoped: true, handle: within("", a.getNodeTenant)},
		{method: "GET", path: "/v1/tenants", needs: reading, scoped: true, parameters: paging("selector", "search"), handle: a.listTenants},
		{method: "POST", path: "/v1/tenants", needs: writing, scoped: true, parameters: changing("partial", "prune", "selector", "confirm"), handle: a.importTenants},
		{method: "POST", path: "/v1/tenants/{name}/purge", needs: writing, scoped: true, handle: within("", a.purgeTenant)},
		{method: "POST", path: "/v1/tenants/{name}/quarantine", needs: writing, handle: within("", a.quarantineTenant)},
		{method: "DELETE", path: "/v1/tenants/{name}/quarantine", needs: writing, handle: within("", a.releaseTenant)},
		{method: "GET", path: "/v1/quarantine", needs: reading, scoped: true, handle: a.getQuarantine},
		{method: "GET", path: "/v1/profiles", needs: reading, parameters: paging(), handle: a.listShared(tenant.Profiles)},
		{method: "GET", path: "/v1/certificates", needs: reading, parameters: paging(), handle: a.listShared(tenant.Certificates)},
		{method: "GET", path: "/v1/rollouts", needs: reading, scoped: true, parameters: paging(), handle: a.listRollouts},
		{method: "GET", path: "/v1/rollouts/{id}", needs: reading, scoped: true, parameters: []string{"wait"}, handle: a.getRollout},
		{method: "POST", path: "/v1/rollouts/{id}/pause", needs: writing, scoped: true, handle: a.steer(raftfsm.Pause)},
		{method: "POST", path: "/v1/rollouts/{id}/resume", needs: writing, scoped: true, handle: a.steer(raftfsm.Resume)},
		{method: "POST", path: "/v1/rollouts/{id}/abort", needs: writing, scoped: true, handle: a.steer(raftfsm.Abort)},
		{method: "GET", path: "/v1/events", needs: reading, scoped: true, parameters: []string{"since", "follow"}, handle: a.streamEvents},
	}
}

func (a *API) insightRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/tenants/{name}/traffic", needs: reading, scoped: true, handle: within("", a.getTraffic)},
		{method: "GET", path: "/v1/tenants/{name}/diff", needs: reading, scoped: true, parameters: []string{"from", "to"}, handle: within("", a.getDiff)},
		{method: "GET", path: "/v1/profiles/{name}/diff", needs: reading, parameters: []string{"from", "to"}, handle: within(tenant.Profiles, a.getDiff)},
		{method: "GET", path: "/v1/shards", needs: reading, parameters: []string{"tenant"}, handle: a.getShards},
		{method: "GET", path: "/v1/explain", needs: reading, scoped: true, parameters: []string{"url", "method", "header", "client"}, handle: a.explain},
	}
}

// subjectRoutes are those of the tenants, or of the shared things in a folder. Their handlers find
// the whole name in the path.
func (a *API) subjectRoutes(folder string) []route {
	at := "/v1/" + cmp.Or(folder, "tenants") + "/{name}"
	var forms []string
	switch folder {
	case "":
		forms = []string{"effective", "revision"}
	case tenant.Profiles:
		forms = []string{"revision"}
	}
	routes := []route{
		{method: "GET", path: at, needs: reading, parameters: forms, handle: a.getTenant},
		{method: "PUT", path: at, needs: writing, parameters: changing(), handle: a.putTenant},
		{method: "DELETE", path: at, needs: writing, parameters: changing(), handle: a.deleteTenant},
		{method: "GET", path: at + "/status", needs: reading, handle: a.getTenantStatus},
		{method: "GET", path: at + "/revisions", needs: reading, handle: a.listRevisions},
		{method: "POST", path: at + "/rollback", needs: writing, parameters: changing(), handle: a.rollBack},
	}
	for i := range routes {
		routes[i].scoped, routes[i].handle = folder == "", within(folder, routes[i].handle)
	}
	return routes
}
