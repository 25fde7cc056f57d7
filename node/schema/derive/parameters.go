package derive

import (
	"regexp"
	"strings"
)

type meaning struct {
	// form is a JSON type, or words with "|" between them.
	form, text string
}

// meanings has every parameter, by its name, or by an operation's id and its name where it means something else there.
var meanings = map[string]meaning{
	"{name}":                 {"string", "Its name."},
	"{node}":                 {"string", "The node's name."},
	"{host}":                 {"string", "A host name or an IP address, in any spelling."},
	"{id}":                   {"string", "The rollout's id."},
	"restoreCheckpoint {id}": {"string", "The checkpoint's id."},
	"getFailedRequest {id}":  {"string", "The X-Request-Id of the reply."},

	"limit":    {"integer", "How many to give: 100 by default, and 10,000 at most."},
	"after":    {"string", "The `next` of the page before."},
	"selector": {"string", "Only the tenants with these labels, such as `team=web,tier=gold`."},
	"search":   {"string", "Only the tenants whose name begins so, or that have this host."},

	"wait":               {"true|false|good", "With `true`, answer when the rollout has ended. With `good`, after its soak too."},
	"rebuildCache wait":  {"boolean", "Answer when the rebuild has ended."},
	"dry_run":            {"boolean", "Store nothing, and answer with a plan."},
	"removeNode dry_run": {"boolean", "Only check that the node may be removed."},
	"expect":             {"errors", "Have the gates let the tenant's own answers get worse."},
	"confirm":            {"integer", "How many tenants it deletes, if they are many."},
	"putBlock confirm":   {"boolean", "Go ahead, even if it refuses a whole family of addresses for every tenant."},
	"partial":            {"boolean", "Let the good lines go ahead without the bad."},
	"prune":              {"boolean", "Delete the tenants that match `selector` and have no line."},

	"effective": {"boolean", "Merge in its profile."},
	"revision":  {"integer", "That revision, in place of the wanted one."},
	"from":      {"integer", "The earlier revision. By default, the one before `to`."},
	"to":        {"integer", "The later revision. By default, the wanted one."},

	"since":     {"string", "Begin after the event of this id, or at this time (RFC 3339). By default, with the last 100."},
	"follow":    {"boolean", "With `false`, end after the events that there are now."},
	"goal":      {"node|zone|region", "Judge by this loss, in place of the policy's."},
	"recipient": {"string", "The age public keys to encrypt to, with commas between them."},

	"client":               {"string", "The IP address of the client."},
	"url":                  {"string", "The request's URL, with its scheme."},
	"method":               {"string", "The request's method. By default, GET."},
	"header":               {"array", "One of the request's headers, as `Name: value`."},
	"getDNS tenant":        {"string", "Answer for this tenant, by its placement."},
	"getShards tenant":     {"string", "Give this tenant's shard on each node too."},
	"listBlocks tenant":    {"string", "Only this tenant's blocks. If it is empty, only those for everyone."},
	"restoreBackup tenant": {"string", "Restore this tenant alone."},

	"If-Match":      {"string", "Go ahead only if the wanted revision has this ETag, or with `*` if there is one."},
	"If-None-Match": {"string", "With `*`, go ahead only if it does not exist."},
}

type parameter struct {
	Name        string  `json:"name"`
	In          string  `json:"in"`
	Description string  `json:"description"`
	Required    bool    `json:"required,omitempty"`
	Schema      *schema `json:"schema"`
}

func (d *describer) parameters(r Route, op operation) (all []parameter) {
	add := func(in, name string) {
		key := op.id + " " + name
		if _, special := meanings[key]; !special {
			key = name
		}
		m, known := meanings[key]
		if d.used[key] = true; !known {
			d.fault("the parameter %s of %v needs a line in node/schema/derive/parameters.go", name, r)
		}
		all = append(all, parameter{Name: strings.Trim(name, "{}"), In: in, Description: m.text, Required: in == "path" || name == "url", Schema: m.schema()})
	}
	for _, name := range regexp.MustCompile(`\{\w+\}`).FindAllString(r.Path, -1) {
		add("path", name)
	}
	for _, name := range r.Parameters {
		add("query", name)
	}
	if strings.Contains(op.problems, "precondition_failed") {
		add("header", "If-Match")
		add("header", "If-None-Match")
	}
	return all
}

func (m meaning) schema() *schema {
	switch m.form {
	case "string", "integer", "boolean":
		return typed(m.form)
	case "array":
		return &schema{Type: m.form, Items: typed("string")}
	}
	return oneOfWords(strings.Split(m.form, "|")...)
}
