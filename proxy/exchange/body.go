package exchange

import "io"

// Body is a stream that lends out its own buffer, so that it is carried in constant memory and
// without a copy. A phase that changes a body wraps it.
type Body interface {
	// Next waits for the next piece, which is valid until Next or Ready is called again. It returns
	// a piece or an error, never both: io.EOF at the proper end, and any other if the body broke off.
	Next() ([]byte, error)
	// Ready reports whether Next would return without waiting. Writers send what they hold as soon
	// as it is false, which both saves writes and delays nothing.
	Ready() bool
	// Trailer returns the fields that followed the body, once Next has returned io.EOF.
	Trailer() Header
	// Interrupt gives up on the rest, and makes a Next that waits fail. Any goroutine may call it.
	Interrupt()
}

// BodyError says that a message could not be sent because its source failed, not its destination.
type BodyError struct{ Err error }

func (e *BodyError) Error() string { return "reading the body: " + e.Err.Error() }

func (e *BodyError) Unwrap() error { return e.Err }

// BytesBody is a Body that is all in memory.
type BytesBody struct{ Rest []byte }

// Next implements Body.
func (b *BytesBody) Next() ([]byte, error) {
	piece := b.Rest
	if len(piece) == 0 {
		return nil, io.EOF
	}
	b.Rest = nil
	return piece, nil
}

// Ready implements Body.
func (*BytesBody) Ready() bool { return true }

// Trailer implements Body.
func (*BytesBody) Trailer() Header { return nil }

// Interrupt implements Body.
func (*BytesBody) Interrupt() {}
