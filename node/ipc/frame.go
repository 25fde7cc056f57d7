package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

const (
	// Version changes when a build can no longer talk to the processes of the one before.
	Version = 1
	// MaxMessageSize bounds an encoded request or reply.
	MaxMessageSize = 32 << 20

	// A header is: version (1 byte), kind (1), length of method (2), length of body (4), call (8).
	headerSize = 16
)

// ErrTooLarge fails the one call whose request or reply does not fit in a frame.
var ErrTooLarge = errors.New("the message is too large")

type kind byte

const (
	kindCall kind = iota + 1
	kindCancel
	kindReply
	kindFailure
)

type frame struct {
	kind   kind
	call   uint64
	method string
	payload
}

// writeFrame sends f. Its descriptors travel with the first byte of the header.
func writeFrame(conn *net.UnixConn, f frame) error {
	head := []byte{Version, byte(f.kind)}
	head = binary.BigEndian.AppendUint16(head, uint16(len(f.method)))
	head = binary.BigEndian.AppendUint32(head, uint32(len(f.body)))
	head = binary.BigEndian.AppendUint64(head, f.call)
	head = append(head, f.method...)
	if len(f.fds) > 0 {
		n, _, err := conn.WriteMsgUnix(head, unix.UnixRights(f.fds...), nil)
		if err != nil {
			return err
		}
		head = head[n:]
	}
	_, err := (&net.Buffers{head, f.body}).WriteTo(conn)
	return err
}

// readFrame never reads ahead, so that descriptors are found with the frame that they belong to.
func readFrame(conn *net.UnixConn) (f frame, err error) {
	defer func() {
		if err != nil {
			closeAll(f.fds)
		}
	}()
	head, control := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxDescriptors))
	n, controlSize, flags, _, err := conn.ReadMsgUnix(head, control)
	if err != nil {
		return f, err
	}
	if f.fds, err = parseRights(control[:controlSize]); err != nil {
		return f, err
	}
	if flags&unix.MSG_CTRUNC != 0 {
		return f, errors.New("descriptors were lost on the way")
	}
	if _, err = io.ReadFull(conn, head[n:]); err != nil {
		return f, err
	}
	f.kind, f.call = kind(head[1]), binary.BigEndian.Uint64(head[8:])
	methodSize, bodySize := int(binary.BigEndian.Uint16(head[2:])), binary.BigEndian.Uint32(head[4:])
	switch {
	case head[0] != Version:
		return f, fmt.Errorf("the other process speaks version %d, and this one %d", head[0], Version)
	case f.kind < kindCall || f.kind > kindFailure:
		return f, fmt.Errorf("a frame of unknown kind %d", f.kind)
	case bodySize > MaxMessageSize:
		return f, fmt.Errorf("%w: %d bytes", ErrTooLarge, bodySize)
	}
	rest := make([]byte, methodSize+int(bodySize))
	_, err = io.ReadFull(conn, rest)
	f.method, f.body = string(rest[:methodSize]), rest[methodSize:]
	return f, err
}

func parseRights(control []byte) (fds []int, err error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		rights, err := unix.ParseUnixRights(&message)
		if err != nil {
			return fds, err
		}
		fds = append(fds, rights...)
	}
	return fds, nil
}
