package upgrade

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// luggageVariable names the descriptor of the pipe that holds the Luggage.
	luggageVariable = "LINTEL_LUGGAGE"
	// maxLuggage is what a pipe holds with no reader, on every system.
	maxLuggage = 16 << 10
)

// Luggage is what a node takes across an exec. It is empty after an ordinary start.
type Luggage struct {
	// Path is Build.Path.
	Path string
	// Secret and AdminToken stand in for files that can no longer be read.
	Secret, AdminToken string
	// AdminSocket is a descriptor of the admin API's listener, whose callers then wait instead of being refused.
	AdminSocket int
	// DNSSockets are those of --dns, for UDP and for TCP.
	DNSSockets [2]int

	admin *os.File
	dns   [2]*os.File
}

// Unpack must be called before the process starts any other.
func Unpack() (l Luggage) {
	fd, err := strconv.Atoi(os.Getenv(luggageVariable))
	if err != nil {
		return l
	}
	_ = os.Unsetenv(luggageVariable)
	pipe := os.NewFile(uintptr(fd), "luggage")
	defer pipe.Close()
	if json.NewDecoder(io.LimitReader(pipe, maxLuggage)).Decode(&l) == nil && l.AdminSocket != 0 {
		syscall.CloseOnExec(l.AdminSocket)
		l.admin, l.AdminSocket = os.NewFile(uintptr(l.AdminSocket), "admin socket"), 0
	}
	l.unpackDNS()
	return l
}

// ListenAdmin returns the listener that was brought along, once, and otherwise a new one.
func (l Luggage) ListenAdmin(address string) (net.Listener, error) {
	if l.admin != nil {
		defer l.admin.Close()
		if listener, err := net.FileListener(l.admin); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", address)
}

// TakeAlong keeps the admin API's socket listening until the next build has it. Failing that, it listens anew.
func (a *Agent) TakeAlong(admin net.Listener) {
	if conn, ok := admin.(syscall.Conn); ok {
		a.luggage.AdminSocket = duplicate(conn)
	}
}

// duplicate returns another descriptor of a socket, or 0.
func duplicate(socket syscall.Conn) (copied int) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if other, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3); err == nil {
				copied = other
			}
		})
	}
	return copied
}

// pack returns the variable for the next build's environment. A pipe keeps the secrets off the disk and out of that.
func (l Luggage) pack() (variable string, err error) {
	text, err := json.Marshal(l)
	if err != nil || len(text) > maxLuggage {
		return "", errors.Join(err, errors.New("the secrets cannot be handed on"))
	}
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		return "", err
	}
	_, err = unix.Write(pipe[1], text)
	err = errors.Join(err, unix.Close(pipe[1]))
	for _, socket := range append(l.DNSSockets[:], l.AdminSocket) {
		if err == nil && socket != 0 {
			_, err = unix.FcntlInt(uintptr(socket), unix.F_SETFD, 0)
		}
	}
	return luggageVariable + "=" + strconv.Itoa(pipe[0]), err
}
