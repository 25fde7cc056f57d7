package translate

import (
	"errors"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func routeCache(b *flatbuffers.Builder, c *tenant.RouteCache) flatbuffers.UOffsetT {
	if c == nil {
		return absent
	}
	args := vector(b, c.QueryArgs, (*flatbuffers.Builder).CreateString)

	fb.RouteCacheStart(b)
	fb.RouteCacheAddDefaultTtl(b, ttl(c.DefaultTTL))
	fb.RouteCacheAddTtl(b, ttl(c.TTL))
	fb.RouteCacheAddMaxTtl(b, ttl(c.MaxTTL))
	fb.RouteCacheAddQueryArgs(b, args)
	fb.RouteCacheAddQuery(b, queryMode(c.Query))
	if c.Enabled != nil {
		fb.RouteCacheAddEnabled(b, *c.Enabled)
	}
	return fb.RouteCacheEnd(b)
}

func ttl(d *tenant.Duration) int64 {
	if d == nil {
		return -1
	}
	return int64(*d)
}

func queryMode(word string) fb.QueryMode {
	switch word {
	case "all":
		return fb.QueryModeAll
	case "none":
		return fb.QueryModeNone
	case "include":
		return fb.QueryModeInclude
	case "exclude":
		return fb.QueryModeExclude
	}
	return fb.QueryModeUnsaid
}

// verifyRouteCache takes nil.
func verifyRouteCache(c *fb.RouteCache) error {
	if c == nil {
		return nil
	}
	c.Enabled()
	for i := range c.QueryArgsLength() {
		if i == tenant.MaxQueryArgs || len(c.QueryArgs(i)) == 0 {
			return errors.New("its cache lists an empty argument, or too many")
		}
	}
	if min(c.DefaultTtl(), c.Ttl(), c.MaxTtl()) < -1 || c.Query() > fb.QueryModeExclude {
		return errors.New("its cache has a negative lifetime or an unknown query mode")
	}
	return nil
}
