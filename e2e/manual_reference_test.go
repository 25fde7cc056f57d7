package e2e

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"lintel/cache/tenant"
	"lintel/e2e/harness"
	"lintel/node/taster"
)

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	pages, sections := readManual(t), map[string]map[string]string{}
	for _, page := range pages {
		sections[page.path] = page.sections()
	}
	for _, page := range pages {
		for _, link := range linksIn(page.prose) {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			path := filepath.Join(filepath.Dir(page.path), cmp.Or(file, filepath.Base(page.path)))
			if _, err := os.Stat(filepath.Join("..", path)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.path, link)
			} else if _, found := sections[path][anchor]; anchor != "" && !found {
				t.Errorf("%s links to %s, which is no heading", page.path, link)
			}
		}
	}
	listed := linksIn(sections["README.md"]["manual"])
	for _, page := range pages[1:] {
		if !slices.Contains(listed, page.path) {
			t.Errorf("the README's table lacks %s", page.path)
		}
	}
}

func TestTheManualHasEveryFieldOfATenant(t *testing.T) {
	t.Parallel()
	expectFieldsListed(t, readPage(t, "docs/tenants.md").sections(), "fields", reflect.TypeFor[tenant.Document]())
}

// expectFieldsListed holds a section's table to a struct, and follows each type that is a link to the section that it names.
func expectFieldsListed(t *testing.T, sections map[string]string, anchor string, object reflect.Type) {
	type row struct{ kind, otherwise string }
	rows := map[string]row{}
	for line := range strings.Lines(sections[anchor]) {
		if g := groupsOf("\\| `(\\w+)` \\| (.+?) \\| (.+?) \\| .+ \\|\n", line); g != nil {
			rows[g[1]] = row{kind: g[2], otherwise: g[3]}
		}
	}
	if introduction, _, _ := strings.Cut(sections[anchor], "\n|"); len(linksIn(introduction)) == 0 {
		t.Errorf("#%s does not link to where its fields are explained", anchor)
	}
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		listed, found := rows[name]
		if !found {
			expect(t, "what #"+anchor+" lacks", name, "")
			continue
		}
		delete(rows, name)
		what := "#" + anchor + ", " + name
		expect(t, what+", required", listed.otherwise == "Required", strings.Contains(field.Tag.Get("tenant"), "required"))
		if kind, inner := kindInWords(field.Type); inner == nil {
			expect(t, what, listed.kind, kind)
		} else if g := groupsOf(kind+`\[.+\]\(#(.+)\)`, listed.kind); g != nil {
			expectFieldsListed(t, sections, g[1], inner)
		} else {
			t.Errorf("%s: got %s, want %sa link to the fields of %v", what, listed.kind, kind, inner)
		}
	}
	if len(rows) > 0 {
		t.Errorf("#%s lists %v, which %v does not have", anchor, slices.Sorted(maps.Keys(rows)), object)
	}
}

// kindInWords spells a type as the reference does, up to the object that it may end in.
func kindInWords(t reflect.Type) (words string, object reflect.Type) {
	switch t {
	case reflect.TypeFor[tenant.Duration]():
		return "duration", nil
	case reflect.TypeFor[tenant.Size]():
		return "size", nil
	case reflect.TypeFor[tenant.OriginURL]():
		return "text", nil
	}
	words = map[reflect.Kind]string{
		reflect.String: "text", reflect.Int: "integer", reflect.Bool: "boolean", reflect.Slice: "list of ", reflect.Map: "map of ",
	}[t.Kind()]
	switch t.Kind() {
	case reflect.Struct:
		return "", t
	case reflect.Pointer, reflect.Slice, reflect.Map:
		rest, object := kindInWords(t.Elem())
		return words + rest, object
	default:
		return words, nil
	}
}

func TestTheManualsDocumentsAreValid(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	pair := ca.Issue("shop.example")
	elided := regexp.MustCompile(`(?m)^( +)-----BEGIN (.+)-----\n +…\n +-----END .+-----\n`)
	sent := regexp.MustCompile(`-X PUT .*/v1/(?:tenants/|(profiles/|blocks/))([\w-]+).* -d '([^']*)'`)
	validate := func(l listing, name, document string) {
		document = elided.ReplaceAllStringFunc(document, func(block string) string {
			g := elided.FindStringSubmatch(block)
			return indented(g[1], map[string]string{"CERTIFICATE": pair.Certificate, "PRIVATE KEY": pair.Key}[g[2]])
		})
		document = strings.ReplaceAll(document, "secret: …", "secret: "+strings.Repeat("s", 64))
		if _, err := tenant.ParseWith(tenant.Options{Name: name, Now: time.Now(), CheckScript: taster.CheckScript}, []byte(document)); err != nil {
			t.Errorf("%s: %v, in:\n%s", l.place, err, document)
		}
	}
	fragments, bodies := 0, 0
	for _, page := range readManual(t) {
		for _, l := range page.listings {
			if name, document := wholeTenant(t, l); document != "" {
				validate(l, name, document)
				fragments++
			}
			for _, g := range sent.FindAllStringSubmatch(strings.ReplaceAll(l.text, "\\\n", ""), -1) {
				validate(l, g[1]+g[2], g[3])
				bodies++
			}
		}
	}
	if fragments == 0 || bodies == 0 {
		t.Errorf("found %d documents in listings, and %d in commands", fragments, bodies)
	}
}

// wholeTenant adds to a listing what it needs to be a tenant. It returns "" for one that is no part of a tenant.
func wholeTenant(t *testing.T, l listing) (name, document string) {
	if l.language != "yaml" {
		return "", ""
	}
	document = l.text
	if strings.HasPrefix(document, "- when:") || strings.HasPrefix(document, "- then:") {
		document = "origin_groups: {next: {origins: [http://next]}}\nroutes: [{rule_sets: [set]}]\nrule_sets:\n  set:\n" + indented("    ", document)
	}
	var fields map[string]yaml.RawMessage
	if err := yaml.Unmarshal([]byte(document), &fields); err != nil {
		t.Errorf("%s: %v", l.place, err)
	}
	isTenant := false
	for field := range reflect.TypeFor[tenant.Document]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isTenant = isTenant || name != "name" && fields[name] != nil
	}
	if !isTenant {
		return "", ""
	}
	if fields["hosts"] == nil { // with them, it claims to be whole
		document += "hosts: [shop.example]\n"
		if fields["origins"] == nil && fields["origin_groups"] == nil {
			document += "origins: [http://app]\n"
		}
	}
	if fields["name"] != nil {
		return "", document
	}
	return "example", document
}

func indented(margin, text string) string {
	return margin + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+margin) + "\n"
}
