package share

import (
	"runtime"
	"syscall"
	"time"
)

const (
	maxArrivals    = 4096
	maxConnections = 1 << 17
	maxRequests    = 1 << 14
	maxMemory      = 1 << 30
	maxIdleOrigins = 4096
	// usualDescriptors stands in for a limit that cannot be read.
	usualDescriptors = 1024
	// assuredPart is the part of a worker's cores, as a divisor, below which no tenant is slowed.
	assuredPart = 10
)

// Cause is a resource, and so a reason to shed.
type Cause uint8

// All but Time are room, which is held and given back.
const (
	Arrivals    Cause = iota // connections in a handshake, or before the end of their first head
	Connections              // all later ones
	Requests                 // in flight, each with its connection to an origin
	Memory                   // in bytes
	Time
)

// Causes names each Cause.
var Causes = [...]string{"handshakes", "connections", "requests", "memory", "time"}

// Error lets a Cause be found in a failure.
func (c Cause) Error() string { return "the worker is short of " + Causes[c] }

// Bounds are what a worker has to share.
type Bounds struct {
	Room [Time]int
	// IdleOrigins is the connections that may be kept for later requests.
	IdleOrigins int
	// Assured is the time in each second that a tenant may always have, and Ample is all that there is.
	Assured, Ample time.Duration
}

// BoundsHere returns the bounds of this process, as one of so many workers.
func BoundsHere(workers int) Bounds {
	limit := syscall.Rlimit{Cur: usualDescriptors}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return boundsFor(int(min(limit.Cur, 1<<30)), runtime.GOMAXPROCS(0), workers)
}

// boundsFor leaves some descriptors over, for files, probes and sockets that are being closed.
func boundsFor(descriptors, cores, workers int) Bounds {
	ample := time.Duration(cores) * time.Second
	return Bounds{
		Room: [Time]int{
			Arrivals:    min(maxArrivals, descriptors/10),
			Connections: min(maxConnections, descriptors*11/20),
			Requests:    min(maxRequests, descriptors/5),
			Memory:      maxMemory,
		},
		IdleOrigins: min(maxIdleOrigins, descriptors/10),
		Assured:     ample / time.Duration(max(workers, 1)*assuredPart),
		Ample:       ample,
	}
}
