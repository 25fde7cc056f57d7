package tenant

import (
	"cmp"
	"slices"
	"time"

	"lintel/cache/tenant/expr"
)

const (
	maxWAFRules     = 200
	maxRateLimits   = 16
	maxRateRequests = 1_000_000
	minRateWindow   = Duration(time.Second)
	maxRateWindow   = Duration(24 * time.Hour)
	// maxValuesPerClient keeps one client to a small part of its tenant's counters.
	maxValuesPerClient = 1000
)

// ManagedRules is the name under which they decide.
const ManagedRules = "managed"

// WAF says which requests are refused before they are routed.
type WAF struct {
	// Mode says whether it refuses requests, or only logs what it would have done. By default, prevention.
	Mode string `json:"mode,omitempty"`
	// Managed turns the OWASP Core Rule Set on, and tunes it. By default, it is off.
	Managed *Managed `json:"managed,omitempty"`
	// Rules are the tenant's own, which run in their order, before the managed ones.
	Rules []WAFRule `json:"rules,omitempty"`
	// BlockPage is what a blocked request gets.
	BlockPage *BlockPage `json:"block_page,omitempty"`
}

func (w *WAF) check(r *report, at *place) {
	w.Mode = respell(r, at, "mode", w.Mode, word([]string{"prevention", "detection"}))
	if w.Rules == nil {
		return
	}
	list := at.field("rules")
	if checkCount(r, list, len(w.Rules), maxWAFRules); len(w.Rules) > maxWAFRules {
		return
	}
	rateLimits, regexSize := 0, 0
	for i, rule := range w.Rules {
		if first := slices.IndexFunc(w.Rules[:i], func(other WAFRule) bool { return other.Name == rule.Name }); first >= 0 {
			r.fault(list.item(i).field("name"), "%s is also the name of rules[%d]; the log tells rules apart by their names", quote(rule.Name), first)
		}
		if rule.RateLimit != nil {
			rateLimits++
		}
		for _, c := range rule.When {
			regexSize += c.regexSize
		}
	}
	if rateLimits > maxRateLimits {
		r.fault(list, "has %d rate limits; the limit is %d", rateLimits, maxRateLimits)
	}
	if regexSize > maxRegexTotal {
		r.fault(list, "has regular expressions of %d instructions in all; the limit is %d; use equals, prefix or wildcard where they will do", regexSize, maxRegexTotal)
	}
}

// checkProtects is for a whole tenant, since a profile may supply the rules.
func (w *WAF) checkProtects(r *report, root *place) {
	if w != nil && w.Managed == nil && w.Rules == nil && len(r.errors) == 0 {
		r.fault(root.field("waf"), `has no rules, so it would protect nothing; add "managed: true", or rules of your own`)
	}
}

// mergeWAFs takes each of the fields whole from one or the other.
func mergeWAFs(own, under WAF) WAF {
	return WAF{
		Mode: cmp.Or(own.Mode, under.Mode), Managed: cmp.Or(own.Managed, under.Managed),
		Rules: listOr(own.Rules, under.Rules), BlockPage: cmp.Or(own.BlockPage, under.BlockPage),
	}
}

// WAFRule takes its action on a request for which all of its conditions hold.
type WAFRule struct {
	// Name tells the rule apart in the log.
	Name string `json:"name" tenant:"required"`
	// When is the conditions, all of which must hold. With none, the rule always acts.
	When []Condition `json:"when,omitempty"`
	// Action is what happens to the request.
	Action string `json:"action" tenant:"required"`
	// Redirect is where it is sent, with the action redirect.
	Redirect *Redirect `json:"redirect,omitempty"`
	// RateLimit is how many may pass, with the action rate_limit.
	RateLimit *RateLimit `json:"rate_limit,omitempty"`
}

