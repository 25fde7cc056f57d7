package harness

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// RelaysCut reports whether Relays can tell who dialled, without which they cut no stream.
const RelaysCut = true

// socketID is inet_diag_sockid, of sock_diag(7).
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      uint64
}

// farEnd returns a test of whether a process holds the other end of a loopback connection.
func farEnd(conn net.Conn) func(pid int) bool {
	inode, err := inodeOf(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
	socket := fmt.Sprintf("socket:[%d]", inode)
	return func(pid int) bool {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		open, _ := os.ReadDir(dir)
		return err == nil && slices.ContainsFunc(open, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(dir + fd.Name())
			return target == socket
		})
	}
}

// inodeOf asks for the one socket. /proc/net/tcp would list them all, and tests leave many thousands.
func inodeOf(source, destination *net.TCPAddr) (uint32, error) {
	var request struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]uint8
		States           uint32
		ID               socketID
	}
	var reply struct {
		Header unix.NlMsghdr
		_      [4]uint8
		ID     socketID
		_      [4]uint32
		Inode  uint32
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	request.Family, request.Protocol, request.States, request.ID.Cookie = unix.AF_INET, unix.IPPROTO_TCP, ^uint32(0), ^uint64(0)
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(source.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(destination.Port))
	copy(request.ID.Source[:], source.IP.To4())
	copy(request.ID.Destination[:], destination.IP.To4())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer kernel.Close()
	if err := binary.Write(kernel, binary.NativeEndian, request); err != nil {
		return 0, err
	}
	if err := binary.Read(kernel, binary.NativeEndian, &reply); err != nil {
		return 0, err
	}
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0, os.ErrNotExist
	}
	return reply.Inode, nil
}
