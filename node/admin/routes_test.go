package admin

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lintel/raftfsm"
)

const testToken = "0123456789abcdef0123456789abcdef"

// These lists are kept apart from the route table, so that opening a route takes two edits.
// What none of them has is for administrators alone.
const (
	openTo = `GET /healthz, GET /readyz, GET /openapi.json, GET /schema/tenant.json, GET /schema/profile.json`

	scopedReaders = `GET /v1/ca.pem, GET /v1/policy, GET /v1/requests/x, GET /v1/hosts/x, GET /v1/node/tenants/x, GET /v1/tenants,
		GET /v1/tenants/x, GET /v1/tenants/x/status, GET /v1/tenants/x/revisions, GET /v1/quarantine, GET /v1/rollouts, GET /v1/rollouts/x, GET /v1/events,
		GET /v1/tenants/x/diff, GET /v1/tenants/x/traffic, GET /v1/explain,
		GET /v1/blocks, GET /v1/blocks/x, GET /v1/blocks/x/status, GET /v1/blocks/x/revisions`
	scopedWriters = `POST /v1/tenants, PUT /v1/tenants/x, DELETE /v1/tenants/x, POST /v1/tenants/x/rollback, POST /v1/tenants/x/purge,
		POST /v1/rollouts/x/pause, POST /v1/rollouts/x/resume, POST /v1/rollouts/x/abort,
		PUT /v1/blocks/x, DELETE /v1/blocks/x, POST /v1/blocks/x/rollback`

	readers = `GET /metrics, GET /v1/cluster, GET /v1/dns, GET /v1/node, GET /v1/checkpoints, GET /v1/backups, GET /v1/upgrade, GET /v1/posture,
		GET /v1/datasets, GET /v1/datasets/x, GET /v1/datasets/x/file, GET /v1/datasets/x/status, GET /v1/datasets/x/revisions,
		GET /v1/profiles, GET /v1/profiles/x, GET /v1/profiles/x/status, GET /v1/profiles/x/revisions, GET /v1/profiles/x/diff, GET /v1/shards,
		GET /v1/certificates, GET /v1/certificates/x, GET /v1/certificates/x/status, GET /v1/certificates/x/revisions`
	writers = `POST /v1/tenants/x/quarantine, DELETE /v1/tenants/x/quarantine, PUT /v1/profiles/x, DELETE /v1/profiles/x, POST /v1/profiles/x/rollback,
		PUT /v1/datasets/x, DELETE /v1/datasets/x, POST /v1/datasets/x/rollback,
		PUT /v1/certificates/x, DELETE /v1/certificates/x, POST /v1/certificates/x/rollback`
)

func listed(lists ...string) []string {
	return regexp.MustCompile(`,\s*`).Split(strings.Join(lists, ","), -1)
}

// hollow returns the real routes with handlers that only say that they were reached, and a call to each.
func hollow(a *API) (routes []route, calls []string) {
	routes = a.routes()
	for i, r := range routes {
		routes[i].handle = func(w http.ResponseWriter, _ *http.Request) error {
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		calls = append(calls, r.method+" "+regexp.MustCompile(`\{.*?\}`).ReplaceAllString(r.path, "x"))
	}
	return routes, calls
}

func ask(ctx context.Context, h http.Handler, call string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(call, " ")
	r, w := httptest.NewRequestWithContext(ctx, method, "http://127.0.0.1:7400"+path, nil), httptest.NewRecorder()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Add(name, value)
		}
	}
	h.ServeHTTP(w, r)
	return w
}

