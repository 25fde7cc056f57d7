package tenant_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"lintel/cache/tenant"
)

func withRules(rules string) []byte {
	return []byte(`{hosts: [shop.test], origins: ["http://a"], routes: [{rule_sets: [s]}], rule_sets: {s: [` + rules + `]}}`)
}

func wantOneRuleFault(t *testing.T, err error, path, words string) {
	t.Helper()
	faults, _ := errors.AsType[tenant.Errors](err)
	if len(faults) != 1 || faults[0].Path != path || !strings.Contains(faults[0].Message, words) {
		t.Errorf("got %v\nwant one fault at %s that says %q", err, path, words)
	}
}

func TestBadConditions(t *testing.T) {
	for _, c := range []struct{ condition, path, words string }{
		{`field: heder, name: A, op: exists`, "field", `did you mean "header"?`},
		{`field: path, op: matches, values: [/]`, "op", "must be one of exists, equals"},
		{`field: header, op: exists`, "name", "to say which header"},
		{`field: path, name: x, op: exists`, "name", "only one"},
		{`field: header, name: "A:", op: exists`, "name", "without a colon"},
		{`field: header, name: Connection, op: exists`, "name", "never see it"},
		{`field: path, op: equals`, "values", "is required"},
		{`field: path, op: exists, values: [/]`, "values", "not for exists"},
		{`field: path, op: regex, values: [a, "(b"]`, "values[1]", "missing closing )"},
		{`field: path, op: regex, values: ["(?!a)"]`, "values[0]", "no look-around"},
		{`field: path, op: regex, values: ["(abc){400}"]`, "values[0]", "more than 1000 instructions"},
		{`field: path, op: length, values: ["9-3"]`, "values[0]", "not a length"},
		{`field: client_ip, op: cidr, values: [10.0.0.0/33]`, "values[0]", "not a network"},
		{`field: client_ip, op: equals, values: [10.0.0.0/8]`, "values[0]", "use the op cidr"},
		{`field: path, op: cidr, values: [10.0.0.0/8]`, "op", "is for an address"},
		{`field: path, op: prefix, values: [admin]`, "values[0]", "starts with a slash"},
		{`field: path, op: prefix, values: [/admin/*]`, "values[0]", "wildcard"},
		{`field: file_extension, op: equals, values: [.js]`, "values[0]", "last dot"},
		{`field: device, op: equals, values: [phone]`, "values[0]", "desktop, mobile, tablet"},
		{`field: status, op: equals, values: [5xx]`, "values[0]", "use prefix"},
		{`field: path, op: exists, transforms: [lower]`, "transforms[0]", "lowercase"},
	} {
		_, err := tenant.ParseAs("shop", withRules(`{when: [{`+c.condition+`}], stop: true}`))
		wantOneRuleFault(t, err, "rule_sets.s[0].when[0]."+c.path, c.words)
	}
}

func TestBadActions(t *testing.T) {
	for _, c := range []struct{ action, path, words string }{
		{``, "", "does nothing"},
		{`respond: {}, origin_group: default`, "", "origin_group and respond"},
		{`redirct: {path: /}`, ".redirct", `did you mean "redirect"?`},
		{`request_header: {op: set, name: host, value: a}`, ".request_header.name", "host_header"},
		{`request_header: {op: set, name: Content_Length, value: 1}`, ".request_header.name", "frames"},
		{`response_header: {op: delete, name: Transfer-Encoding}`, ".response_header.name", "frames"},
		{`request_header: {op: delete, name: CDN-Loop}`, ".request_header.name", "Lintel's own"},
		{`request_header: {op: set, name: A}`, ".request_header.value", "is required"},
		{`request_header: {op: set, name: A, value: "a\r\nB: c"}`, ".request_header.value", "line break"},
		{`request_header: {op: set, name: A, value: "{clientip}"}`, ".request_header.value", `did you mean "client_ip"?`},
		{`request_header: {op: set, name: A, value: "{header:B}"}`, ".request_header.value", "{header.NAME}"},
		{`request_header: {op: set, name: A, value: "{status}"}`, ".request_header.value", "only a response_header action"},
		{`request_header: {op: set, name: A, value: "{segment.0}"}`, ".request_header.value", "a number from 1"},
		{`rewrite: {path: "/{2}"}`, ".rewrite.path", "no capture {2}"},
		{`rewrite: {path: "/{capture.other}"}`, ".rewrite.path", `no capture "other"`},
		{`rewrite: {path: "/a?b"}`, ".rewrite.path", "in query"},
		{`rewrite: {path: "/a/../b"}`, ".rewrite.path", `".."`},
		{`rewrite: {path: "a"}`, ".rewrite.path", "slash"},
		{`rewrite: {query: "a b"}`, ".rewrite.query", "%20"},
		{`rewrite: {}`, ".rewrite", "changes nothing"},
		{`redirect: {status: 301}`, ".redirect", "same URL"},
		{`redirect: {status: 200, path: /}`, ".redirect.status", "301, 302"},
		{`redirect: {path: "https://a.test/"}`, ".redirect.path", "not a URL"},
		{`redirect: {host: "a.test/b"}`, ".redirect.host", "must be a host"},
		{`respond: {status: 101}`, ".respond.status", "from 200"},
		{`respond: {status: 204, body: a}`, ".respond.body", "cannot go with"},
		{`respond: {body: "p{color:red}"}`, ".respond.body", "double its braces"},
		{`respond: {content_type: json}`, ".respond.content_type", "media type"},
		{`respond: {headers: {Content-Length: 3}}`, ".respond.headers.Content-Length", "frames"},
		{`origin_group: defaults`, ".origin_group", `did you mean "default"?`},
		{`origin_group: {name: default, percent: 101}`, ".origin_group.percent", "from 0 to 100"},
	} {
		_, err := tenant.ParseAs("shop", withRules(`{when: [{field: path, op: regex, values: ["(?P<all>.*)"]}], then: [{`+c.action+`}]}`))
		wantOneRuleFault(t, err, "rule_sets.s[0].then[0]"+c.path, c.words)
	}
}

