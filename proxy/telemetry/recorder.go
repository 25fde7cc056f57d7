// Package telemetry is what a worker keeps of its requests: counts for the metrics, lines for the
// access log, and the reasons why recent ones failed.
//
// A Recorder is safe for concurrent use. Record never waits for I/O, and allocates only for a request
// that failed. All that it keeps is bounded: lines that the log's destination cannot take are dropped
// and counted, and old failures give way to new ones.
package telemetry

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"lintel/proxy/exchange"
)

// Outcome is what the phases know of a request beyond its Exchange.
type Outcome struct {
	Began                 time.Time
	Host, Target          []byte // as the client sent them
	Tenant, Route, Origin string
	Revision              uint64
	Relayed               bool // this worker only passed it on
	Cache                 CacheResult
	// WAF is nil unless a rule of the WAF matched, or it could not run. It is kept, and must not change.
	WAF *Screening
	// Excused, which has a Cause, is a failure that the request went on in spite of.
	Excused *exchange.Failure
}

// Config is what a Recorder works with.
type Config struct {
	Worker int
	// AccessLog gets whole lines, from one goroutine, and may block. Nil means no access log.
	AccessLog io.Writer
	Log       *slog.Logger
}

// Recorder records one worker's requests.
type Recorder struct {
	worker   int
	counters counters
	failures failures
	screened ring        // requests that the WAF matched, so that an attack pushes out no other failure
	lines    *lineBuffer // nil without an access log
}

// New returns a Recorder, which Close ends.
func New(config Config) *Recorder {
	r := &Recorder{worker: config.Worker}
	if config.AccessLog != nil {
		r.lines = newLineBuffer(config.AccessLog, &r.counters.droppedLines, config.Log)
	}
	return r
}

// Record notes a request that has ended. It keeps nothing of x or o, but o.WAF. A nil Recorder does nothing.
func (r *Recorder) Record(x *exchange.Exchange, o *Outcome) {
	if r == nil {
		return
	}
	e := ending{x: x, o: o, blame: blameOf(x)}
	if o.Relayed && e.blame != exchange.BlameProxy {
		return // the worker that served it knows more, and records it
	}
	if x.Answered {
		e.status = x.Response.Status
	}
	e.took = time.Since(o.Began)
	r.counters.count(&e)
	switch {
	case e.blame != "" && (o.WAF == nil || e.blame != exchange.BlameClient):
		r.failures.keep(&e, r.worker)
	case e.blame == "" && o.Excused != nil:
		r.failures.keepExcused(&e, r.worker)
	case o.WAF != nil:
		r.keepScreened(&e)
	}
	if r.lines != nil {
		r.lines.add(&e)
	}
}

// Close writes the lines that are still buffered, unless ctx ends first.
func (r *Recorder) Close(ctx context.Context) error {
	if r.lines == nil {
		return nil
	}
	return r.lines.close(ctx)
}

// ending is a request that is being recorded.
type ending struct {
	x      *exchange.Exchange
	o      *Outcome
	status int // 0 if no reply was begun
	took   time.Duration
	blame  exchange.Blame // empty if all went well
}

func blameOf(x *exchange.Exchange) exchange.Blame {
	switch {
	case x.Failure != nil:
		return x.Failure.Blame
	case x.Response.Status >= http.StatusInternalServerError:
		return exchange.BlameOrigin
	}
	return ""
}

// kind names a failure in a word, also where no Proxy-Status did.
func (e *ending) kind() string {
	switch f := e.x.Failure; {
	case f == nil:
		return "origin_status"
	case f.Kind != "":
		return f.Kind
	case f.Blame == exchange.BlameClient:
		return "client_gone"
	}
	return "proxy_internal_error"
}

func (e *ending) detail() string {
	if f := e.x.Failure; f != nil {
		return f.Detail
	}
	return "the origin answered with this status"
}
