package self

import (
	"context"
	"runtime"
)

const headroom = 16 << 20

// KeepHeadroom makes the collector wait for that much more garbage, until ctx ends. A process with a
// small heap would otherwise collect a hundred times a second during an import. The bytes are never
// touched, so they take no memory, and unlike a higher GOGC they do not multiply a large heap.
func KeepHeadroom(ctx context.Context) {
	ballast := make([]byte, headroom)
	<-ctx.Done()
	runtime.KeepAlive(ballast)
}
