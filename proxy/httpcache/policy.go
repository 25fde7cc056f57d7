package httpcache

import (
	"cmp"
	"time"

	"lintel/cache/fb"
)

// Policy is how a request is cached. The zero value says nothing, and caches nothing.
type Policy struct {
	present                 bool // there is a cache section, which enables caching unless it says otherwise
	enabled                 setting[bool]
	defaultTTL, ttl, maxTTL setting[time.Duration]
	query                   fb.QueryMode
	queryArgs               []string
}

// setting is a field that may have been left out.
type setting[T comparable] struct {
	value T
	said  bool
}

// Compile keeps nothing of source, which may be nil.
func Compile(source *fb.RouteCache) Policy {
	if source == nil {
		return Policy{}
	}
	p := Policy{
		present: true, query: source.Query(),
		defaultTTL: ttlOf(source.DefaultTtl()), ttl: ttlOf(source.Ttl()), maxTTL: ttlOf(source.MaxTtl()),
	}
	if enabled := source.Enabled(); enabled != nil {
		p.enabled = setting[bool]{*enabled, true}
	}
	for i := range source.QueryArgsLength() {
		p.queryArgs = append(p.queryArgs, string(source.QueryArgs(i)))
	}
	return p
}

func ttlOf(nanoseconds int64) setting[time.Duration] {
	if nanoseconds < 0 {
		return setting[time.Duration]{}
	}
	return setting[time.Duration]{time.Duration(nanoseconds), true}
}

// With lays what override says over p.
func (p Policy) With(override Policy) Policy {
	p.present = p.present || override.present
	p.enabled = cmp.Or(override.enabled, p.enabled)
	p.defaultTTL = cmp.Or(override.defaultTTL, p.defaultTTL)
	p.ttl = cmp.Or(override.ttl, p.ttl)
	p.maxTTL = cmp.Or(override.maxTTL, p.maxTTL)
	if override.query != fb.QueryModeUnsaid {
		p.query, p.queryArgs = override.query, override.queryArgs
	}
	return p
}

// Enabled reports whether anything is cached under p.
func (p Policy) Enabled() bool { return p.present && (p.enabled.value || !p.enabled.said) }
