package source

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
)

type files map[string]string

// enter writes files in a new working directory.
func enter(t *testing.T, all files) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range all {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, stdin string, paths ...string) *Set {
	t.Helper()
	set, err := Read(paths, strings.NewReader(stdin))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	return set
}

// calls gives each step's name and body.
func calls(t *testing.T, steps []Step) (text string) {
	t.Helper()
	for _, step := range steps {
		body, err := io.ReadAll(step.Body())
		if err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintf("%s <- %s\n", step.Name, strings.ReplaceAll(string(body), "\r", ""))
	}
	return text
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestADirectoryGoesInTheOrderOfUse(t *testing.T) {
	enter(t, files{
		"blocks/flood.yaml": "cidrs: [192.0.2.0/24]", "datasets/drop.txt": "192.0.2.1", "profiles/saas.yml": "a: 1",
		"shop.YAML": "a: 0x10", "team/list.json": `[{"name": "b"}, {"name": "profiles/other"}]`, "z.ndjson": `{"name":"z"}`,
		"profiles/odd.yaml": "name: tenants/profiles",
		"README.md":         "left out", "key.pem": "left out",
		"shop.yaml~": "!", ".shop.yaml.swp": "!", "#shop.yaml#": "!", "shop.yaml.orig": "!", "._shop.yaml": "!", ".git/x.json": "!", "tenant.schema.json": "!",
	})
	if err := os.Symlink("nobody@nowhere", ".#shop.yaml"); err != nil {
		t.Fatal(err)
	}
	set := read(t, "", ".")
	expect(t, strings.Join(set.LeftOut, " "), "README.md key.pem")
	expect(t, calls(t, set.Steps(false)), `
datasets/drop <- 192.0.2.1
profiles/saas <- {"a": 1}
profiles/other <- {}
 <- {"name": "profiles"}
{"name": "shop", "a": 0x10}
{"name": "b"}
{"name":"z"}

blocks/flood <- {"cidrs": ["192.0.2.0/24"]}`)
}

func TestOneTenantIsAPutUnlessAnImportIsNeeded(t *testing.T) {
	expect(t, calls(t, read(t, "name: shop\na: b", Stdin).Steps(false)), `shop <- {"a": "b"}`)
	expect(t, calls(t, read(t, "name: shop\na: b", Stdin).Steps(true)), `<- {"name": "shop", "a": "b"}`)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return text
		}
	}
	const want = ` <- {"name": "a", "x": "é"}` + "\n" + `{"name": "b", "x": "1\n---\n"}`
	for _, text := range []string{
		"name: a\nx: é\n---\nname: b\nx: |\n  1\n  ---\n",
		"%YAML 1.2\n# two\n--- # first\nname: a\nx: é\n...\n---\n---\n# none\n--- {name: b, x: \"1\\n---\\n\"}\n---\n",
		`{"name": "a", "x": "é"}` + "\n" + `{"name": "b", "x": "1\n---\n"}`,
	} {
		for _, save := range []func(string) string{
			strings.Clone, utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			expect(t, calls(t, read(t, save(text), Stdin).Steps(false)), want)
		}
	}
}

func TestWhatCannotBeReadIsAllSaidAtOnce(t *testing.T) {
	enter(t, files{
		"a.yaml": "name: a\n---\n\nx: [\n---\nhosts: []\n", "b copy.yaml": "x: 1", "c.yaml": "x: 1\nname: a", "d.yaml": "# nothing",
		"e.yaml": "name: things/e", "f.json": "[1]", "profiles/many.ndjson": "{}",
	})
	_, err := Read([]string{".", "missing.yaml", Stdin}, strings.NewReader("x: 1"))
	lines := strings.Split(fmt.Sprint(err), "\n")
	for i, want := range []string{
		"a.yaml:4: invalid YAML", "a.yaml:6: name: is required in a file of several", "b copy.yaml:1: name: is left out, so the file's stands for it",
		`c.yaml:2: name: the tenant "a" is already in a.yaml:1`, "d.yaml: it holds no document", "e.yaml:1: name: \"things/e\" is not a name",
		"f.json:1: a document must be an object", "profiles/many.ndjson: a file of one document a line holds tenants only",
		"missing.yaml: no such file", "<stdin>:1: name: is required",
	} {
		if i >= len(lines) || !strings.HasPrefix(lines[i], want) {
			t.Fatalf("mistake %d is not %q:\n%v", i, want, err)
		}
	}
}

