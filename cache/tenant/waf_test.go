package tenant

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func parseWAF(section string) (*Document, error) {
	return ParseAs("profiles/p", []byte("waf: "+section))
}

func TestSpellingsOfTheWAFAgree(t *testing.T) {
	var first []byte
	for _, section := range []string{
		`{mode: detection, managed: true, rules: [{name: a, action: rate_limit, rate_limit: {requests: 1, window: 1m}}]}`,
		`{mode: Detection, managed: {}, rules: [{name: a, action: RATE_LIMIT, rate_limit: {requests: 1, window: 60s}}]}`,
	} {
		doc, err := parseWAF(section)
		if err != nil {
			t.Fatal(err)
		}
		again, err := ParseAs("profiles/p", doc.Canonical())
		if first == nil {
			first = doc.Canonical()
		}
		if err != nil || !bytes.Equal(again.Canonical(), first) {
			t.Errorf("%s gives %s (%v), not %s", section, doc.Canonical(), err, first)
		}
	}
}

func TestFaultsOfTheWAF(t *testing.T) {
	rule := func(fields string) string { return `{rules: [{name: a, ` + fields + `}]}` }
	for _, c := range [][3]string{
		{`{mode: detect}`, "mode", "detection"},
		{`{managed: "on"}`, "managed", "true, false or an object"},
		{`{managed: {paranoia_level: 5}}`, "managed.paranoia_level", "from 1 to 4"},
		{`{managed: {disabled_rules: [42]}}`, "managed.disabled_rules[0]", "no managed rule"},
		{`{managed: {opaque_types: [png]}}`, "managed.opaque_types[0]", "not a media type"},
		{`{managed: {opaque_types: ["*/*"]}}`, "managed.opaque_types[0]", "not a media type"},
		{`{managed: true, paranoia_level: 2}`, "paranoia_level", `belongs in "managed"`},
		{`{block_page: {status: 200}}`, "block_page.status", "from 400 to 599"},
		{`{block_page: {body: "{request_idd}"}}`, "block_page.body", "request_id"},
		{`{rules: [{name: a, action: log}, {name: a, action: block}]}`, "rules[1].name", "also the name"},
		{`{rules: [{name: managed, action: log}]}`, "rules[0].name", "managed rules"},
		{rule(`action: blok`), "rules[0].action", "block"},
		{rule(`action: redirect`), "rules[0].redirect", "is required"},
		{rule(`action: redirect, redirect: {path: "/{1}"}`), "rules[0].redirect.path", "no capture"},
		{rule(`action: block, rate_limit: {requests: 1}`), "rules[0].rate_limit", "no effect"},
		{rule(`action: block, when: [{field: status, op: exists}]`), "rules[0].when[0].field", "known only after"},
		{rule(`action: rate_limit, rate_limit: {requests: 0}`), "rules[0].rate_limit.requests", "from 1"},
		{rule(`action: rate_limit, rate_limit: {requests: 1, by: header}`), "rules[0].rate_limit.name", "is required"},
		{rule(`action: rate_limit, rate_limit: {requests: 1, name: X-Key}`), "rules[0].rate_limit.name", "no effect"},
	} {
		_, err := parseWAF(c[0])
		faults, _ := errors.AsType[Errors](err)
		if len(faults) != 1 || faults[0].Path != "waf."+c[1] || !strings.Contains(faults[0].Message, c[2]) {
			t.Errorf("%s: got %v, want %q at %s", c[0], err, c[2], c[1])
		}
	}
}

func TestAWAFWithoutRulesIsRefused(t *testing.T) {
	const shop = `{hosts: [a.test], origins: ["http://o"], waf: `
	if _, err := ParseAs("shop", []byte(shop+`{mode: prevention}}`)); err == nil || !strings.Contains(err.Error(), "managed: true") {
		t.Errorf("a mode alone: got %v", err)
	}
	if _, err := ParseAs("shop", []byte(shop+`{managed: false}}`)); err != nil {
		t.Errorf("turned off on purpose: got %v", err)
	}
}
