package tenant

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// numbered joins count copies of format, each with its own number.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	const half = MaxDocumentSize / 2
	laughs := "a0: &a0 [x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	var stairs strings.Builder
	for i := range 1000 {
		stairs.WriteString(strings.Repeat(" ", i) + "a:\n")
	}
	nested := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}

	for name, c := range map[string]struct{ text, message string }{
		"size":              {shopJSON + strings.Repeat(" ", MaxDocumentSize), "limit of 1048576 bytes"},
		"JSON, just over":   {nested(maxDepth+1, ""), "limit of 16 levels"},
		"YAML, just over":   {nested(maxDepth+1, "a"), "limit of 16 levels"},
		"JSON lists":        {nested(half, ""), "limit of 16 levels"},
		"JSON objects":      {strings.Repeat(`{"a":`, half/4), "limit of 16 levels"},
		"YAML dashes":       {strings.Repeat("- ", half), "limit of 16 levels"},
		"YAML stairs":       {stairs.String(), "limit of 16 levels"},
		"depth by alias":    {"a: &a " + nested(10, "") + "\nb: " + nested(10, "*a"), "limit of 16 levels"},
		"JSON values":       {"[" + strings.Repeat("1,", maxNodes) + "1]", "limit of 20000 keys and values"},
		"YAML keys":         {numbered("k%d:\n", 100_000), "limit of 20000 keys and values"},
		"YAML tags":         {strings.Repeat("!a ", half/2), "limit of 20000 keys and values"},
		"billion laughs":    {laughs, "limit of 20000 keys and values"},
		"size by alias":     {"a: &a " + strings.Repeat("x", half) + "\nb: [*a, *a]", "limit of 1048576 bytes"},
		"JSON key":          {`{"` + strings.Repeat("k", 129) + `": 1}`, "limit of 128 bytes"},
		"YAML key":          {strings.Repeat("k", half) + ":\n" + strings.Repeat("- a\n", 10_000), "limit of 128 bytes"},
		"hosts":             {`{"origins":["http://a"],"hosts":[` + numbered(`"h%d",`, maxHosts) + `"a"]}`, "limit is 10000"},
		"origins":           {"hosts: [a]\norigins:\n" + numbered("- http://o%d\n", maxOrigins+1), "limit is 256"},
		"labels":            {shopYAML + numbered("  l%d: a\n", maxLabels), "limit is 100"},
		"label value":       {shopYAML + "  note: " + strings.Repeat("x", 1025), "limit is 1024"},
		"size once escaped": {escapeHeavy(), "when written as JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.text))
			var faults Errors
			if !errors.As(err, &faults) || len(faults) != 1 || !strings.Contains(faults[0].Message, c.message) {
				t.Errorf("got %.300v, want one fault with %q", err, c.message)
			}
		})
	}
}

// escapeHeavy is within every limit as it stands, but JSON writes each "<" as six bytes.
func escapeHeavy() string {
	host := strings.Repeat(strings.Repeat("a", 60)+".", 4)
	return `{"origins":["http://a"],"hosts":[` + numbered(`"`+host+`h%d",`, 2000) + `"a"],"labels":{` +
		numbered(`"l%d":"`+strings.Repeat("<", maxLabelValueLength)+`",`, maxLabels-1) + `"z":""}}`
}

func TestTheLargestTenantIsAccepted(t *testing.T) {
	doc := mustParse(t, "hosts:\n"+numbered("- h%d.example.com\n", maxHosts)+
		"origins:\n"+numbered("- url: http://o%d\n", maxOrigins)+
		"labels: {"+numbered("l%d: a, ", maxLabels)+"}\n")
	if len(doc.Hosts) != maxHosts || len(doc.Origins) != maxOrigins || len(doc.Labels) != maxLabels {
		t.Errorf("got %d hosts, %d origins and %d labels", len(doc.Hosts), len(doc.Origins), len(doc.Labels))
	}
}

func TestTheListOfFaultsIsBounded(t *testing.T) {
	_, err := Parse([]byte("origins: [http://a]\nhosts:\n" + numbered("- %d\n", 500)))
	var want []FieldError
	for i := range maxErrors {
		want = append(want, FieldError{fmt.Sprintf("hosts[%d]", i), i + 3, "must be a string"})
	}
	checkFaults(t, err, append(want, FieldError{"", maxErrors + 3, "the first 100 of 500"})...)
}
