// Package http1 reads and writes HTTP/1.0 and 1.1 in place, toward clients (ServerConn) and toward
// origins (OriginConn), and allocates nothing for an ordinary message.
//
// It is strict, because two parsers that disagree on where a message ends let one request hide in
// another. Whatever could be read in two ways is a Violation: Content-Length beside
// Transfer-Encoding, lengths that differ, a coding other than chunked, a bare CR or LF, a folded line,
// a space before a colon. Framing is never passed on as it came, but written afresh.
//
// A connection belongs to one goroutine, which may lend its reading side or its writing side to a
// second. Methods that any goroutine may call say so. Every wait has a limit, and a plain socket,
// or TLS over a Transport, holds no buffer while it waits. After an error a connection is good only
// for closing.
package http1
