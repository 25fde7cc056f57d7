// Package waf runs a tenant's custom firewall rules, counts their rate limits, and reports their matches.
//
// Rules hold no reference to the buffer that they came from, and everything but a request's own Facts
// and Screening is safe for concurrent use. Compiling fails only on a buffer that no valid document
// gives. Nothing here answers a request: the caller acts on the ruling or, in detection mode, does not.
package waf

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/rules"
	"lintel/proxy/telemetry"
)

// Rules are a tenant's custom rules, in their order, and its block page.
type Rules struct {
	list []rule
	// BlockPage is nil if the tenant has only a status of its own, or nothing.
	BlockPage   *rules.Page
	BlockType   string
	BlockStatus int
}

type rule struct {
	name     string
	test     rules.Test
	action   fb.WafAction
	redirect *rules.Redirect
	rate     *rateLimit
}

// Compile takes a linked tenant's section.
func Compile(source *fb.Waf) (_ *Rules, err error) {
	all := &Rules{BlockStatus: http.StatusForbidden}
	if page := source.BlockPage(nil); page != nil {
		all.BlockStatus, all.BlockType = int(page.Status()), string(page.ContentType())
		if all.BlockPage, err = rules.CompilePage(page); err != nil {
			return nil, fmt.Errorf("the WAF's block page: %w", err)
		}
	}
	var each fb.WafRule
	for i := range source.RulesLength() {
		source.Rules(&each, i)
		r, err := compileRule(&each)
		if err != nil {
			return nil, fmt.Errorf("the WAF's rule %q: %w", r.name, err)
		}
		all.list = append(all.list, r)
	}
	return all, nil
}

func compileRule(source *fb.WafRule) (r rule, err error) {
	r = rule{name: string(source.Name()), action: source.Action()}
	to, rate := source.Redirect(nil), source.RateLimit(nil)
	switch {
	case r.action == fb.WafActionRedirect && to != nil:
		if r.redirect, err = rules.CompileRedirect(to); err != nil {
			return r, err
		}
	case r.action == fb.WafActionRateLimit && rate != nil:
		r.rate = compileRate(r.name, rate)
	case r.action > fb.WafActionLog:
		return r, errors.New("its action is unknown or incomplete")
	}
	r.test, err = rules.CompileTest(source.WhenLength(), source.When, r.redirect != nil && r.redirect.ReadsCaptures)
	return r, err
}

// Cost estimates the heap that a section's custom rules take once they are compiled. Source may be nil.
func Cost(source *fb.Waf) (cost int) {
	var each fb.WafRule
	for i := 0; source != nil && i < source.RulesLength(); i++ {
		source.Rules(&each, i)
		cost += rules.TestCost(each.WhenLength(), each.When)
	}
	return cost
}

// Answer is what goes with a ruling.
type Answer struct {
	// Status and Location are a redirect's. The location is valid until the Facts are Reset.
	Status   int
	Location []byte
	// RetryAfter is a rate limit's.
	RetryAfter time.Duration
}

// Run adds the rules that match to found, up to the first that decides. A rate limit matches only
// when it is exceeded, and with a nil meter never. It may fail the exchange.
func (all *Rules) Run(f *rules.Facts, m *Meter, found *telemetry.Screening) (a Answer) {
	for i := range all.list {
		r := &all.list[i]
		if !r.test.Holds(f) {
			continue
		}
		switch r.action {
		case fb.WafActionLog:
		case fb.WafActionAllow:
			found.Ruling = telemetry.Allowed
		case fb.WafActionBlock:
			found.Ruling = telemetry.Blocked
		case fb.WafActionRedirect:
			found.Ruling = telemetry.Redirected
			a.Status, a.Location = r.redirect.To(f, &r.test)
		case fb.WafActionRateLimit:
			if found.Ruling, a.RetryAfter = r.rate.count(f, m); found.Ruling == telemetry.Passed {
				continue
			}
		}
		if found.Add(telemetry.Match{Rule: r.name}); found.Ruling != telemetry.Passed {
			found.Rule = r.name
			break
		}
	}
	return a
}

// Counts reports whether any of the rules needs a Meter.
func (all *Rules) Counts() bool {
	return slices.ContainsFunc(all.list, func(r rule) bool { return r.rate != nil })
}
