package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/node/runner/engine"
	"lintel/proxy/action/script"
)

func run(source string) (script.Result, error) {
	var e engine.Engine
	defer e.Close()
	code, err := e.Compile(source)
	if err != nil {
		return script.Result{}, err
	}
	return e.Call(code, []byte(`{"n":1}`), time.Minute, 8<<20)
}

func TestWhatAHandlerReturns(t *testing.T) {
	for source, want := range map[string]string{
		`function handler(e) { e.n++; return e }`:                         `{"n":2}`,
		`const handler = e => ({text: "é\u0000" + e.n})`:                  `{"text":"é\u00001"}`,
		`async function handler(e) { e.n = await (e.n + 2); return e }`:   `{"n":3}`,
		`function handler() {}`:                                           `null`,
		`JSON.stringify = () => 7; function handler(e) { return e }`:      `{"n":1}`,
		`const handler = () => [typeof std, typeof os, typeof require]`:   `["undefined","undefined","undefined"]`,
		`const handler = () => import("os").then(() => 1, () => "none")`:  `"none"`,
		`const f = n => n && 1 + f(n - 1); const handler = () => f(300);`: `300`,
	} {
		if got, err := run(source); err != nil || string(got.Event) != want {
			t.Errorf("%s: got %s, %v; want %s", source, got.Event, err, want)
		}
	}
}

func TestAnExceptionHasItsLine(t *testing.T) {
	for source, want := range map[string]string{
		"function handler(e) {\n\n  e.a.b = 1\n}":                        "line 3: TypeError",
		"async function handler() {\n await 1\n throw new Error('no') }": "line 3: Error: no",
		"\nmissing()":                         "line 2: ReferenceError",
		"function handler() { throw 'text' }": "text",
		"let other":                           "TypeError: the script defines no function handler",
		"const handler = () => new Promise(() => {})":                         "Error: the handler's promise was never settled",
		"function handler(e) { e.e = e; return e }":                           "TypeError: circular",
		"function handler() {\n return 1 + handler() }":                       "line 2: InternalError: stack overflow",
		"function handler() { throw new Error('x'.repeat(1e5)) }":             "line 1: Error: xxx",
		"function handler() { return JSON.parse('['.repeat(100000)) }":        "line 1: SyntaxError: stack overflow",
		"function handler() { throw {toString() { throw new Error('no') }} }": "an exception that has no text",
	} {
		_, err := run(source)
		if thrown, ok := errors.AsType[*script.Exception](err); !ok || !strings.HasPrefix(err.Error(), want) || len(thrown.Message) > script.MaxText {
			t.Errorf("%q: got %.80v, want %s", source, err, want)
		}
	}
}

func TestCheckCompilesAndRunsNothing(t *testing.T) {
	if err := engine.Check("for (;;) {}"); err != nil {
		t.Error(err)
	}
	for source, line := range map[string]int{
		"let a\nlet b = ;":                          2,
		"import fs from 'fs'":                       1,
		strings.Repeat("(", 100_000):                1,
		strings.Repeat(" ", script.MaxSource) + ";": 0,
	} {
		if fault, ok := errors.AsType[*engine.SyntaxError](engine.Check(source)); !ok || fault.Line != line {
			t.Errorf("%.20q: got %v, want a fault in line %d", source, fault, line)
		}
	}
}

func TestLimits(t *testing.T) {
	for source, want := range map[string]error{
		`function handler() { for (const a = [];;) a.push(new ArrayBuffer(1e5)) }`: script.ErrMemory,
		`function handler() { return new ArrayBuffer(1 << 30) }`:                   script.ErrMemory,
		`function handler() { return "x".repeat(1 << 20) }`:                        script.ErrTooLarge,
	} {
		if _, err := run(source); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", source, err, want)
		}
	}
	for _, source := range []string{
		`for (;;) {}`,
		`function handler() { for (;;) try { for (;;) {} } catch {} }`,
		`async function handler() { for (;;) await 1 }`,
		`function handler() { return {toJSON() { for (;;) {} }} }`,
		`function handler() { throw {toString() { for (;;) {} }} }`,
		`function handler() { /(a+)+$/.test("a".repeat(50) + "b") }`,
	} {
		if got, err := new(engine.Engine).Run(&script.Script{Source: source}, []byte("{}")); !errors.Is(err, script.ErrTimeout) || got.CPU == 0 {
			t.Errorf("%s: got %v after %v", source, err, got.CPU)
		}
	}
}

func TestLogsAreBounded(t *testing.T) {
	got, _ := run(`function handler(e) {
		console.log("a", 1, e, undefined, new Error("b"))
		for (let i = 0; i < 100; i++) console.warn("€".repeat(1000))
		throw 1
	}`)
	want := append([]string{`a 1 {"n":1} undefined Error: b`}, slices.Repeat([]string{strings.Repeat("€", script.MaxText/3)}, script.MaxLogs-1)...)
	if !slices.Equal(got.Logs, want) {
		t.Errorf("got %d lines: %.40q", len(got.Logs), got.Logs)
	}
}

func TestEveryCallStartsClean(t *testing.T) {
	var e engine.Engine
	defer e.Close()
	code, err := e.Compile(`var calls = (globalThis.calls ?? 0) + 1
		function handler() { const seen = [calls, {}.mark]; Object.prototype.mark = 1; return seen }`)
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		if got, err := e.Call(code, []byte("{}"), time.Second, script.DefaultMemory); err != nil || string(got.Event) != "[1,null]" {
			t.Fatalf("got %s, %v", got.Event, err)
		}
	}
}

// BenchmarkCall reports apart what a caller waits for, and not the next machine's preparation.
func BenchmarkCall(b *testing.B) {
	var e engine.Engine
	defer e.Close()
	code, err := e.Compile(`function handler(e) { e.headers.arm = "a"; return e }`)
	if err != nil {
		b.Fatal(err)
	}
	event := []byte(`{"headers": {"cookie": "` + strings.Repeat("x", 1000) + `"}}`)
	var waited time.Duration
	for b.Loop() {
		result, err := e.Call(code, event, time.Second, script.DefaultMemory)
		if err != nil {
			b.Fatal(err)
		}
		waited += result.CPU
	}
	b.ReportMetric(float64(waited.Nanoseconds())/float64(b.N), "script-ns/op")
}
