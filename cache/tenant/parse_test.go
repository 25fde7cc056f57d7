package tenant

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	shopJSON = `{"hosts":["shop.example.com","*.example.com"],"origins":["http://10.0.0.5:9000"],"labels":{"team":"web"}}`
	shopYAML = "hosts:\n  - shop.example.com\n  - \"*.example.com\"\norigins:\n  - http://10.0.0.5:9000\nlabels:\n  team: web\n"
)

func utf16Text(text string, bigEndian bool) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		if bigEndian {
			encoded = append(encoded, byte(unit>>8), byte(unit))
		} else {
			encoded = append(encoded, byte(unit), byte(unit>>8))
		}
	}
	return string(encoded)
}

func mustParse(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%.200q): %v", text, err)
	}
	return doc
}

// checkFaults compares err with want, whose messages need only be part of the real ones.
func checkFaults(t *testing.T, err error, want ...FieldError) {
	t.Helper()
	var got Errors
	if !errors.As(err, &got) || len(got) != len(want) {
		t.Fatalf("got  %v\nwant %v", err, Errors(want))
	}
	for i, w := range want {
		if g := got[i]; g.Path != w.Path || g.Line != w.Line || !strings.Contains(g.Message, w.Message) {
			t.Errorf("fault %d:\ngot  %+v\nwant %+v", i, g, w)
		}
	}
}

func shopSpellings() map[string]string {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	return map[string]string{
		"JSON":               shopJSON,
		"YAML":               shopYAML,
		"BOM and JSON":       "\ufeff" + shopJSON,
		"BOM and YAML":       "\ufeff" + shopYAML,
		"UTF-16LE":           utf16Text(crlf(shopYAML), false),
		"UTF-16BE":           utf16Text(shopJSON, true),
		"CRLF":               crlf(shopYAML),
		"CR":                 strings.ReplaceAll(shopYAML, "\n", "\r"),
		"no final newline":   strings.TrimSpace(shopYAML),
		"document markers":   "%YAML 1.2\n---\n" + shopYAML + "...\n",
		"empty last part":    "---\n" + shopYAML + "---\n",
		"comments":           "# shop\n" + strings.ReplaceAll(shopYAML, "\n", " # note\n"),
		"tabs in JSON":       strings.NewReplacer(",", ",\n\t", ":[", ":\t[\n\t\t").Replace(shopJSON),
		"tab after colon":    strings.Replace(shopYAML, "team: ", "team:\t", 1),
		"trailing blanks":    strings.ReplaceAll(shopYAML, "\n", " \t\n"),
		"JSON escapes":       strings.NewReplacer("/", `\/`, "web", `\u0077eb`).Replace(shopJSON),
		"trailing commas":    strings.NewReplacer("]", ",]", "}", ",}").Replace(shopJSON),
		"commas, tabs":       strings.NewReplacer("]", ",\n\t]", "[", "[\n\t\t", "}", ",\n}", "{", "{\n\t").Replace(shopJSON),
		"single quotes":      strings.ReplaceAll(shopJSON, `"`, "'"),
		"bare words":         `{hosts: [shop.example.com, "*.example.com"], origins: [http://10.0.0.5:9000], labels: {team: web}}`,
		"quotes eaten":       strings.NewReplacer(`"*.example.com"`, `'*.example.com'`, `"`, "").Replace(shopJSON),
		"tab after dash":     strings.ReplaceAll(shopYAML, "- ", "-\t"),
		"origin in braces":   strings.Replace(shopYAML, "http://10.0.0.5:9000", "{url: http://10.0.0.5:9000}", 1),
		"origin as object":   strings.Replace(shopYAML, "- http", "- url: http", 1),
		"with a name":        "name: shop\n" + shopYAML,
		"null name":          "name:\n" + shopYAML,
		"repeated host":      strings.Replace(shopYAML, "origins:", "  - SHOP.example.com.\norigins:", 1),
		"alias":              "name: &n web\n" + strings.Replace(shopYAML, "team: web", "team: *n", 1),
		"merge key":          strings.Replace(shopYAML, "team: web", "<<: [{team: db}]\n  team: web", 1),
		"string tag":         strings.Replace(shopYAML, "team: web", "team: !!str web", 1),
		"block scalar":       strings.Replace(shopYAML, "team: web", "team: >-\n    web", 1),
		"fields in any turn": `{"labels":{"team":"web"},"origins":["HTTP://10.0.0.5:9000/"],"hosts":[" Shop.Example.COM ","*.EXAMPLE.com."]}`,
	}
}

