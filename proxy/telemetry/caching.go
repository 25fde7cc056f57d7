package telemetry

// CacheResult is how a request fared in the response cache.
type CacheResult uint8

// The results.
const (
	Uncached CacheResult = iota // it never came to the cache
	CacheHit
	CacheCollapsed
	CacheStale
	CacheRevalidated
	CacheMiss
	CacheBypass
	// CacheResults is how many there are.
	CacheResults
)

// String is the result's word in the access log and the metrics.
func (r CacheResult) String() string {
	return [CacheResults]string{"", "hit", "collapsed", "stale", "revalidated", "miss", "bypass"}[r]
}
