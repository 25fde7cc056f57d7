// Package exchange is one request and its reply, as every phase sees them, whatever protocols the
// client and the origin speak.
//
// Nothing in an Exchange is a copy. Its byte slices point into the buffers of a connection or into
// its own scratch space, and are reused once it ends, so a phase copies what it wants to keep.
// Headers hold end-to-end fields only: the host, the framing and the hop-by-hop fields are taken out
// by the protocol that reads a message, and put back by the one that writes it.
//
// An Exchange belongs to one goroutine. Only the request's Body may be read by another, so that an
// upload and its reply can flow at once.
//
// A phase that cannot go on calls Fail. The first failure stands, and says who is to blame.
package exchange

import (
	"net/netip"
	"time"
)

const (
	// UnknownLength is the Length of a message that states none.
	UnknownLength = -1

	scratchSize = 512
	// An exchange that grew past these does not carry its storage into the next request.
	maxKeptScratch = 8 << 10
	maxKeptFields  = 128
)

// Exchange is one request and its reply. Reset makes it ready for use.
type Exchange struct {
	Request  Request
	Response Response
	Client   Client

	ID   []byte     // the value of X-Request-Id
	Peer netip.Addr // the client's address
	TLS  bool       // whether the client came over TLS

	Answered bool     // the head of a final reply has been sent, or was being sent
	Failure  *Failure // nil while all is well
	Sent     int64    // bytes of the reply's body that Respond has sent

	scratch []byte
}

// Request is what the client asks for.
type Request struct {
	Method    []byte
	Target    []byte // the path and query as they were sent, or "*"
	Authority []byte // the host and port as they were sent
	Version   string // of HTTP, as Via names it: "1.0", "1.1", "2"
	Header    Header
	Length    int64
	Body      Body // nil if there is none

	Upgrade         []byte // the protocols that the client offers to switch to
	ExpectsContinue bool   // the client holds its body back until it is sent a 100
}

// Response is an interim or final reply.
type Response struct {
	Status int
	Reason []byte
	Header Header
	Length int64 // a reply to HEAD, or a 304, may state one without having a Body
	Body   Body  // nil if there is none

	Upgrade []byte // the protocol that a 101 switches to, or that a 426 demands
	Tunnel  Tunnel // the origin's end of the connection, after a 101
}

// Client is the side that a request came from. Each protocol implements it.
type Client interface {
	// Inform sends an interim (1xx) reply, if the client can take one.
	Inform(r *Response) error
	// Respond sends x.Response to its end, and sets x.Answered unless it sent nothing. If the body
	// breaks off, the error is a *BodyError and the client is made to see that the reply is cut short.
	Respond(x *Exchange) error
	// Watch has gone called, on another goroutine, if the client leaves. Watching has a cost, so it is
	// for requests that have proved slow. Nobody may read the request's body meanwhile.
	// Once stop has returned, gone is not running and will not be called.
	Watch(gone func()) (stop func())
	// Join carries bytes between the client and an origin after a 101, until both are done.
	Join(origin Tunnel)
}

// Patient is a Client whose limit on silence can be raised, before its request's body is read.
// A tenant that lets its origin be silent for long means the same for a stream's other end.
type Patient interface {
	Allow(silence time.Duration)
}

// Tunnel is a connection that has stopped speaking HTTP. One goroutine may read while one writes.
type Tunnel interface {
	// Next waits for bytes, which are valid until the next call.
	Next() ([]byte, error)
	Write(p []byte) error
	CloseWrite() error
	// Abort closes the connection under its reader and writer. Any goroutine may call it.
	Abort()
}

// Reset empties x, and keeps its storage for the next request.
func (x *Exchange) Reset() {
	scratch := x.scratch[:0]
	if scratch == nil || cap(scratch) > maxKeptScratch {
		scratch = make([]byte, 0, scratchSize)
	}
	x.Response.Reset()
	*x = Exchange{
		Request:  Request{Header: x.Request.Header.emptied(), Length: UnknownLength},
		Response: x.Response,
		scratch:  scratch,
	}
}

// Reset empties r, and keeps its storage for the next reply.
func (r *Response) Reset() {
	*r = Response{Header: r.Header.emptied(), Length: UnknownLength}
}

// Scratch returns an empty slice to append to and then pass to Keep, before any other use of x's
// scratch space. Text that is built this way costs no allocation.
func (x *Exchange) Scratch() []byte {
	return x.scratch[len(x.scratch):]
}

// Keep returns a copy of b that is valid until the exchange ends.
func (x *Exchange) Keep(b []byte) []byte {
	start := len(x.scratch)
	x.scratch = append(x.scratch, b...)
	return x.scratch[start:len(x.scratch):len(x.scratch)]
}

// Text is Keep for a string.
func (x *Exchange) Text(s string) []byte {
	return x.Keep(append(x.Scratch(), s...))
}

// Scheme is "https" or "http".
func (x *Exchange) Scheme() string {
	if x.TLS {
		return "https"
	}
	return "http"
}
