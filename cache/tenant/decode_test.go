package tenant

import (
	"reflect"
	"testing"
)

type probe struct {
	Path    string `json:"path" tenant:"required"`
	Tries   int    `json:"tries"`
	Enabled *bool  `json:"enabled"`
}

func (p *probe) check(r *report, at *place) {
	if p.Tries < 1 {
		r.fault(at.field("tries"), "must be 1 or more")
	}
}

func decodeProbes(t *testing.T, text string) (map[string][]probe, Errors) {
	t.Helper()
	tree, errs := readTree(text)
	if errs != nil {
		t.Fatal(errs)
	}
	var (
		r      report
		probes map[string][]probe
	)
	decode(&r, &place{line: 1, node: tree}, reflect.ValueOf(&probes).Elem())
	return probes, r.sorted()
}

func TestDecodeFillsNestedTypes(t *testing.T) {
	got, errs := decodeProbes(t, "api:\n- {path: /a, tries: 3, enabled: True}\n- {path: /b, tries: 1}\n")
	want := map[string][]probe{"api": {{"/a", 3, new(true)}, {"/b", 1, nil}}}
	if errs != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, errs)
	}
}

func TestChecksRunOnlyOnWhatWasDecoded(t *testing.T) {
	_, errs := decodeProbes(t, `api:
- path: /a
  tries: 1.5
  enabled: "yes"
- path: /b
  tries: 0
- /c
`)
	checkFaults(t, errs,
		FieldError{"api[0].tries", 3, "whole number"},
		FieldError{"api[0].enabled", 4, "true or false"},
		FieldError{"api[1].tries", 6, "1 or more"},
		FieldError{"api[2]", 7, "must be an object"})
}
