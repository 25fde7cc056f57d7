package http1

import "syscall"

// eagerWriter sends what a socket takes at once. A write seldom has to wait, and
// one that does not needs no clock and no deadline.
type eagerWriter struct {
	try    func(fd uintptr) // sendUnsent, bound once because binding allocates
	unsent []byte
}

// write returns the rest of p, for an ordinary write to wait with, or to meet the same error.
func (e *eagerWriter) write(socket syscall.RawConn, p []byte) (rest []byte) {
	if e.try == nil {
		e.try = e.sendUnsent
	}
	e.unsent = p
	_ = socket.Control(e.try)
	rest, e.unsent = e.unsent, nil
	return rest
}

func (e *eagerWriter) sendUnsent(fd uintptr) {
	if n, _ := send(fd, e.unsent); n > 0 {
		e.unsent = e.unsent[n:]
	}
}
