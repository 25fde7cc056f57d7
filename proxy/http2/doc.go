// Package http2 speaks HTTP/2 to clients and to origins, in terms of exchange.Exchange.
//
// Frames are parsed and headers decoded by x/net/http2. Streams are kept here, because net/http cannot
// carry every message: it refuses targets that net/url does not parse, and drops the trailers of a
// request unless they were announced. Size limits, and the errors that explain them, are package http1's.
//
// A connection has one goroutine that reads and one that writes, and a client's has one more for each
// stream. One mutex guards a connection with all its streams, and is never held across I/O. Whatever is
// sent is copied before the call returns, so nothing here outlives an exchange's slices.
//
// A malformed message resets its stream. A peer that breaks the framing loses its connection, with a
// GOAWAY. Memory is bounded by the flow-control windows, the stream limits and the backlog of output.
package http2