func TestTheAPIsMistakesAreFoundInTheFiles(t *testing.T) {
	enter(t, files{
		"a.yaml":   "name: a\n---\nname: b\nprofile: p\nroutes:\n  - paths: [/]\n  - name: x\n    paths:\n      - /a\n      - b\nlabels:\n  a.b: c\n",
		"b.ndjson": "{}\n\n{}", "c.ndjson": "{}\n{}\n",
	})
	steps := read(t, "", ".").Steps(false)
	calls(t, steps)
	expect(t, steps[0].Locate(tenant.Errors{
		{Line: 2, Path: "routes[1].paths[1]", Message: "bad"}, {Line: 2, Path: "routes[1].cache.ttl", Message: "absent"},
		{Line: 2, Path: `labels["a.b"]`, Message: "quoted"}, {Line: 2, Path: "routes[0]", Message: `in the profile "p": inherited`},
		{Line: 5, Message: "last"}, {Line: 7, Path: "name", Message: `the tenant "b" is already on line 2`},
	}).Error(), `
a.yaml:4: routes[0]: in the profile "p": inherited
a.yaml:7: routes[1].cache.ttl: absent
a.yaml:10: routes[1].paths[1]: bad
a.yaml:12: labels["a.b"]: quoted
b.ndjson:3: last
c.ndjson:2: name: the tenant "b" is already in a.yaml:3`)
	if done, total, lines := steps[0].Progress(); done != 12 || total != 12 || lines != 5 {
		t.Errorf("sent %d of %d bytes, and %d lines", done, total, lines)
	}
}

func TestValidateJudgesFilesTogetherAndSaysWhatItCannot(t *testing.T) {
	pair := tenanttest.NewPair(t, time.Now(), "*.saas.test")
	enter(t, files{
		"certificates/wild.pem": pair.Certificate + pair.Key,
		"profiles/saas.yaml":    "origins: [http://192.0.2.1]\ntls: {certificate_ref: wild}",
		"good.yaml":             "hosts: [good.saas.test]\nprofile: saas",
		"uncovered.yaml":        "hosts: [other.test]\nprofile: saas",
		"twin.ndjson":           `{"name": "twin", "hosts": ["good.saas.test"], "profile": "saas"}` + "\n" + `{"name": "good", "hosts": ["x.saas.test"], "profile": "saas"}`,
		"elsewhere.yaml":        "hosts: [elsewhere.test]\nprofile: stored",
		"masked.yaml":           fmt.Sprintf("hosts: [m.saas.test]\norigins: [http://192.0.2.1]\ntls: {certificate: %q, key: (masked)}", pair.Certificate),
		"script.yaml":           "hosts: [s.test]\nprofile: stored\nactions:\n  a:\n    javascript: 'function ('",
		"fault.yaml":            "hosts: [f.test]\norigins: [http://192.0.2.1]\nfault: {kind: crash, when: taste}",
	})
	report, err := read(t, "", ".").Validate()
	var places []string
	for _, mistake := range report.Mistakes {
		places = append(places, mistake.place()+" "+mistake.Path)
	}
	if want := []string{"fault.yaml:3 fault", "script.yaml:5 actions.a.javascript", "twin.ndjson:1 hosts", "twin.ndjson:2 name", "uncovered.yaml:2 tls.certificate_ref"}; err != nil ||
		report.Valid || report.Documents != 10 || !reflect.DeepEqual(places, want) {
		t.Errorf("got %+v, %v", report, err)
	}
	if gaps := strings.Join(report.Unchecked, "\n"); !strings.Contains(gaps, "profiles/stored") || !strings.Contains(gaps, "masks") || strings.Contains(gaps, "saas") {
		t.Errorf("unchecked: %s", gaps)
	}
}

func TestYAMLIsAsPeopleWriteIt(t *testing.T) {
	text, err := YAML("shop", []byte(`{"hosts":["a.test","*.a.test"],"routes":[{"paths":["/*"],"cache":{"enabled":true,"ttl":"5s"}}],"labels":{"v":"1.10","on":"no"},"js":"a\n\n  b\n","none":{}}`))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, text, `
name: shop
hosts: [a.test, "*.a.test"]
routes:
  - paths: [/*]
    cache:
      enabled: true
      ttl: 5s
labels:
  v: "1.10"
  "on": "no"
js: |
  a

    b
none: {}`)
}

func TestYAMLReadsBackTheSame(t *testing.T) {
	pieces := []string{"a", "b/", "5", "s", " ", "\n", "\n", "\t", ":", "#", "-", "---", "'", `"`, `\`, "*", "null", "True", "e3", ".", ",", "<<", "\x1b", "\u0085", "é", "😀", "\U000e0001", "://", "|", "{", "@"}
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pieces"), "")
	})
	type inner struct {
		Text string
		List [][]string
	}
	type sample struct {
		Map   map[string]string
		Items []inner
	}
	rapid.Check(t, func(t *rapid.T) {
		want := sample{Map: rapid.MapOfN(text, text, 0, 3).Draw(t, "map"), Items: []inner{
			{text.Draw(t, "text"), rapid.SliceOfN(rapid.SliceOfN(text, 0, 12), 0, 2).Draw(t, "list")}, {Text: text.Draw(t, "last")},
		}}
		object, _ := json.Marshal(want)
		written, _ := YAML("a", object)
		set, err := Read([]string{Stdin}, strings.NewReader(written))
		if err != nil {
			t.Fatalf("%v in:\n%s", err, written)
		}
		var got sample
		if err := json.NewDecoder(set.Steps(false)[0].Body()).Decode(&got); err != nil || !reflect.DeepEqual(got, want) || strings.Contains(written, "\x1b") {
			t.Fatalf("got %q, %v from:\n%s", got, err, written)
		}
	})
}
