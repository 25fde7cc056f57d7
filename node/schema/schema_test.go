package schema_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"lintel/cache/tenant"
	"lintel/node/schema"
)

const (
	hosts   = "hosts: [shop.example.com]\n"
	origins = "origins: ['http://app:9000']\n"
)

// judges are the product and a validator, for one kind of document.
type judges struct {
	name   string
	schema *jsonschema.Schema
}

func newJudges(t *testing.T, name, text string) judges {
	compiler := jsonschema.NewCompiler()
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = compiler.AddResource("schema.json", parsed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return judges{name, compiler.MustCompile("schema.json")}
}

func (j judges) product(document string) (*tenant.Document, error) {
	if j.name == "" {
		return tenant.Parse([]byte(document))
	}
	return tenant.ParseAs(j.name, []byte(document))
}

// editor reads YAML with a parser that is not the product's.
func (j judges) editor(document string) error {
	var value any
	if err := yaml.Unmarshal([]byte(document), &value); err != nil {
		return err
	}
	return j.schema.Validate(value)
}

// agree reports whether the product accepts a document. If so, the schema must too, and its canonical form.
func (j judges) agree(t *testing.T, where, document string) bool {
	t.Helper()
	parsed, err := j.product(document)
	if err != nil {
		return false
	}
	for _, form := range []string{document, string(parsed.Canonical())} {
		if err := j.editor(form); err != nil {
			t.Errorf("%s: the schema refuses\n%s\n%v", where, form, err)
		}
	}
	return true
}

func files(t *testing.T, pattern string) map[string]string {
	names, _ := filepath.Glob(filepath.Join("../..", pattern))
	texts := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

func TestTheSchemasAcceptTheExamplesInTheDocs(t *testing.T) {
	tenants, profiles := newJudges(t, "", schema.Tenant), newJudges(t, "profiles/p", schema.Profile)
	var asTenant, asProfile int
	for name, text := range files(t, "docs/*.md") {
		for _, block := range regexp.MustCompile("(?s)```(?:yaml|json)[^\n]*\n(.*?)```").FindAllStringSubmatch(text, -1) {
			// Many show only a part of a document.
			if part := block[1]; tenants.agree(t, name, part) || tenants.agree(t, name, hosts+part) || tenants.agree(t, name, hosts+origins+part) {
				asTenant++
			}
			if profiles.agree(t, name, block[1]) {
				asProfile++
			}
		}
	}
	if t.Logf("%d tenants and %d profiles", asTenant, asProfile); asTenant < 15 || asProfile < 3 {
		t.Error("too few examples were found")
	}
}

func TestTheSchemaAcceptsTheTenantsOfTheEndToEndTests(t *testing.T) {
	tenants, found := newJudges(t, "", schema.Tenant), 0
	for name, text := range files(t, "e2e/*_test.go") {
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.BasicLit)
			if !ok || !strings.Contains(literal.Value, "hosts") {
				continue
			}
			format, _ := strconv.Unquote(literal.Value)
			format = regexp.MustCompile(`%\[\d\]`).ReplaceAllString(format, "%")
			if tenants.agree(t, name, strings.NewReplacer("%q", `"http://app:9000"`, "%s", "http://app:9000", "%d", "1").Replace(format)) {
				found++
			}
		}
	}
	if t.Logf("%d tenants", found); found < 20 {
		t.Error("too few were found")
	}
}

func TestShortFormsAndSpellingsAreAccepted(t *testing.T) {
	tenants := newJudges(t, "", schema.Tenant)
	for _, part := range []string{
		"$schema: tenant.schema.json",
		"# yaml-language-server: $schema=http://127.0.0.1:7400/schema/tenant.json",
		"placement: [eu]", "placement: {regions: [eu]}",
		"waf: {managed: true}", "waf: {managed: {body_limit: 64 kib, paranoia_level: 4}}",
		"routes: [{cache: false}]", "routes: [{cache: {default_ttl: 0, ttl: 1m30s, max_ttl: 1.5 H}}]",
		"origin_groups: {b: {origins: [{url: 'H2C://[::1]:80/', weight: 70.0}], probe: {}}}",
		"routes: [{rule_sets: [a]}]\nrule_sets: {a: [{when: [{field: port, op: equals, values: [80]}], then: [{origin_group: default}]}]}",
	} {
		if document := part + "\n" + hosts + origins; !tenants.agree(t, part, document) {
			_, err := tenants.product(document)
			t.Errorf("%s: the product refuses it: %v", part, err)
		}
	}
}

