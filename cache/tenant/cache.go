package tenant

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxTTL          = Duration(365 * 24 * time.Hour)
	maxQueryArgName = 128
)

// MaxQueryArgs bounds RouteCache.QueryArgs.
const MaxQueryArgs = 64

// RouteCache says how a route's answers are cached, or what a rule changes of that. A nil field was left out.
type RouteCache struct {
	// Enabled says whether answers are cached. By default, true.
	Enabled *bool `json:"enabled,omitempty" tenant:"short"`
	// DefaultTTL is the lifetime of an answer that states none. By default, 0s.
	DefaultTTL *Duration `json:"default_ttl,omitempty"`
	// TTL is the lifetime of every answer, whatever the origin says.
	TTL *Duration `json:"ttl,omitempty"`
	// MaxTTL is the longest lifetime.
	MaxTTL *Duration `json:"max_ttl,omitempty"`
	// Query says how much of the query is in the key. By default, all.
	Query string `json:"query,omitempty"`
	// QueryArgs are the names of the arguments to include or exclude.
	QueryArgs []string `json:"query_args,omitempty"`
}

func (c *RouteCache) check(r *report, at *place) {
	checkRange(r, at, "default_ttl", c.DefaultTTL, 0, maxTTL)
	checkRange(r, at, "ttl", c.TTL, 0, maxTTL)
	checkRange(r, at, "max_ttl", c.MaxTTL, 0, maxTTL)
	written := c.Query
	c.Query = respell(r, at, "query", c.Query, oneOf("all", "none", "include", "exclude"))
	args := at.field("query_args")
	respellList(r, args, c.QueryArgs, MaxQueryArgs, queryArgName)
	c.QueryArgs = withoutRepeats(c.QueryArgs)
	switch listed := c.Query == "include" || c.Query == "exclude"; {
	case listed && c.QueryArgs == nil:
		r.fault(args, "is required with query: %s; list the arguments' names", c.Query)
	case !listed && c.QueryArgs != nil && (c.Query != "" || written == ""):
		r.fault(args, "has no effect unless query is include or exclude")
	}
}

// Caches reports whether a route or a rule of the document itself has a cache section.
func (d *Document) Caches() bool {
	for _, rules := range d.RuleSets {
		for _, rule := range rules {
			if slices.ContainsFunc(rule.Then, func(a Action) bool { return a.Cache != nil }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(d.Routes, func(rt Route) bool { return rt.Cache != nil })
}

func queryArgName(written string) (string, error) {
	if written == "" || len(written) > maxQueryArgName || strings.ContainsFunc(written, func(c rune) bool { return c < ' ' || c == '&' || c == '=' }) {
		return "", fmt.Errorf(`%s is not the name of a query's argument, which has 1 to %d bytes and no "&" or "="`, quote(written), maxQueryArgName)
	}
	return written, nil
}
