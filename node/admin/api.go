// Package admin is the HTTP API by which people and programs run a cluster.
//
// Any node answers any route. A write is tasted here, committed at the leader,
// and answered once this node's state shows it. A read first catches up with
// the leader; without one, it answers from local state and says so. This
// process never parses a tenant's document: that is for the taster alone.
package admin

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/node/cluster"
	"lintel/node/liaison"
	"lintel/node/master"
	"lintel/node/reconcile"
	"lintel/node/steering"
	"lintel/raftfsm"
)

const (
	headerTimeout = 10 * time.Second
	// bodyTimeout is the longest silence in a request's body.
	bodyTimeout = 30 * time.Second
	// discardTimeout bounds the reading of a body that has been refused.
	discardTimeout = time.Second
	idleTimeout    = 2 * time.Minute
	maxHeader      = 64 << 10
	// masterTimeout bounds a question to the master; tasteTimeout, a wait for the taster.
	masterTimeout = 3 * time.Second
	tasteTimeout  = time.Minute
)

// API is what the routes work with.
type API struct {
	Name     string // this node's
	Cluster  *cluster.Cluster
	Master   *master.Client
	Agent    *reconcile.Agent
	Liaison  *liaison.Liaison
	Steering *steering.Liaison
	Log      *slog.Logger
}

type route struct {
	method, path string
	// parameters are the query's; any other is refused, never ignored.
	parameters []string
	handle     handle
}

type handle = func(http.ResponseWriter, *http.Request) error

// changing gives the parameters of a route that starts a rollout.
func changing(more ...string) []string { return append(more, "wait", "dry_run", "expect") }

func (a *API) routes() []route {
	return slices.Concat(a.subjectRoutes(""), a.subjectRoutes(tenant.Profiles), a.subjectRoutes(tenant.Certificates), []route{
		{"GET", "/healthz", nil, a.healthz},
		{"GET", "/readyz", nil, a.readyz},
		{"GET", "/metrics", nil, a.getMetrics},
		{"GET", "/v1/requests/{id}", nil, a.getRequest},
		{"GET", "/v1/hosts/{host}", nil, a.getHost},
		{"GET", "/v1/cluster", nil, a.getCluster},
		{"GET", "/v1/node", nil, a.getNode},
		{"POST", "/v1/node/cache/rebuild", []string{"wait"}, a.rebuildCache},
		{"GET", "/v1/node/tenants/{name}", nil, a.getNodeTenant},
		{"GET", "/v1/ca.pem", nil, a.getRootCertificate},
		{"GET", "/v1/policy", nil, a.getPolicy},
		{"PATCH", "/v1/policy", nil, a.patchPolicy},
		{"GET", "/v1/tenants", []string{"limit", "after", "selector"}, a.listTenants},
		{"POST", "/v1/tenants", changing("partial", "prune", "selector", "confirm"), a.importTenants},
		{"POST", "/v1/tenants/{name}/quarantine", nil, within("", a.quarantineTenant)},
		{"DELETE", "/v1/tenants/{name}/quarantine", nil, within("", a.releaseTenant)},
		{"GET", "/v1/quarantine", nil, a.getQuarantine},
		{"GET", "/v1/profiles", []string{"limit", "after"}, a.listShared(tenant.Profiles)},
		{"GET", "/v1/certificates", []string{"limit", "after"}, a.listShared(tenant.Certificates)},
		{"GET", "/v1/rollouts", []string{"limit", "after"}, a.listRollouts},
		{"GET", "/v1/rollouts/{id}", []string{"wait"}, a.getRollout},
		{"POST", "/v1/rollouts/{id}/pause", nil, a.steer(raftfsm.Pause)},
		{"POST", "/v1/rollouts/{id}/resume", nil, a.steer(raftfsm.Resume)},
		{"POST", "/v1/rollouts/{id}/abort", nil, a.steer(raftfsm.Abort)},
		{"GET", "/v1/checkpoints", []string{"limit", "after"}, a.listCheckpoints},
		{"POST", "/v1/checkpoints/{id}/restore", changing("confirm"), a.restoreCheckpoint},
		{"GET", "/v1/events", []string{"since"}, a.streamEvents},
	})
}

// Server returns a server for the API.
func (a *API) Server() *http.Server {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, r := range a.routes() {
		mux.Handle(r.method+" "+r.path, a.handler(r.serve))
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, a.handler(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return fail(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s, not %s", strings.Join(allowed, ", "), r.Method)
		}))
	}
	mux.Handle("/", a.handler(func(_ http.ResponseWriter, r *http.Request) error {
		return fail(http.StatusNotFound, "not_found", "there is no route %q; this is the admin API, which begins at /v1/cluster and /v1/tenants", r.URL.Path)
	}))
	return &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
}

func (a *API) handler(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := refuseWebPages(r)
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			discardBody(w, r)
			a.writeProblem(w, r, err)
		}
	})
}

func (route route) serve(w http.ResponseWriter, r *http.Request) error {
	query, err := parseQuery(r)
	if err != nil {
		return err
	}
	for name := range query {
		if slices.Contains(route.parameters, name) {
			continue
		}
		hint := "it takes none"
		if len(route.parameters) > 0 {
			hint = "it takes " + strings.Join(route.parameters, ", ")
		}
		return badQuery(fmt.Sprintf("this route has no parameter %q; %s", name, hint))
	}
	return route.handle(w, r)
}

// catchUp brings in every acknowledged write, or else marks the answer as stale.
func (a *API) catchUp(w http.ResponseWriter, r *http.Request) {
	if !a.Cluster.TrySync(r.Context()) {
		w.Header().Set("Lintel-Stale", "true")
	}
}

// read catches up, and calls read with the state.
func (a *API) read(w http.ResponseWriter, r *http.Request, read func(raftfsm.View) error) (err error) {
	a.catchUp(w, r)
	if failure := a.Cluster.State.Read(func(v raftfsm.View) { err = read(v) }); failure != nil {
		return failure
	}
	return err
}
