package tenant

import (
	"fmt"
	"mime"
	"slices"
	"strings"
)

const (
	maxParanoiaLevel    = 4
	maxAnomalyThreshold = 10_000
	maxListedRules      = 256
	maxExclusions       = 64
	maxOpaqueTypes      = 32

	minBodyLimit, maxBodyLimit Size = 1 << 10, 1 << 20
)

// Managed turns the Core Rule Set on or off, and tunes it. A nil field was left out.
type Managed struct {
	// Enabled says whether the managed rules run. By default, true.
	//
	// Enabled is never nil in a parsed document.
	Enabled *bool `json:"enabled,omitempty" tenant:"short"`
	// ParanoiaLevel adds rules, and false alarms, as it rises. By default, 1.
	ParanoiaLevel *int `json:"paranoia_level,omitempty"`
	// AnomalyThreshold is the score at which a request is blocked. By default, 5.
	AnomalyThreshold *int `json:"anomaly_threshold,omitempty"`
	// DisabledRules are the ids of rules that do not run.
	DisabledRules []int `json:"disabled_rules,omitempty"`
	// Exclusions hide headers, cookies and arguments from the rules.
	Exclusions []Exclusion `json:"exclusions,omitempty"`
	// BodyLimit is how much of a body is inspected. By default, 128KiB.
	BodyLimit *Size `json:"body_limit,omitempty"`
	// OversizeBody says what becomes of a request with a longer one. By default, inspect_start.
	OversizeBody string `json:"oversize_body,omitempty"`
	// OpaqueTypes are content types whose bodies pass uninspected, such as application/pdf or image/*.
	OpaqueTypes []string `json:"opaque_types,omitempty"`
}

func (m *Managed) check(r *report, at *place) {
	if m.Enabled == nil {
		m.Enabled = new(true)
	}
	checkRange(r, at, "paranoia_level", m.ParanoiaLevel, 1, maxParanoiaLevel)
	checkRange(r, at, "anomaly_threshold", m.AnomalyThreshold, 1, maxAnomalyThreshold)
	checkManagedRules(r, at.field("disabled_rules"), m.DisabledRules)
	if len(m.Exclusions) > 0 {
		checkCount(r, at.field("exclusions"), len(m.Exclusions), maxExclusions)
	}
	checkRange(r, at, "body_limit", m.BodyLimit, minBodyLimit, maxBodyLimit)
	m.OversizeBody = respell(r, at, "oversize_body", m.OversizeBody, word([]string{"inspect_start", "block"}))
	if len(m.OpaqueTypes) > 0 {
		respellList(r, at.field("opaque_types"), m.OpaqueTypes, maxOpaqueTypes, spellMediaRange)
	}
}

func spellMediaRange(written string) (string, error) {
	media, params, err := mime.ParseMediaType(written)
	if err != nil || len(params) > 0 || len(media) > maxKeyLength || !strings.Contains(media, "/") || strings.Contains(strings.TrimSuffix(media, "/*"), "*") {
		return "", fmt.Errorf(`%s is not a media type without parameters, such as "application/pdf" or "image/*"`, quote(written))
	}
	return media, nil
}

func checkManagedRules(r *report, at *place, ids []int) {
	if len(ids) > 0 {
		checkCount(r, at, len(ids), maxListedRules)
	}
	for i, id := range ids {
		if _, known := slices.BinarySearch(managedRules[:], id); !known {
			r.fault(at.item(i), "is %d; no managed rule that inspects requests has this id", id)
		}
	}
}

// Exclusion hides a header, a cookie or an argument from some of the managed rules, or from all.
type Exclusion struct {
	// Field is the kind of thing that is hidden.
	Field string `json:"field" tenant:"required"`
	// Name is that of the header, cookie or argument, in any case.
	Name string `json:"name" tenant:"required"`
	// Rules are the ids of those that it is hidden from. By default, all.
	Rules []int `json:"rules,omitempty"`
}

func (e *Exclusion) check(r *report, at *place) {
	e.Field = respellAt(r, at.field("field"), e.Field, word([]string{"header", "cookie", "arg"}))
	if e.Name == "" || len(e.Name) > maxKeyLength || strings.ContainsFunc(e.Name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune("\"'`\\|,;/%", c) }) {
		r.fault(at.field("name"), "%s must have 1 to %d ASCII characters, and no space, quote, slash or any of |,;%%", quote(e.Name), maxKeyLength)
	}
	if e.Rules != nil && len(e.Rules) == 0 {
		r.fault(at.field("rules"), "is empty; leave it out to mean every rule")
	}
	checkManagedRules(r, at.field("rules"), e.Rules)
}
