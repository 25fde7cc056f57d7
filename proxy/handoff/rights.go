package handoff

import (
	"encoding/binary"
	"net"

	"golang.org/x/sys/unix"
)

const (
	// lostFD stands for a descriptor that the kernel dropped, because this
	// process had no room for it.
	lostFD = -1
	fdSize = 4
)

// rightsReader reads a session's bytes and queues the descriptors that come
// with them. A descriptor arrives no later than the first byte of its offer.
type rightsReader struct {
	conn    *net.UnixConn
	control []byte
	fds     []int
}

func newRightsReader(conn *net.UnixConn) *rightsReader {
	return &rightsReader{conn: conn, control: make([]byte, unix.CmsgSpace(fdSize))}
}

func (r *rightsReader) Read(p []byte) (int, error) {
	// ReadMsgUnix makes the descriptors close-on-exec.
	n, controlSize, flags, _, err := r.conn.ReadMsgUnix(p, r.control)
	if err != nil {
		return 0, err
	}
	if controlSize < unix.CmsgLen(fdSize) {
		if flags&unix.MSG_CTRUNC != 0 {
			r.fds = append(r.fds, lostFD)
		}
		return n, nil
	}
	h, data, _, err := unix.ParseOneSocketControlMessage(r.control[:controlSize])
	if err != nil || h.Level != unix.SOL_SOCKET || h.Type != unix.SCM_RIGHTS {
		return 0, errProtocol
	}
	for ; len(data) >= fdSize; data = data[fdSize:] {
		r.fds = append(r.fds, int(binary.NativeEndian.Uint32(data)))
	}
	return n, nil
}

// next gives the oldest descriptor to the caller.
func (r *rightsReader) next() (fd int, ok bool) {
	if len(r.fds) == 0 {
		return 0, false
	}
	fd = r.fds[0]
	r.fds = append(r.fds[:0], r.fds[1:]...)
	return fd, true
}

// discard closes the descriptors that nobody asked for.
func (r *rightsReader) discard() {
	for _, fd := range r.fds {
		if fd != lostFD {
			_ = unix.Close(fd)
		}
	}
	r.fds = nil
}