func (rule *WAFRule) check(r *report, at *place) {
	if err := checkPartName(rule.Name); err != nil {
		r.reject(at.field("name"), "%v", err)
	} else if rule.Name == ManagedRules {
		r.fault(at.field("name"), "stands for the managed rules in the log; choose another")
	}
	rule.Action = respellAt(r, at.field("action"), rule.Action, word([]string{"allow", "block", "log", "redirect", "rate_limit"}))
	when := at.field("when")
	if rule.When != nil {
		checkCount(r, when, len(rule.When), maxConditions)
	}
	known := scope{unsure: r.incomplete[when.path]}
	for i, c := range rule.When {
		if c.ofResponse() {
			r.fault(when.item(i).field("field"), "is %s, which is known only after the WAF has let the request pass", c.Field)
		}
		known.groups, known.names = known.groups+c.groups, append(known.names, c.names...)
	}
	(&Action{Redirect: rule.Redirect}).checkTemplates(r, at, known)
	rule.checkDetails(r, at, "redirect", rule.Redirect != nil)
	rule.checkDetails(r, at, "rate_limit", rule.RateLimit != nil)
}

// checkDetails checks the field that goes with the action of its name.
func (rule *WAFRule) checkDetails(r *report, at *place, action string, given bool) {
	switch {
	case r.unread[at.field("action").path]:
	case rule.Action == action && !given:
		r.fault(at.field(action), "is required with action: %s", action)
	case rule.Action != action && given:
		r.fault(at.field(action), "has no effect unless the action is %s", action)
	}
}

// RateLimit lets so many requests pass in a window, for each client or for each value of a header or a cookie.
type RateLimit struct {
	// Requests is how many may pass in a window.
	Requests *int `json:"requests" tenant:"required"`
	// Window is the time in which they are counted. By default, 1m.
	Window *Duration `json:"window,omitempty"`
	// By is what they are counted for. By default, client.
	By string `json:"by,omitempty"`
	// Name is the header's or the cookie's.
	Name string `json:"name,omitempty"`
	// ValuesPerClient is how many different values of it one client may use in a window. By default, 16.
	ValuesPerClient *int `json:"values_per_client,omitempty"`
}

func (l *RateLimit) check(r *report, at *place) {
	checkRange(r, at, "requests", l.Requests, 1, maxRateRequests)
	checkRange(r, at, "window", l.Window, minRateWindow, maxRateWindow)
	checkRange(r, at, "values_per_client", l.ValuesPerClient, 1, maxValuesPerClient)
	l.By = respell(r, at, "by", l.By, word([]string{"client", "header", "cookie"}))
	field, named := expr.Fields.Find(l.By)
	switch {
	case r.unread[at.field("by").path]:
	case named:
		if err := checkFieldName(field, l.Name); err != nil {
			r.fault(at.field("name"), "%v", err)
		}
	case l.Name != "":
		r.fault(at.field("name"), "has no effect unless by is header or cookie")
	case l.ValuesPerClient != nil:
		r.fault(at.field("values_per_client"), "has no effect unless by is header or cookie")
	}
}

// BlockPage is what a blocked request gets. Its body is a template.
type BlockPage struct {
	// Status is the answer's. By default, 403.
	Status *int `json:"status,omitempty"`
	// ContentType is the body's, and decides how its variables are escaped. By default, plain text.
	ContentType string `json:"content_type,omitempty"`
	// Body is a text, with variables such as {request_id}. Double any other brace.
	Body Text `json:"body,omitempty"`
}

func (p *BlockPage) check(r *report, at *place) {
	checkRange(r, at, "status", p.Status, 400, 599)
	(&Answer{ContentType: p.ContentType}).check(r, at)
	if err := (scope{}).checkTemplate(string(p.Body), maxAnswerLength, func(string) error { return nil }); err != nil {
		r.fault(at.field("body"), "%v", err)
	} else {
		r.useVariables(at.field("body"), string(p.Body))
	}
	if p.ContentType != "" && p.Body == "" && !r.incomplete[at.path] {
		r.fault(at.field("body"), "is required with a content_type")
	}
}