func TestEquivalentSpellingsGiveTheSameBytes(t *testing.T) {
	for name, text := range shopSpellings() {
		t.Run(name, func(t *testing.T) {
			if got := string(mustParse(t, text).Canonical()); got != shopJSON {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestEmptyLabelsAreLeftOut(t *testing.T) {
	for _, labels := range []string{"", "labels:\n", "labels: {}\n"} {
		got := string(mustParse(t, labels+"hosts: [b, a]\norigins: [http://d, http://c]").Canonical())
		if want := `{"hosts":["b","a"],"origins":["http://d","http://c"]}`; got != want {
			t.Errorf("with %q: got %s", labels, got)
		}
	}
}

func TestEveryFaultIsReportedWithItsPlace(t *testing.T) {
	want := []FieldError{
		{"name", 2, "not a tenant name"},
		{"hosts[1]", 5, "has a scheme"},
		{"hosts[2]", 6, "must be a string, not the number 7"},
		{"origins[0]", 9, "has no scheme"},
		{"origins[1].weight", 10, "enabled: false"},
		{"origins[2].url", 11, "is required"},
		{"labels.tier", 14, "put it in quotes"},
		{`labels["a b"]`, 15, "not a label name"},
		{"lables", 17, `did you mean "labels"?`},
		{"actions", 18, "must be an object"},
		{"name", 19, "duplicate key; the first is on line 2"},
	}
	for format, text := range map[string]string{
		"JSON": `{
			"name": "Shop",
			"hosts": [
				"a.example",
				"https://b.example",
				7
			],
			"origins": [
				"10.0.0.5:9000",
				{"url": "http://a", "weight": 0},
				{}
			],
			"labels": {
				"tier": 1,
				"a b": "c"
			},
			"lables": {},
			"actions": [],
			"name": "shop"
		}`,
		"YAML": `# shop
name: Shop
hosts:
  - a.example
  - https://b.example
  - 7

origins:
  - 10.0.0.5:9000
  - {url: "http://a", weight: 0}
  - {}

labels:
  tier: 1
  a b: c

lables: {}
actions: []
name: shop
`} {
		t.Run(format, func(t *testing.T) {
			_, err := Parse([]byte(text))
			checkFaults(t, err, want...)
			_, err = Parse([]byte(utf16Text(strings.ReplaceAll(text, "\n", "\r\n"), false)))
			checkFaults(t, err, want...)
		})
	}
}

type refusedDocument struct {
	text string
	want FieldError
}

func refusedDocuments() map[string]refusedDocument {
	const origins = "origins: [http://a]\n"
	joined := strings.NewReplacer("\n", "").Replace
	return map[string]refusedDocument{
		"missing field":     {origins, FieldError{"hosts", 1, "is required"}},
		"null field":        {origins + "hosts:\n", FieldError{"hosts", 2, "is required"}},
		"one line, missing": {"hosts: [a]", FieldError{"origins", 1, "is required"}},
		"misspelled field":  {origins + "host: [a]\n", FieldError{"host", 2, `did you mean "hosts"?`}},
		"longer name":       {origins + "Hostnames: [a]\n", FieldError{"Hostnames", 2, `did you mean "hosts"?`}},
		"foreign field":     {shopYAML + "colour: red\n", FieldError{"colour", 8, "name, profile, hosts, origins, origin_groups, routes, rule_sets, actions, waf, tls, limits, shard_size, labels"}},
		"empty list":        {origins + "hosts: []\n", FieldError{"hosts", 2, "at least one"}},
		"string for a list": {origins + "hosts: a\n", FieldError{"hosts", 2, "must be a list, not a string"}},
		"null in a list":    {origins + "hosts:\n- a\n-\n", FieldError{"hosts[1]", 4, "not null"}},
		"list for a map":    {origins + "hosts: [a]\nlabels: [a]\n", FieldError{"labels", 3, "must be an object"}},
		"number for origin": {"hosts: [a]\norigins: [80]\n", FieldError{"origins[0]", 2, "a string or an object"}},
		"duplicate label":   {shopYAML + "  team: db\n", FieldError{"labels.team", 8, "duplicate"}},
		"label on 2 lines":  {shopYAML + "  note: \"a\\nb\"\n", FieldError{"labels.note", 8, "line break"}},
		"after block text":  {"name: >-\n  shop\n\n" + origins + "hosts: 1\n", FieldError{"hosts", 5, "must be a list"}},

		"empty":              {"", FieldError{"", 1, "is empty"}},
		"blank":              {"\ufeff \n\n", FieldError{"", 1, "is empty"}},
		"only a comment":     {"# nothing\n", FieldError{"", 1, "is empty"}},
		"a list":             {"[" + shopJSON + "]", FieldError{"", 1, "must be an object"}},
		"prose":              {"hello there", FieldError{"", 1, "must be an object"}},
		"@file":              {"@shop.yaml", FieldError{"", 1, "--data-binary @FILE"}},
		"file name":          {"./tenants/shop.json\n", FieldError{"", 1, "file name"}},
		"Latin-1":            {shopYAML + "  city: K\xf6ln\n", FieldError{"", 8, "save the document as UTF-8"}},
		"UTF-16, no mark":    {utf16Text(shopJSON, false)[2:], FieldError{"", 1, "UTF-8"}},
		"UTF-16, curl -d":    {"\xff\xfe" + shopJSON, FieldError{"", 1, "--data-binary"}},
		"two documents":      {shopYAML + "---\n" + shopYAML, FieldError{"", 9, "second YAML document"}},
		"two JSON values":    {shopJSON + "\n" + shopJSON, FieldError{"", 2, "invalid JSON"}},
		"JSON cut short":     {"{\n" + shopJSON[1:30], FieldError{"", 2, "invalid JSON"}},
		"missing comma":      {"{\n\"hosts\": [\"a\"]\n\"origins\": [\"http://a\"]\n}", FieldError{"", 3, "invalid JSON"}},
		"JSON comment":       {"{\n// shop\n" + shopJSON[1:], FieldError{"", 2, "JSON has no comments"}},
		"leading comment":    {"/* shop */\n" + shopJSON, FieldError{"", 1, "JSON has no comments"}},
		"curly JSON":         {`{“hosts”: [“a”]}`, FieldError{"", 1, "curly quotes"}},
		"curly YAML value":   {strings.Replace(shopYAML, "web", "“web”", 1), FieldError{"", 7, "curly quotes"}},
		"no-break spaces":    {strings.Replace(shopYAML, "  team", "\u00a0\u00a0team", 1), FieldError{"", 7, "no-break"}},
		"no-break after key": {strings.Replace(shopYAML, "team: ", "team:\u00a0", 1), FieldError{"", 7, "no-break"}},
		"Markdown fence":     {"```yaml\n" + shopYAML + "```\n", FieldError{"", 1, "Markdown"}},
		"tab before dash":    {"hosts:\n\t- a\n" + origins, FieldError{"", 2, "indent with spaces"}},
		"tab before key":     {strings.Replace(shopYAML, "  team", "\tteam", 1), FieldError{"", 7, "indent with spaces"}},
		"bare wildcard":      {origins + "hosts:\n  - *.example.com\n", FieldError{"", 3, `use quotes: "*.example.com"`}},
		"wildcard in flow":   {origins + "hosts: [a, *.example.com]\n", FieldError{"", 2, `use quotes: "*.example.com"`}},
		"alias to itself":    {"hosts: &a [*a]\n", FieldError{"", 1, "no anchor"}},
		"foreign tag":        {origins + "hosts: !include hosts.yaml\n", FieldError{"", 2, "not supported"}},
		"unclosed list":      {origins + "hosts: [a\n", FieldError{"", 2, "invalid YAML"}},

		"quotes eaten":        {`{hosts:[a],origins:[http://[::1]:1]}`, FieldError{"", 1, "removed by the shell"}},
		"split by the shell":  {`{hosts:`, FieldError{"", 1, "removed by the shell"}},
		"tab between words":   {origins + "hosts: [a.example\tb.example]\n", FieldError{"", 2, "has a tab"}},
		"cmd.exe quotes":      {`'{hosts: [a], origins: [http://a]}'`, FieldError{"", 1, "by the shell"}},
		"backslashes kept":    {strings.ReplaceAll(shopJSON, `"`, `\"`), FieldError{"", 1, "by the shell"}},
		"fault in bare words": {`{hosts: [a], origins: [ftp://a]}`, FieldError{"origins[0]", 1, "scheme"}},

		"joined block":        {joined(shopYAML), FieldError{"", 1, "curl -d @FILE removes line breaks"}},
		"joined flow":         {joined("hosts: [a]\n" + origins), FieldError{"", 1, "--data-binary"}},
		"joined to a comment": {joined("# shop\n" + shopYAML), FieldError{"", 1, "--data-binary"}},
		"joined to a marker":  {joined("---\n" + shopYAML), FieldError{"", 1, "--data-binary"}},
		"joined to a string":  {joined("hosts:\n- a\norigins:\n- http://a\n"), FieldError{"", 1, "--data-binary"}},
		"joined, half hidden": {joined("hosts: [a] # main\n" + origins), FieldError{"", 1, "--data-binary"}},
	}
}

func TestARefusalNamesItsOneCause(t *testing.T) {
	for name, c := range refusedDocuments() {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.text))
			checkFaults(t, err, c.want)
		})
	}
}

func TestParseAsSettlesTheName(t *testing.T) {
	for _, c := range []struct{ given, carried, fault string }{
		{"shop", "", ""},
		{"shop", "shop", ""},
		{"", "shop", ""},
		{"", "", "is required"},
		{"shop", "blog", `is "blog", but`},
		{"shop", "Shop", "not a tenant name"},
		{"Shop", "", "not a tenant name"},
	} {
		t.Run(fmt.Sprintf("%q carrying %q", c.given, c.carried), func(t *testing.T) {
			doc, err := ParseAs(c.given, []byte("name: "+c.carried+"\n"+shopYAML))
			if c.fault != "" {
				checkFaults(t, err, FieldError{"name", 1, c.fault})
			} else if err != nil || doc.Name != "shop" {
				t.Errorf("got %+v, %v", doc, err)
			}
		})
	}
}

func TestCheckName(t *testing.T) {
	for name, good := range map[string]bool{
		"a": true, "0": true, "my-shop_2.eu": true, strings.Repeat("a", 63): true,
		"": false, "-a": false, "..": false, "a/b": false, "A": false, "é": false, "a\n": false, strings.Repeat("a", 64): false,
	} {
		if err := CheckName(name); (err == nil) != good {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
}

func TestTextReaderGivesUTF8(t *testing.T) {
	const want = "Köln 😀\n"
	for _, raw := range []string{want, "\ufeff" + want, utf16Text(want, false), utf16Text(want, true)} {
		if got, err := io.ReadAll(NewTextReader(strings.NewReader(raw))); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", raw, got, err)
		}
	}
}

func BenchmarkParseJSON(b *testing.B) {
	raw := []byte(shopJSON)
	for b.Loop() {
		if _, err := Parse(raw); err != nil {
			b.Fatal(err)
		}
	}
}
