// Package admin is the HTTP API by which people and programs run a cluster.
//
// Any node answers any route. A write is tasted here, committed at the leader,
// and answered once this node's state shows it. A read first catches up with
// the leader; without one, it answers from local state and says so. This
// process never parses a tenant's document: that is for the taster alone.
//
// Every route is closed unless routes.go says otherwise, and a request ends when
// its token does.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"lintel/cache/vault"
	"lintel/node/api"
	"lintel/node/backup"
	"lintel/node/cluster"
	"lintel/node/depot"
	"lintel/node/dns"
	"lintel/node/liaison"
	"lintel/node/master"
	"lintel/node/posture"
	"lintel/node/purger"
	"lintel/node/reconcile"
	"lintel/node/steering"
	"lintel/node/upgrade"
	"lintel/proxy/block"
	responses "lintel/proxy/httpcache/shelf"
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
	// Vault gives the data key, once this node has it.
	Vault func() (*vault.Key, error)
	// Upgrade gives this node's latest.
	Upgrade func() upgrade.Record
	// Blocks counts what this node has refused. It may be nil.
	Blocks *block.Reader
	// Responses measures this node's response cache.
	Responses func() responses.Usage
	// Directory knows what DNS answers. DNS is nil unless this node gives those answers.
	Directory *dns.Directory
	DNS       *dns.Server

	Name     string // this node's
	Cluster  *cluster.Cluster
	Master   *master.Client
	Agent    *reconcile.Agent
	Liaison  *liaison.Liaison
	Purger   *purger.Purger
	Steering *steering.Liaison
	Backups  *backup.Keeper
	Depot    *depot.Depot
	Surveyor *posture.Surveyor
	Log      *slog.Logger
	// Token is this node's admin token. Without one, a caller that presents none may do everything.
	Token string

	explaining atomic.Int32
}

// Server returns a server for the API.
func (a *API) Server() *http.Server {
	return &http.Server{
		Handler:           a.guard(a.router(a.routes())),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
}

// router also says which of its patterns are open.
func (a *API) router(routes []route) (*http.ServeMux, map[string]bool) {
	mux := http.NewServeMux()
	methods, isOpen := map[string][]string{}, map[string]bool{}
	for _, r := range routes {
		mux.Handle(r.method+" "+r.path, a.handler(r.serve))
		isOpen[r.method+" "+r.path] = r.needs == open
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
	return mux, isOpen
}

func (a *API) handler(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			if ended, ok := errors.AsType[*api.Problem](context.Cause(r.Context())); ok {
				err = ended // the token has, and whatever failed did so for that
			}
			discardBody(w, r)
			a.writeProblem(w, r, err)
		}
	})
}

func (route route) serve(w http.ResponseWriter, r *http.Request) error {
	if err := route.admits(callerOf(r.Context())); err != nil {
		return err
	}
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
