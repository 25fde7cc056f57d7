package proxy

import (
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/http2"
	"lintel/proxy/share"
)

const (
	// turnMemory is what any request holds: its head, its reply's head and its stack.
	turnMemory = 32 << 10
	// A body that does not fit beside its head moves through two buffers, which grow if it is long.
	smallBody, streamMemory, bulkMemory = 16 << 10, 32 << 10, 128 << 10
	// byteCost is what it takes to carry a byte of a reply, and frameCost to read a frame of HTTP/2.
	byteCost, frameCost = time.Nanosecond, 2 * time.Microsecond
	shedRetryAfter      = 2 * time.Second
)

// Pressure says how hard pressed the worker is.
func (s *Server) Pressure() share.Level { return s.shares.Pressure() }

func newShares(config Config, bounds share.Bounds) *share.Scheduler {
	c := share.Config{Bounds: bounds, Closed: config.Recorder.CountClosed, Log: config.Log}
	if config.RunDir != "" {
		c.BoardFile = filepath.Join(config.RunDir, "company")
	}
	return share.New(c)
}

// shed is the failure of a request that gave way. It is the client's, as any flood is, so it says nothing
// of a revision.
func shed(cause share.Cause) *exchange.Failure {
	return &exchange.Failure{
		Blame: exchange.BlameClient, Status: http.StatusServiceUnavailable, Kind: "connection_limit_reached",
		Detail: "the tenant is over its fair share of " + share.Causes[cause], Cause: cause, RetryAfter: shedRetryAfter,
	}
}

// progress is how far a request has come, for one who would break it off.
type progress struct {
	mu    sync.Mutex
	stage stage
}

type stage uint8

const (
	asking     stage = iota
	responding       // with the origin's reply
	explaining       // the trip is over
	concluded
)

func (p *progress) reach(next stage) {
	p.mu.Lock()
	p.stage = next
	p.mu.Unlock()
}

// awaitTurn reports whether the request may go on. It comes before any work for the tenant, loading included.
func (s *Server) awaitTurn(p *passage, key uint64, slots int) bool {
	s.shares.Prepare(&p.turn)
	p.hasTurn = true
	if stream, ok := p.Client.(*http2.ServerStream); ok && p.Request.Body != nil {
		stream.Meter(&p.turn)
	}
	need := share.Need{Holder: p, Seat: p.from.seat, Cost: share.RequestCost, Slots: slots, Memory: turnMemory}
	if p.from.relayed && p.Request.Version != http2.Version {
		need.Slots *= 2 // its connection has no seat, and takes a descriptor too
	}
	if need.Memory += len(p.Request.Target); p.Request.Body != nil {
		need.Memory += bodyMemory(p.Request.Length)
	}
	for _, f := range p.Request.Header {
		need.Memory += len(f.Name) + len(f.Value)
	}
	verdict := p.turn.Begin(key, need, p.outcome.Began)
	if p.queued = verdict.Waited; verdict.Shed {
		p.Fail(shed(verdict.Cause))
	}
	return !verdict.Shed
}

func bodyMemory(length int64) int {
	switch {
	case length == exchange.UnknownLength:
		return streamMemory
	case length > smallBody:
		return bulkMemory
	}
	return 0
}

// Evict implements share.Holder. A passage that was evicted is never recycled.
func (p *passage) Evict(cause share.Cause) {
	p.progress.mu.Lock()
	defer p.progress.mu.Unlock()
	stage := p.progress.stage
	if client, ok := p.Client.(interface{ Abort() }); ok && (stage == responding || stage == explaining) {
		client.Abort()
	}
	if stage <= responding {
		p.trip.Abort(shed(cause))
	}
}

// finishTrip may be called again.
func (p *passage) finishTrip() {
	p.progress.reach(explaining)
	p.trip.Finish()
}

func (p *passage) endTurn() {
	if stream, ok := p.Client.(*http2.ServerStream); ok && p.Request.Body != nil {
		stream.Meter(nil)
	}
	p.turn.Charge(time.Duration(p.Sent) * byteCost)
	if p.evicted = p.turn.End(); p.evicted {
		p.progress.reach(concluded)
	}
}
