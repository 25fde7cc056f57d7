package tenant

import (
	"strings"
	"testing"
)

func TestFaultField(t *testing.T) {
	const start = "hosts: [a]\norigins: [http://a]\nfault: "
	doc, err := Parse([]byte(start + "{after: 5000 ms, when: Load, kind: CPU}"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(doc.Canonical()); !strings.HasSuffix(got, `"fault":{"kind":"cpu","when":"load","after":"5s"}}`) {
		t.Errorf("got %s", got)
	}
	for text, want := range map[string]FieldError{
		`{kind: fire, when: load}`:             {"fault.kind", 3, "one of crash, hang, cpu, memory"},
		`{kind: "", when: load}`:               {"fault.kind", 3, "one of crash"},
		`{kind: hang, when: noon}`:             {"fault.when", 3, "one of taste, apply, load, request, release"},
		`{kind: hang}`:                         {"fault.when", 3, "is required"},
		`{kind: hang, when: load, after: -1s}`: {"fault.after", 3, "from 0s to 1h"},
	} {
		_, err := Parse([]byte(start + text))
		checkFaults(t, err, want)
	}
}