func TestNamingTheSchemaChangesNoDocument(t *testing.T) {
	for _, document := range []string{
		`{"$schema": "tenant.schema.json", "hosts": ["a.example"], "origins": ["http://app"]}`,
		"# yaml-language-server: $schema=tenant.schema.json\n" + `{"hosts": ["a.example"], "origins": ["http://app"]}`,
	} {
		parsed, err := tenant.Parse([]byte(document))
		if err != nil || string(parsed.Canonical()) != `{"hosts":["a.example"],"origins":["http://app"]}` {
			t.Errorf("%s: got %+v, %v", document, parsed, err)
		}
	}
}

func TestTheSchemasRefuseTheUsualMistakes(t *testing.T) {
	tenants, profiles := newJudges(t, "", schema.Tenant), newJudges(t, "profiles/p", schema.Profile)
	const whole, rules = hosts + origins, hosts + origins + "routes: [{rule_sets: [a]}]\nrule_sets: {a: ["
	for j, mistakes := range map[judges]map[string]string{
		tenants: {
			origins:                               "missing property 'hosts'",
			"hosts: a.example\n" + origins:        "/hosts",
			"hosts: []\n" + origins:               "/hosts",
			hosts + "origins: ['app:9000']":       "/origins/0",
			hosts + "origins: ['http://app/v1']":  "/origins/0",
			hosts + "origins: [{weight: 1}]":      "missing property 'url'",
			whole + "name: Shop":                  "/name",
			whole + "rutes: []":                   "'rutes' not allowed",
			whole + "$schema: 7":                  "/$schema",
			whole + "labels: {tier: 1}":           "/labels/tier",
			whole + "routes: [{path: /a}]":        "'path' not allowed",
			whole + "routes: [{compress: 'yes'}]": "/routes/0/compress",

			hosts + "origins: [{url: 'http://app', weight: 0}]":       "/origins/0/weight",
			hosts + "origins: [{url: 'http://app', protocol: http3}]": "/origins/0/protocol",
			whole + "routes: [{protocols: [ftp]}]":                    "/routes/0/protocols/0",
			whole + "routes: [{cache: {ttl: 60}}]":                    "/routes/0/cache/ttl",
			whole + "routes: [{cache: {ttl: 1d}}]":                    "/routes/0/cache/ttl",
			whole + "limits: {per_client: {connections: 1.5}}":        "/limits/per_client/connections",
			whole + "waf: {managed: {body_limit: 1MB}}":               "/waf/managed/body_limit",
			whole + "waf: {managed: {paranoia_level: 5}}":             "/waf/managed/paranoia_level",
			whole + "waf: {rules: [{name: a, action: deny}]}":         "/waf/rules/0/action",

			rules + "{when: [{field: path, op: starts_with, values: [/]}], stop: true}]}": "/when/0/op",
			rules + "{when: [{field: url, op: exists}], stop: true}]}":                    "/when/0/field",
			rules + "{then: [{redirect: {status: 304, path: /}}]}]}":                      "/redirect/status",
			rules + "{then: [{request_header: {op: add, name: a, value: b}}]}]}":          "/request_header/op",
		},
		profiles: {
			hosts:                            "'hosts' not allowed",
			"profile: other":                 "'profile' not allowed",
			"placement: [eu]":                "'placement' not allowed",
			"routes: [{hosts: [a.example]}]": "'hosts' not allowed",
		},
	} {
		for document, want := range mistakes {
			if _, err := j.product(document); err == nil {
				t.Errorf("the product accepts\n%s", document)
			}
			if err := j.editor(document); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s\ngot %v, want %q", document, err, want)
			}
		}
	}
}
