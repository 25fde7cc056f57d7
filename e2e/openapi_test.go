package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"lintel/e2e/harness"
	"lintel/node/api"
)

type describedBody struct {
	Content map[string]struct{ Schema *struct{} }
	Codes   []string `json:"x-problem-codes"`
}

type describedOperation struct {
	RequestBody describedBody
	Responses   map[int]describedBody
}

// describedAPI holds every call to what the node's own /openapi.json says.
type describedAPI struct {
	t        *testing.T
	api      harness.API
	paths    map[string]map[string]describedOperation
	routes   *http.ServeMux
	compiler *jsonschema.Compiler
	// untried has the operations that have not yet been called.
	untried map[string]bool
}

func newDescribedAPI(t *testing.T, admin harness.API) *describedAPI {
	published := admin.As("").Do("GET", "/openapi.json", "").Expect(t, http.StatusOK)
	d := &describedAPI{t: t, api: admin, routes: http.NewServeMux(), compiler: jsonschema.NewCompiler(), untried: map[string]bool{}}
	d.paths = harness.Decode[struct {
		Paths map[string]map[string]describedOperation
	}](t, published).Paths
	for path, operations := range d.paths {
		for method := range operations {
			d.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
			d.untried[strings.ToUpper(method)+" "+path] = true
		}
	}
	// Answers may gain fields, but this build's must all be described.
	closed := strings.ReplaceAll(published.Body, `"properties":`, `"unevaluatedProperties": false, "properties":`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	if err == nil {
		err = d.compiler.AddResource("openapi.json", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	d.compiler.AssertFormat()
	return d
}

func (d *describedAPI) validate(what, pointer, text string) {
	d.t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = d.compiler.MustCompile("openapi.json#" + pointer).Validate(value)
	}
	if err != nil {
		d.t.Errorf("%s: %v\n%s", what, err, text)
	}
}

func (d *describedAPI) call(status int, call, body string, headers ...string) harness.Response {
	d.t.Helper()
	method, target, _ := strings.Cut(call, " ")
	r := d.api.Do(method, target, body, headers...)
	if r.Status != status {
		d.t.Fatalf("%s: got %v; want status %d", call, r, status)
	}
	_, pattern := d.routes.Handler(httptest.NewRequest(method, target, nil))
	delete(d.untried, pattern)
	_, path, _ := strings.Cut(pattern, " ")
	escape := func(key string) string { return url.PathEscape(strings.ReplaceAll(key, "/", "~1")) }
	operation, at := d.paths[path][strings.ToLower(method)], "/paths/"+escape(path)+"/"+strings.ToLower(method)

	if status < http.StatusBadRequest && body != "" && operation.RequestBody.Content["application/json"].Schema != nil {
		d.validate("the body of "+call, at+"/requestBody/content/application~1json/schema", body)
	}
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	switch media, described := operation.Responses[status].Content[mediaType]; {
	case !described:
		d.t.Errorf("%s: %d as %s is not described", call, status, mediaType)
	case media.Schema != nil:
		d.validate(call, fmt.Sprintf("%s/responses/%d/content/%s/schema", at, status, escape(mediaType)), r.Body)
	}
	if status >= http.StatusBadRequest && !slices.Contains(operation.Responses[status].Codes, harness.Decode[api.Problem](d.t, r).Code) {
		d.t.Errorf("%s: the code is not described: %v", call, r)
	}
	return r
}

func (d *describedAPI) get(paths ...string) {
	d.t.Helper()
	for _, path := range paths {
		d.call(http.StatusOK, "GET "+path, "")
	}
}

func TestEveryRouteAnswersAsOpenAPIDescribesIt(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	n := harness.NewCluster(t, 1, harness.Workers(1), harness.Token(token), harness.PublicIP("192.0.2.1")).Leader()
	d := newDescribedAPI(t, n.API)

	for _, kind := range []string{"tenant", "profile"} {
		served := n.As("").Do("GET", "/schema/"+kind+".json", "").Expect(t, http.StatusOK).Body
		if printed := harness.Run(t, t.TempDir(), "schema", kind); printed.Stdout != served || !strings.Contains(served, `"Lintel `+kind) {
			t.Errorf("`lintel schema %s` is not what the node serves: %.200v", kind, printed)
		}
	}
	d.get("/openapi.json", "/schema/tenant.json", "/schema/profile.json", "/v1/tenants", "/v1/backups", "/v1/checkpoints", "/v1/quarantine")
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	d.call(200, "PATCH /v1/policy", fmt.Sprintf(`{"soak": "0s", "acme": null, "dns": {"name": "edge.example.com"}, "backup": {"directory": %q, "recipients": [%q]}}`,
		harness.Dir(t), identity.Recipient()))
	d.tryDocuments(harness.NewOrigin(t, "blue", http.StatusOK))
	d.tryTenant(n)
	d.tryCluster(n)

	for operation := range d.untried {
		t.Errorf("%s was not called", operation)
	}
}

// tryDocuments takes one thing of each kind through its life, and leaves the tenant "shop".
func (d *describedAPI) tryDocuments(origin *harness.Origin) {
	for folder, document := range map[string]string{
		"tenants":      origin.Document("gone.example"),
		"profiles":     `{"$schema": "profile.json", "limits": {"connections": 100}}`,
		"certificates": harness.NewCA(d.t).Issue("shop.example").JSON(),
		"blocks":       `{"cidrs": ["192.0.2.0/24"], "expires": "1h", "reason": "a flood"}`,
		"datasets":     "192.0.2.0/24\n",
	} {
		at := "/v1/" + folder + "/one"
		d.call(200, "PUT "+at+"?dry_run", document)
		d.call(200, "PUT "+at+"?wait=true", document)
		d.get("/v1/"+folder, at, at+"/status", at+"/revisions")
		for _, more := range []string{"/file", "/diff"} {
			if d.untried["GET /v1/"+folder+"/{name}"+more] {
				d.get(at + more)
			}
		}
		d.call(412, "DELETE "+at, "", `If-Match: "9"`)
		d.call(200, "POST "+at+"/rollback?wait=true", `{"revision": 1}`)
		d.call(202, "DELETE "+at, "")
	}
	d.call(422, "PUT /v1/tenants/shop", `{"host": "shop.example"}`)
	d.call(200, "POST /v1/tenants?wait=good", `{"name": "shop", `+origin.Document("shop.example")[1:])
	d.call(409, "PUT /v1/tenants/rival", origin.Document("shop.example"))
}

func (d *describedAPI) tryTenant(n *harness.Node) {
	const at = "/v1/tenants/shop"
	n.Visit("shop.example")
	d.get(at+"/traffic", at+"/status", "/v1/node/tenants/shop", "/v1/hosts/shop.example", "/v1/shards?tenant=shop",
		"/v1/explain?url=http://shop.example/", "/v1/explain?url=http://nobody.example/")
	d.call(200, "GET /v1/tenants", "", "Accept: application/x-ndjson")
	d.call(200, "POST "+at+"/purge", `{"all": true}`)
	d.call(200, "POST "+at+"/quarantine", `{"reason": "a test"}`)
	d.get("/v1/quarantine", at+"/status")
	d.call(200, "DELETE "+at+"/quarantine", "")

	moved := harness.NewOrigin(d.t, "green", http.StatusOK).Document("shop.example")
	d.call(200, "PUT "+at+"?dry_run", moved)
	d.call(200, "PATCH /v1/policy", `{"canary_bake": "1h"}`)
	rollout := "/v1/rollouts/" + harness.Decode[api.Rollout](d.t, d.call(202, "PUT "+at, moved)).ID
	for _, verb := range []string{"/pause", "/resume", "/abort"} {
		d.get(rollout)
		d.call(200, "POST "+rollout+verb, "")
	}
	d.call(409, "GET "+rollout+"?wait=true", "")
	d.get("/v1/rollouts")

	unknown := harness.DialWire(d.t, n.HTTP).Ask("GET / HTTP/1.1\r\nHost: nobody.example\r\n\r\n")
	failed := "/v1/requests/" + unknown.Header.Get("X-Request-Id")
	harness.Eventually(d.t, "the failure is on record", func() error {
		_, err := harness.Get[api.FailedRequest](n.API, failed)
		return err
	})
	d.get(failed)
}

func (d *describedAPI) tryCluster(n *harness.Node) {
	checkpoints := harness.Decode[api.CheckpointPage](d.t, d.call(200, "GET /v1/checkpoints", "")).Checkpoints
	if len(checkpoints) == 0 {
		d.t.Fatal("there is no checkpoint")
	}
	d.call(200, "POST /v1/checkpoints/"+checkpoints[0].ID+"/restore?dry_run", "")
	d.call(201, "POST /v1/backups", "")
	d.call(422, "POST /v1/restore", d.call(200, "GET /v1/backup", "").Body)
	d.call(201, "POST /v1/drills", `{"name": "lose a node", "passed": true}`)
	d.call(200, "POST /v1/node/cache/rebuild?wait", "")
	d.call(201, "POST /v1/tokens", `{"name": "ci", "role": "write", "tenants": ["shop"], "expires_in": "1h"}`)
	d.get("/healthz", "/readyz", "/metrics", "/v1/cluster", "/v1/node", "/v1/dns", "/v1/ca.pem", "/v1/policy", "/v1/posture", "/v1/backups", "/v1/tokens", "/v1/tokens/ci")
	d.call(200, "DELETE /v1/tokens/ci", "")
	d.call(400, "GET /v1/cluster?verbose", "")
	d.call(401, "GET /v1/cluster", "", "Authorization: Bearer another")
	d.call(409, "PUT /v1/cluster/secret", `{"secret": "fedcba9876543210fedcba9876543210"}`)
	d.call(200, "POST /v1/cluster/nodes/"+n.Name+"/drain", "")
	d.call(503, "GET /readyz", "")
	d.call(200, "DELETE /v1/cluster/nodes/"+n.Name+"/drain", "")
	d.call(409, "DELETE /v1/cluster/nodes/"+n.Name, "")
	d.call(404, "POST /v1/upgrade/abort", "")
	d.call(202, "POST /v1/upgrade", fmt.Sprintf(`{"sha256": "%064d"}`, 0)) // of no build, so it is refused at the node
	d.get("/v1/upgrade", "/v1/node")

	events := regexp.MustCompile(`(?m)^data: (.*)`).FindAllStringSubmatch(d.call(200, "GET /v1/events?since=0&follow=false", "").Body, -1)
	for _, event := range events {
		d.validate("an event", "/components/schemas/Event", event[1])
	}
	if len(events) == 0 {
		d.t.Error("there are no events")
	}
}
