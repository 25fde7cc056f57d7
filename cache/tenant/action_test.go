package tenant

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestActionsAreChecked(t *testing.T) {
	const called = "routes: [{action: a}]\n"
	options := Options{Name: "shop", CheckScript: func(source string) error {
		if source == "bad" {
			return errors.New("line 7 of the script")
		}
		return nil
	}}
	for text, want := range map[string]string{
		called + "actions: {a: {javascript: x, on_error: Reject, memory: 2048 kib, hooks: [response, request]}}": `"on_error":"reject","memory":"2MiB","hooks":["request","response"]`,
		called + "actions: {a: {javascript: bad}}":                                                               "line 4: actions.a.javascript: line 7 of the script",
		called + "actions: {a: {javascript: ''}}":                                                                "actions.a.javascript: is empty",
		called + "actions: {a: {}}":                                                                              "actions.a.javascript: is required",
		called + "actions: {a: {javascript: x, on_error: open}}":                                                 "must be one of continue, reject",
		called + "actions: {a: {javascript: x, timeout: 2s}}":                                                    "from 1ms to 1s",
		called + "actions: {a: {javascript: x, memory: 65MiB}}":                                                  "from 1MiB to 64MiB",
		called + "actions: {a: {javascript: x, hooks: []}}":                                                      "hooks: is empty",
		called:                          `routes[0].action: there is no action "a"; add it to actions`,
		"actions: {a: {javascript: x}}": "write routes: [{action: a}]",
		"routes: [{rule_sets: [s]}]\nrule_sets: {s: [{then: [{action: b}]}]}": `rule_sets.s[0].then[0].action: there is no action "b"`,
	} {
		doc, err := ParseWith(options, []byte("hosts: [a]\norigins: [http://b]\n"+text))
		got := fmt.Sprint(err)
		if err == nil {
			got = string(doc.Canonical())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
