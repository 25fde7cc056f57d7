package tenant

import "time"

// MaxDocumentSize is the most bytes that a document may have, as sent and in canonical form.
const MaxDocumentSize = 1 << 20

// Limits on a document's shape. What a YAML alias stands for counts each time that it is used.
const (
	maxDepth     = 16
	maxNodes     = 20_000 // keys and values
	maxKeyLength = 128
)

// Limits on fields.
const (
	maxNameLength       = 63
	maxHosts            = 10_000
	maxLabels           = 100
	maxLabelValueLength = 1024
	maxShardSize        = 1024
	maxAllowance        = 100_000_000 // of anything in `limits`
)

// Limits on origins.
const (
	maxGroups        = 100
	maxOrigins       = 256 // in a group
	maxTenantOrigins = 1024
	maxPriority      = 1000
	maxWeight        = 1000

	minTimeout       = Duration(time.Millisecond)
	maxTimeout       = Duration(24 * time.Hour)
	maxLatencyBand   = Duration(time.Minute)
	minProbeInterval = Duration(100 * time.Millisecond)
	maxProbeInterval = Duration(time.Hour)
	maxProbeTimeout  = Duration(time.Minute)
)

// Limits on routes. That on a pattern's length is urlpath.MaxPattern.
const (
	maxRoutes         = 2000
	maxRoutePaths     = 1000
	maxRouteProtocols = 2
	maxRoutePairs     = 20_000 // of a host and a path, over all routes
	maxTargetLength   = 1024   // of an origin_path, or a probe's path
)

// Limits on certificates and keys.
const (
	maxChainLength = 10
	maxRoots       = 256
	minRSABits     = 2048
	maxRSABits     = 8192
	maxKeySize     = 5 << 10 // as DER; enough for maxRSABits
)

// Limits on what is said about a bad document.
const (
	maxErrors       = 100
	maxQuotedLength = 80
	maxQuotedNames  = 5
)