func TestEveryRouteIsClosedToStrangers(t *testing.T) {
	a := &API{Token: testToken, Log: slog.New(slog.DiscardHandler)}
	routes, calls := hollow(a)
	server := a.guard(a.router(routes))
	for _, call := range calls {
		if got := ask(t.Context(), server, call, "Authorization: bearer "+testToken, "Host: edge.example").Code; got != http.StatusNoContent {
			t.Errorf("%s with the admin token: %d", call, got)
		}
	}
	for _, call := range append(calls, "GET /nowhere", "GET //v1/tenants", "GET /healthz/../v1/tenants", "POST /healthz", "OPTIONS /v1/tenants", "HEAD /v1/tenants") {
		for _, headers := range [][]string{
			nil, {"Authorization: Bearer "}, {"Authorization: Bearer " + testToken[1:]}, {"Authorization: Bearer " + testToken + "0"},
			{"Authorization: Basic " + testToken}, {"Authorization: Bearer " + testToken, "Authorization: Bearer other"},
		} {
			got, want := ask(t.Context(), server, call, headers...), http.StatusUnauthorized
			if slices.Contains(listed(openTo), call) {
				want = http.StatusNoContent
			}
			if challenged := got.Header().Get("WWW-Authenticate") != ""; got.Code != want || challenged != (want == http.StatusUnauthorized) {
				t.Errorf("%s with %q: got %d %v, want %d", call, headers, got.Code, got.Header(), want)
			}
		}
	}
}

func TestEveryRouteHoldsEachRoleAndScope(t *testing.T) {
	a := &API{Log: slog.New(slog.DiscardHandler)}
	routes, calls := hollow(a)
	mux, _ := a.router(routes)
	scope := &raftfsm.Scope{Tenants: []string{"*"}}
	for _, c := range []struct {
		caller  raftfsm.Token
		allowed []string
	}{
		{raftfsm.Token{Name: "nobody"}, listed(openTo)},
		{raftfsm.Token{Name: "scoped reader", Role: raftfsm.Reader, Scope: scope}, listed(openTo, scopedReaders)},
		{raftfsm.Token{Name: "scoped writer", Role: raftfsm.Writer, Scope: scope}, listed(openTo, scopedReaders, scopedWriters)},
		{raftfsm.Token{Name: "reader", Role: raftfsm.Reader}, listed(openTo, scopedReaders, readers)},
		{raftfsm.Token{Name: "writer", Role: raftfsm.Writer}, listed(openTo, scopedReaders, readers, scopedWriters, writers)},
		{raftfsm.Token{Name: "administrator", Role: raftfsm.Administrator}, calls},
	} {
		for _, call := range calls {
			want := http.StatusForbidden
			if slices.Contains(c.allowed, call) {
				want = http.StatusNoContent
			}
			if got := ask(context.WithValue(t.Context(), callerKey{}, c.caller), mux, call).Code; got != want {
				t.Errorf("%s as %s: got %d, want %d", call, c.caller.Name, got, want)
			}
		}
	}
}

func TestAWebPageCannotDriveAnAPIWithoutAToken(t *testing.T) {
	a := &API{Log: slog.New(slog.DiscardHandler)}
	routes, calls := hollow(a)
	server := a.guard(a.router(routes))
	for _, call := range calls {
		if got := ask(t.Context(), server, call, "Host: localhost:7400").Code; got != http.StatusNoContent {
			t.Errorf("%s from curl: %d", call, got)
		}
		pages := map[string][]string{
			"a rebound name":                 {"Host: evil.example:7400", "Origin: http://evil.example:7400", "Sec-Fetch-Site: same-origin"},
			"a name that begins as loopback": {"Host: 127.0.0.1.evil.example"},
		}
		if !strings.HasPrefix(call, "GET ") { // the browser keeps the answer to a GET from the page
			pages["a form on another site"] = []string{"Origin: https://evil.example", "Sec-Fetch-Site: cross-site", "Content-Type: text/plain"}
			pages["the same in an old browser"] = []string{"Origin: https://evil.example", "Content-Type: application/x-www-form-urlencoded"}
			pages["a sandboxed frame"] = []string{"Origin: null"}
			pages["a tenant's page on another port"] = []string{"Origin: http://127.0.0.1:8080", "Sec-Fetch-Site: same-site"}
		}
		for page, headers := range pages {
			got := ask(t.Context(), server, call, headers...)
			if got.Code != http.StatusForbidden && !slices.Contains(listed(openTo), call) || got.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s from %s: %d %v", call, page, got.Code, got.Header())
			}
		}
	}
}
