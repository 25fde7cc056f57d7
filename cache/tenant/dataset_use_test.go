package tenant

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func someDatasets(name string) *Document {
	if kind, ok := map[string]string{"datasets/geoip": "geoip", "datasets/city": "geoip", "datasets/drop": "list"}[name]; ok {
		return &Document{manifest: &Manifest{Kind: kind}}
	}
	return nil
}

func ruleWhen(condition string) string {
	return "rule_sets: {s: [{when: [" + condition + "], stop: true}]}"
}

func TestUsesListsDatasets(t *testing.T) {
	for document, want := range map[string][]string{
		ruleWhen(`{field: country, op: equals, values: [NO, de]}, {field: country, op: exists}`):                      {"datasets/geoip"},
		ruleWhen(`{field: client_ip, op: in_list, values: [drop]}, {field: country, name: city, op: exists}`):         {"datasets/city", "datasets/drop"},
		`rule_sets: {s: [{then: [{respond: {body: "{in_list.drop} {{country}}", headers: {A: "{country.city}"}}}]}]}`: {"datasets/city", "datasets/drop"},
		`waf: {rules: [{name: a, when: [{field: client_ip, op: in_list, values: [drop]}], action: block}]}`:           {"datasets/drop"},
		`waf: {block_page: {body: "Not in {country}"}}`:                                                               {"datasets/geoip"},
	} {
		doc, err := ParseWith(Options{Name: "profiles/p", Shared: someDatasets}, []byte(document))
		if err != nil {
			t.Errorf("%s: %v", document, err)
		} else if !slices.Equal(doc.Uses(), want) {
			t.Errorf("%s uses %v, want %v", document, doc.Uses(), want)
		}
	}
}

func TestFaultsInTheUseOfDatasets(t *testing.T) {
	const when = "rule_sets.s[0].when[0]"
	var many []string
	for i := range maxDatasets + 1 {
		many = append(many, fmt.Sprint("list", i))
	}
	for _, c := range []struct{ document, path, message string }{
		{ruleWhen(`{field: client_ip, op: in_list, values: [drop, gone]}`), when + ".values[1]", `there is no dataset "gone"`},
		{ruleWhen(`{field: client_ip, op: in_list, values: [geoip]}`), when + ".values[0]", "needs a list of addresses"},
		{ruleWhen(`{field: client_ip, op: in_list, values: [192.0.2.0/24]}`), when + ".values[0]", "use the op cidr"},
		{ruleWhen(`{field: client_ip, op: in_list, values: [Drop]}`), when + ".values[0]", `"Drop" is not a dataset name`},
		{ruleWhen(`{field: client_ip, op: in_list, values: [` + strings.Join(many, ",") + `]}`), when + ".values[32]", "too many"},
		{ruleWhen(`{field: path, op: in_list, values: [drop]}`), when + ".op", "is for an address"},
		{ruleWhen(`{field: country, name: drop, op: exists}`), when + ".name", "needs a GeoIP database"},
		{ruleWhen(`{field: country, name: a/b, op: exists}`), when + ".name", "is not a dataset name"},
		{ruleWhen(`{field: country, op: equals, values: [Germany]}`), when + ".values[0]", "two letters"},
		{ruleWhen(`{field: country, op: equals, values: [uk]}`), when + ".values[0]", `"GB"`},
		{`rule_sets: {s: [{then: [{respond: {body: "{in_list.city}"}}]}]}`, "rule_sets.s[0].then[0].respond.body", "needs a list"},
		{`rule_sets: {s: [{then: [{respond: {body: "{in_list}"}}]}]}`, "rule_sets.s[0].then[0].respond.body", "does not say which"},
		{`waf: {rules: [{name: a, when: [{field: country, name: gone, op: exists}], action: block}]}`, "waf.rules[0].when[0].name", "there is no dataset"},
	} {
		_, err := ParseWith(Options{Name: "profiles/p", Shared: someDatasets}, []byte(c.document))
		faults, _ := errors.AsType[Errors](err)
		if !slices.ContainsFunc(faults, func(f FieldError) bool { return f.Path == c.path && strings.Contains(f.Message, c.message) }) {
			t.Errorf("%.100s: got %.300v, want %q at %s", c.document, err, c.message, c.path)
		}
	}
}
