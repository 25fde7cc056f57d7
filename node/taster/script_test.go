package taster

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHandlerIsFoundWithoutRunningTheScript(t *testing.T) {
	const good, none = "<nil>", "has no handler"
	for source, want := range map[string]string{
		"function handler(e) { return e } // the end":        good,
		"async function handler(e) { return e }":             good,
		"'use strict'; const handler = e => e":               good,
		"let a, handler = e => e":                            good,
		"var handler = e => e":                               good,
		"handler = function (e) { return e }":                good,
		"(() => { globalThis.handler=e => e })()":            good,
		"globalThis['handler'] = e => e":                     good,
		"for (;;) {} function handler(e) { return e }":       good,
		"throw 1; function handler(e) { return e }":          good,
		"function main(e) { return e }":                      none,
		"// handler = function\n'handler = 1'":               none,
		"/* function handler(e) {} */":                       none,
		"function f() { const handler = 1; handler === 1 }":  none,
		"function f() { function handler() {} }":             none,
		"exports.handler = e => e; myhandler = handler => 1": none,
		"function handler(e) {\n  return e\n  let = = 1\n}":  "line 3 of the script",
	} {
		if got := fmt.Sprint(CheckScript(source)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
}