func TestBadRuleSets(t *testing.T) {
	costly := `{when: [{field: path, op: regex, values: ["a{900}"]}], stop: true},`
	for _, c := range []struct{ document, path, words string }{
		{string(withRules(`{when: [{field: status, op: exists}], then: [{respond: {}}]}`)), "rule_sets.s[0].then[0].respond", "known only later"},
		{string(withRules(`{}`)), "rule_sets.s[0].then", "is required"},
		{string(withRules(strings.Repeat(`{stop: true},`, 1001))), "rule_sets", "the limit is 1000"},
		{string(withRules(strings.Repeat(costly, 23))), "rule_sets", "the limit is 20000"},
		{`{hosts: [a.test], origins: ["http://a"], routes: [{rule_sets: [secure]}], rule_sets: {security: []}}`, "routes[0].rule_sets[0]", `there is no rule set "secure"`},
		{`{hosts: [a.test], origins: ["http://a"], rule_sets: {s: []}}`, "routes", "routes: [{rule_sets: [s]}]"},
		{`{hosts: [a.test], routes: [{rule_sets: [s]}], rule_sets: {s: [{stop: true}, {then: [{respond: {}}]}]}}`, "origins", "is required"},
	} {
		_, err := tenant.ParseAs("shop", []byte(c.document))
		wantOneRuleFault(t, err, c.path, c.words)
	}
}

func TestRuleSetsMergeByName(t *testing.T) {
	profile, err := tenant.ParseAs("profiles/saas", []byte(`{routes: [{rule_sets: [base, own]}], rule_sets: {base: [{then: [{origin_group: api}]}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	parse := func(rest string) error {
		options := tenant.Options{Name: "shop", Shared: func(string) *tenant.Document { return profile }}
		_, err := tenant.ParseWith(options, []byte(`{hosts: [a.test], profile: saas, origins: ["http://a"], `+rest+`}`))
		return err
	}
	wantOneRuleFault(t, parse(`rule_sets: {base: []}`), "routes[0].rule_sets[1]", `in the profile "saas": there is no rule set "own"`)
	wantOneRuleFault(t, parse(`rule_sets: {own: []}`), "rule_sets.base[0].then[0].origin_group", `in the profile "saas": there is no origin group "api"`)
	if err := parse(`rule_sets: {base: [], own: []}`); err != nil {
		t.Error(err)
	}
}

func TestRulesKeepTheirCanonicalForm(t *testing.T) {
	doc, err := tenant.ParseAs("shop", withRules(`
		{when: [{field: STATUS, op: equals, values: [404]}], then: [{response_header: {op: set, name: A, value: true}}]},
		{when: [], then: [{origin_group: default}, {rewrite: {query: ""}}, {respond: {}}, {cache: {}}, {request_header: {op: set, name: A, value: ""}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	again, err := tenant.ParseAs("shop", doc.Canonical())
	if err != nil || !bytes.Equal(again.Canonical(), doc.Canonical()) || !bytes.Contains(doc.Canonical(), []byte(`"field":"status","op":"equals","values":["404"]`)) {
		t.Errorf("%v: %s", err, doc.Canonical())
	}
}
