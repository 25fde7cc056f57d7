package waf

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/exchange"
	"lintel/proxy/limit"
	"lintel/proxy/rules"
	"lintel/proxy/telemetry"
)

type gate struct {
	t     *testing.T
	table *limit.Table
	rules *Rules
}

func newGate(t *testing.T, rate string) *gate {
	table, err := limit.Open(filepath.Join(t.TempDir(), "limits"), 1)
	if err != nil {
		t.Fatal(err)
	}
	g := &gate{t: t, table: table}
	g.change(rate)
	return g
}

func (g *gate) change(rate string) {
	doc, err := tenant.ParseAs("profiles/p", []byte(`waf: {rules: [{name: a, action: rate_limit, rate_limit: {window: 24h, `+rate+`}}]}`))
	if err == nil {
		g.rules, err = Compile(fb.GetRootAsTenant(translate.Tenant(doc, 1), 0).Waf(nil))
	}
	if err != nil {
		g.t.Fatal(err)
	}
}

// ask reports whether a request with this cookie line passes.
func (g *gate) ask(client int, cookies string) (passed, crowded bool) {
	var (
		x     exchange.Exchange
		facts rules.Facts
	)
	x.Request.Header.Add([]byte("Cookie"), []byte(cookies))
	facts.Begin(&x, rules.Client{})
	m, found := Meter{Table: g.table, Tenant: "shop"}, telemetry.Screening{Ruling: telemetry.Passed}
	copy(m.Client[:], fmt.Sprint(client))
	g.rules.Run(&facts, &m, &found)
	return found.Ruling == telemetry.Passed, m.Crowded
}

func (g *gate) want(what string, want, tries int, request func(i int) (client int, cookies string)) {
	g.t.Helper()
	got := 0
	for i := range tries {
		if passed, _ := g.ask(request(i)); passed {
			got++
		}
	}
	if got != want {
		g.t.Errorf("%s: %d of %d passed, want %d", what, got, tries, want)
	}
}

func TestARateLimitByAValue(t *testing.T) {
	const rate = "requests: 3, by: cookie, name: s, values_per_client: 2"
	g := newGate(t, rate)
	g.want("one value from many clients", 3, 9, func(i int) (int, string) { return 100 + i, "s=shared" })
	g.want("a decoy beside it", 0, 9, func(i int) (int, string) { return 200 + i, fmt.Sprintf("s=%d; s=shared", i) })
	g.want("no value", 3, 9, func(i int) (int, string) { return 1, []string{"", "s="}[i%2] })
	g.want("another client with none", 3, 9, func(int) (int, string) { return 2, "" })
	g.want("a new value each time", 2+3, 50_000, func(i int) (int, string) { return 3, fmt.Sprint("s=new", i) })
	g.want("ten values in turn", (2+1)*3, 100, func(i int) (int, string) { return 4, fmt.Sprint("s=turn", i%10) })
	g.want("an honest client afterwards", 2*3, 20, func(i int) (int, string) { return 5, fmt.Sprint("s=honest", i%2) })
	g.change(rate)
	g.want("the first value after a change", 0, 1, func(int) (int, string) { return 6, "s=shared" })
}

func TestClientsWithoutRoomShareOneRate(t *testing.T) {
	g, inCrowd := newGate(t, "requests: 1"), 0
	for client := range 30_000 {
		if passed, crowded := g.ask(client, ""); passed && crowded {
			inCrowd++
		}
	}
	if inCrowd != crowd {
		t.Errorf("%d passed without a counter of their own, want %d", inCrowd, crowd)
	}
}

func TestReportsAreBoundedText(t *testing.T) {
	var (
		out      bytes.Buffer
		reporter Reporter
	)
	log, now := slog.New(slog.NewTextHandler(&out, nil)), time.Unix(1, 0)
	found := &telemetry.Screening{Matches: []telemetry.Match{{Rule: "1", Where: "ARGS:a\n\x1b" + strings.Repeat("b", 9000)}}}
	lines := func(tenants int) int {
		out.Reset()
		for i := range 1000 {
			reporter.Report(log, now, fmt.Sprint(i%tenants), new(exchange.Exchange), []byte("/\n"), found)
		}
		now = now.Add(time.Second)
		return strings.Count(out.String(), "\n")
	}
	if one, many := lines(1), lines(500); one != tenantLines || many != workerLines {
		t.Errorf("one tenant wrote %d lines, and many %d", one, many)
	}
	if out.Len() > workerLines*500 || strings.Contains(out.String(), "\x1b") {
		t.Errorf("the lines are long or raw: %.600q", out.String())
	}
}
