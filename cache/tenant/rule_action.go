package tenant

import (
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant/expr"
)

// Action is one thing that a rule does. Exactly one field is set.
type Action struct {
	// RequestHeader changes a header on its way to the origin.
	RequestHeader *HeaderEdit `json:"request_header,omitempty"`
	// ResponseHeader changes a header on its way to the client.
	ResponseHeader *HeaderEdit `json:"response_header,omitempty"`
	// Redirect answers with a Location. The parts that it leaves out are the request's.
	Redirect *Redirect `json:"redirect,omitempty"`
	// Rewrite changes the target that the origin is asked for.
	Rewrite *Rewrite `json:"rewrite,omitempty"`
	// Respond answers without asking an origin.
	Respond *Answer `json:"respond,omitempty"`
	// OriginGroup sends the request, or a part of such requests, to another group.
	OriginGroup *GroupChoice `json:"origin_group,omitempty"`
	// Cache lays settings over those of the route's cache.
	Cache *RouteCache `json:"cache,omitempty"`
	// Action names an edge action, which is called once all the rules have run.
	Action string `json:"action,omitempty"`
}

// kinds names the fields that are set.
func (a *Action) kinds() (names []string) {
	for name, set := range map[string]bool{
		"request_header": a.RequestHeader != nil, "response_header": a.ResponseHeader != nil, "redirect": a.Redirect != nil,
		"rewrite": a.Rewrite != nil, "respond": a.Respond != nil, "origin_group": a.OriginGroup != nil, "cache": a.Cache != nil,
		"action": a.Action != "",
	} {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (a *Action) check(r *report, at *place) {
	kinds := a.kinds()
	if len(kinds) > 1 {
		r.fault(at, "has %s; make each an item of its own", strings.Join(kinds, " and "))
	}
	if len(kinds) == 0 && !slices.ContainsFunc(at.node.members, func(m member) bool { return m.value.present() }) {
		r.fault(at, "does nothing; it needs one of request_header, response_header, redirect, rewrite, respond, origin_group, cache and action, with its fields")
	}
}

// HeaderEdit changes one header.
type HeaderEdit struct {
	// Op is what is done to the header.
	Op string `json:"op" tenant:"required"`
	// Name is the header's.
	Name string `json:"name" tenant:"required"`
	// Value is a text, with variables such as {client_ip}. The op delete takes none.
	Value *Text `json:"value,omitempty"`
}

func (h *HeaderEdit) check(r *report, at *place) {
	h.Op = respellAt(r, at.field("op"), h.Op, word(expr.Edits))
	if err := CheckEditable(h.Name); err != nil {
		r.fault(at.field("name"), "%v", err)
	}
	switch deletes := h.Op == expr.Edits[expr.Delete]; {
	case deletes && h.Value != nil:
		r.fault(at.field("value"), "is not for delete, which removes the header whatever its value")
	case !deletes && h.Op != "" && h.Value == nil:
		r.fault(at.field("value"), "is required, unless the op is delete")
	}
}

// CheckEditable refuses the name of a header that a tenant may not write.
func CheckEditable(name string) error {
	lower := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	switch {
	case lower == "host":
		return errors.New("cannot be Host; set the origin's host_header instead")
	case isHopByHop(lower) || slices.Contains([]string{"content-length", "content-range", "te", "trailer", "upgrade", "expect"}, lower):
		return fmt.Errorf("%s frames the message or concerns one connection, so Lintel alone writes it; remove this action", quote(name))
	case slices.Contains([]string{"x-request-id", "cdn-loop", "lintel-relay"}, lower):
		return fmt.Errorf("%s is Lintel's own; use a header of another name", quote(name))
	}
	return checkFieldName(expr.Header, name)
}

// Redirect answers with a Location. The parts that it leaves out are the request's.
type Redirect struct {
	// Status is the answer's. By default, 302.
	Status *int `json:"status,omitempty"`
	// Scheme is the new one. By default, the request's.
	Scheme string `json:"scheme,omitempty"`
	// Host is the new one, with a port if need be. It may have variables.
	Host string `json:"host,omitempty"`
	// Path is the new one. It may have variables, such as {path}.
	Path string `json:"path,omitempty"`
	// Query is the new one, without the "?". An empty one drops the request's.
	Query *string `json:"query,omitempty"`
	// Fragment is what follows the "#".
	Fragment string `json:"fragment,omitempty"`
}

func (d *Redirect) check(r *report, at *place) {
	if d.Status != nil && !slices.Contains([]int{301, 302, 303, 307, 308}, *d.Status) {
		r.fault(at.field("status"), "is %d; it must be 301, 302, 303, 307 or 308", *d.Status)
	}
	d.Scheme = respell(r, at, "scheme", d.Scheme, oneOf("http", "https"))
	if d.Scheme+d.Host+d.Path == "" && d.Query == nil && !r.incomplete[at.path] {
		r.fault(at, "leads back to the same URL; give it a scheme, a host, a path or a query")
	}
}

// Rewrite changes the target that the origin is asked for.
type Rewrite struct {
	// Path is the one that the origin gets. It may have variables, such as {1}.
	Path string `json:"path,omitempty"`
	// Query is the one that the origin gets, without the "?". An empty one drops the request's.
	Query *string `json:"query,omitempty"`
}

func (w *Rewrite) check(r *report, at *place) {
	if w.Path == "" && w.Query == nil && !r.incomplete[at.path] {
		r.fault(at, "changes nothing; give it a path or a query")
	}
}

// Answer is a reply that comes from no origin.
type Answer struct {
	// Status is the answer's. By default, 200.
	Status *int `json:"status,omitempty"`
	// Body is a text, with variables such as {request_id}.
	Body Text `json:"body,omitempty"`
	// ContentType is the body's, and decides how its variables are escaped. By default, plain text.
	ContentType string `json:"content_type,omitempty"`
	// Headers are more of the answer's, by name.
	Headers map[string]Text `json:"headers,omitempty"`
}

func (a *Answer) check(r *report, at *place) {
	checkRange(r, at, "status", a.Status, http.StatusOK, 599)
	if a.Status != nil && a.Body != "" && slices.Contains([]int{204, 205, 304}, *a.Status) {
		r.fault(at.field("body"), "cannot go with the status %d; remove it", *a.Status)
	}
	if kind, _, err := mime.ParseMediaType(a.ContentType); a.ContentType != "" &&
		(err != nil || !strings.Contains(kind, "/") || !httpguts.ValidHeaderFieldValue(a.ContentType) || len(a.ContentType) > maxOperandLength) {
		r.fault(at.field("content_type"), `%s is not a media type, such as "application/json"`, quote(a.ContentType))
	}
	if len(a.Headers) > maxAnswerHeaders {
		checkCount(r, at.field("headers"), len(a.Headers), maxAnswerHeaders)
	}
	for _, name := range a.HeaderNames() {
		if err := CheckEditable(name); err != nil {
			r.fault(at.field("headers").field(name), "%v", err)
		} else if strings.EqualFold(name, "Content-Type") {
			r.fault(at.field("headers").field(name), "belongs in content_type, which also decides how the body's variables are escaped")
		}
	}
}

// HeaderNames returns the names of the answer's headers, sorted.
func (a *Answer) HeaderNames() []string { return slices.Sorted(maps.Keys(a.Headers)) }

// GroupChoice sends requests, or a part of them, to another origin group than their route's.
type GroupChoice struct {
	// Name is the origin group's.
	Name string `json:"name" tenant:"required,short"`
	// Percent is the part of the requests that go there. By default, all.
	Percent *int `json:"percent,omitempty"`
}

func (g *GroupChoice) check(r *report, at *place) {
	if err := checkPartName(g.Name); err != nil && !r.incomplete[at.path] {
		r.reject(at, "%v", err)
	}
	checkRange(r, at, "percent", g.Percent, 0, 100)
}
