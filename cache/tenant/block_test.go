package tenant

import (
	"strings"
	"testing"
	"time"
)

func TestBlocksAreReadOrRefused(t *testing.T) {
	options := Options{Name: "blocks/b", Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for text, want := range map[string]string{
		`{cidrs: [192.0.2.9/24, 192.0.2.0/24, "::ffff:10.0.0.1"]}`: `{"cidrs":["192.0.2.0/24","10.0.0.1/32"]}`,
		`{lists: [spam], cidrs: [], tenant: shop, expires: 90m}`:   `{"lists":["spam"],"tenant":"shop","expires":"2030-01-01T01:30:00Z"}`,
		"cidrs: [10.0.0.1]\nexpires: 2030-01-02T02:00:00+02:00":    `{"cidrs":["10.0.0.1/32"],"expires":"2030-01-02T00:00:00Z"}`,

		`{reason: none}`:                     "at least one network",
		`{cidrs: [10.0.0.0/33]}`:             "is not an address",
		`{cidrs: [10.0.0.1], tenant: ""}`:    "is not a tenant name",
		`{cidrs: [10.0.0.1], expires: -1h}`:  "not in the future",
		`{cidrs: [10.0.0.1], expires: soon}`: "neither a time",
		`{cidrs: [10.0.0.1], tenants: [a]}`:  "tenants",
	} {
		doc, err := ParseWith(options, []byte(text))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %s", text, err, want)
			}
			continue
		}
		again, err := ParseAs(options.Name, doc.Canonical())
		if err != nil || string(doc.Canonical()) != want || string(again.Canonical()) != want {
			t.Errorf("%s: %s, %v, want %s", text, doc.Canonical(), err, want)
		}
	}
}
