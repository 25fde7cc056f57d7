package derive

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"lintel/node/api"
	"lintel/raftfsm"
)

// Route is a line of the admin API's route table.
type Route struct {
	Method, Path string
	// Role is the least that it needs, or empty if it is open.
	Role       raftfsm.Role
	Scoped     bool
	Parameters []string
}

func (r Route) String() string { return r.Method + " " + r.Path }

// area is such as "tenants".
func (r Route) area() string {
	rest, versioned := strings.CutPrefix(r.Path, "/v1/")
	if area, _, _ := strings.Cut(rest, "/"); versioned {
		return area
	}
	return "service"
}

// preamble is all of the document that is not derived.
const preamble = `{
	"openapi": "3.1.0",
	"info": {
		"title": "Lintel admin API",
		"version": "1",
		"description": "Any node answers any route. Without a quorum, writes get 503, and reads answer from local state with the header Lintel-Stale. A query parameter that a route does not know is refused. Answers may gain fields. Errors are as in RFC 9457, and programs should go by their code."
	},
	"externalDocs": {"description": "The JSON Schema of a tenant on its own, for editors. It is the same as Tenant here.", "url": "/schema/tenant.json"},
	"servers": [{"url": "/"}],
	"paths": %s,
	"components": {
		"securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "The node's admin token, or one from POST /v1/tokens. A node without an admin token asks for none."}},
		"schemas": %s
	}
}`

type operationObject struct {
	ID          string   `json:"operationId"`
	Summary     string   `json:"summary"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	// Security names the least role.
	Security   []map[string][]raftfsm.Role `json:"security"`
	Parameters []parameter                 `json:"parameters,omitempty"`
	Request    *payload                    `json:"requestBody,omitempty"`
	Responses  payloads                    `json:"responses"`
}

type describer struct {
	*shapes
	// used has the keys of operations and meanings that some route has needed, and codes those of problems.
	used, codes map[string]bool
}

// OpenAPI describes the routes. root is the module's directory.
func OpenAPI(root string, routes []Route) ([]byte, error) {
	d := describer{newShapes(newSource(root), "#/components/schemas/"), map[string]bool{}, map[string]bool{}}
	paths := map[string]map[string]operationObject{}
	for _, r := range routes {
		op, key := operationOf(r)
		if d.used[key] = true; op.summary == "" {
			d.fault("%v needs a line in node/schema/derive/operations.go", r)
			continue
		}
		if paths[r.Path] == nil {
			paths[r.Path] = map[string]operationObject{}
		}
		paths[r.Path][strings.ToLower(r.Method)] = d.operation(r, op)
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(operations)), maps.Keys(meanings)) {
		if !d.used[key] {
			d.fault("%q is described, but no route has it", key)
		}
	}
	d.checkProblems(d.codes)
	d.listProblems()

	pathsText, badPaths := render(paths)
	schemasText, badSchemas := render(d.definitions)
	text, err := render(literal(fmt.Sprintf(preamble, pathsText, schemasText)))
	return text, errors.Join(append(d.faults, badPaths, badSchemas, err)...)
}

func (d *describer) operation(r Route, op operation) operationObject {
	o := operationObject{
		ID: op.id, Summary: op.summary, Description: "It needs no token.", Tags: []string{r.area()},
		Security: []map[string][]raftfsm.Role{}, Parameters: d.parameters(r, op), Responses: payloads{},
	}
	if r.Role != "" {
		o.Security = append(o.Security, map[string][]raftfsm.Role{"token": {r.Role}})
		o.Description = fmt.Sprintf("It needs at least the role `%s`, and a token without a scope.", r.Role)
	}
	if r.Scoped {
		o.Description = fmt.Sprintf("It needs at least the role `%s`. A scoped token is held to its own tenants.", r.Role)
	}
	if op.takes != nil {
		o.Request = new(op.takes(d.shapes, r)[http.StatusOK])
	}
	for status, p := range op.gives(d.shapes, r) {
		o.Responses[status] = payload{Description: p.Description, Content: p.Content}
	}
	for status, codes := range d.byStatus(codesOf(r, op)) {
		content := map[string]media{problemType: {d.of(reflect.TypeFor[api.Problem]())}}
		o.Responses[status] = payload{Description: "A problem: `" + strings.Join(codes, "`, `") + "`.", Content: content, Codes: codes}
		for _, code := range codes {
			d.codes[code] = true
		}
	}
	return o
}

func codesOf(r Route, op operation) []string {
	codes := strings.Fields(op.problems + " " + ofAnyRoute)
	for more, applies := range map[string]bool{
		ofClosed:  r.Role != "",
		ofNamed:   strings.Contains(r.Path, "{"),
		ofBodies:  op.takes != nil,
		ofWrites:  r.Method != http.MethodGet,
		ofChanges: slices.Contains(r.Parameters, "expect"),
	} {
		if applies {
			codes = append(codes, strings.Fields(more)...)
		}
	}
	slices.Sort(codes)
	return codes
}

// listProblems gives each code's meaning once, with the type that carries it.
func (d *describer) listProblems() {
	code := d.resolve(d.of(reflect.TypeFor[api.Problem]())).Properties["code"]
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		choice := oneOfWords(name)
		choice.Description = problems[name].meaning
		code.AnyOf = append(code.AnyOf, choice)
	}
}
