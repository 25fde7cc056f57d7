package fb

import "math"

// NoGroup is the origin group of a route that only ever redirects, or whose group linking did not find.
const NoGroup = math.MaxUint32

// NoLatencyBand is the latency band of a group that does not consider latency.
const NoLatencyBand = -1
