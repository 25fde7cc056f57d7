// Package compress encodes replies with gzip, Brotli or zstd: it decides which, keeps their heads true,
// and bounds the memory that it takes.
//
// A Compressor is one worker's, and safe for concurrent use. A Stream belongs to its exchange's goroutine.
//
// Compression is optional: whatever cannot be had for it, the reply goes as it is. A body that breaks
// off is never given its coding's proper end.
package compress

import (
	"net/http"
	"sync"
	"time"

	"lintel/proxy/exchange"
)

// streamsMemory bounds what all the replies that a worker is compressing hold together.
const streamsMemory = 128 << 20

// Compressor is ready as its zero value, and takes no memory until it is used.
type Compressor struct {
	encoders [codings]sync.Pool
	memo     memo

	mu    sync.Mutex
	held  map[string]int // by tenant
	total int
}

// Job is a reply that may be compressed.
type Job struct {
	Wish   Wish
	Tenant string
	// StoredID, unless it is 0, stands for the body's bytes.
	StoredID uint64
	Meter    Meter
}

// Meter is told of the time that encoding takes.
type Meter interface{ Charge(time.Duration) }

// Prepare does all for x's reply that costs no encoding, and reports whether Encode could do more.
func (c *Compressor) Prepare(x *exchange.Exchange, job Job, into *Stream, now time.Time) (encodable bool) {
	r := &x.Response
	if !suits(r) {
		return false
	}
	vary(x)
	switch {
	case job.Wish.Coding == Identity || r.Status == http.StatusPartialContent:
		return false
	case r.Status == http.StatusNotModified:
		if !job.Wish.holdsPlain(r.Header) {
			weaken(x)
		}
		return false
	case job.StoredID != 0:
		if encoded, ok := c.memo.get(keyOf(job, r.Length), now); ok {
			label(x, job.Wish.Coding)
			into.recalled.Rest = encoded
			r.Length, r.Body = int64(len(encoded)), &into.recalled
			return false
		}
	}
	return r.Body != nil || isHead(x)
}

func isHead(x *exchange.Exchange) bool { return string(x.Request.Method) == http.MethodHead }

// Encode makes into the reply's body, and returns the memory that it holds until its Close. If the
// tenant has no room for that, the reply stays as it is.
func (c *Compressor) Encode(x *exchange.Exchange, job Job, into *Stream) (memory int) {
	r, coding := &x.Response, job.Wish.Coding
	if isHead(x) {
		label(x, coding)
		return 0
	}
	var copyRoom int
	if job.StoredID != 0 && r.Length > 0 {
		copyRoom = int(min(r.Length+r.Length/8, maxRemembered)) // some bodies grow
	}
	if memory = encoderMemory[coding] + copyRoom; !c.reserve(job.Tenant, memory) {
		return 0
	}
	*into = Stream{owner: c, meter: job.Meter, key: keyOf(job, r.Length), memory: memory, copyRoom: copyRoom, source: r.Body, encoder: c.encoder(coding)}
	label(x, coding)
	r.Body = into
	return memory
}

// reserve lets a tenant hold no more than it leaves free, so that there is room for the next.
func (c *Compressor) reserve(tenant string, memory int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[tenant]+memory > streamsMemory-c.total-memory {
		return false
	}
	if c.held == nil {
		c.held = map[string]int{}
	}
	c.held[tenant] += memory
	c.total += memory
	return true
}

func (c *Compressor) release(tenant string, memory int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total -= memory
	if c.held[tenant] -= memory; c.held[tenant] == 0 {
		delete(c.held, tenant)
	}
}

// Tidy forgets the compressed bodies that nobody has asked for lately.
func (c *Compressor) Tidy(now time.Time) { c.memo.tidy(now) }
