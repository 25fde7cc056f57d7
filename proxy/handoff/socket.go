package handoff

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// TCPConn is as much of a *net.TCPConn as a worker needs.
type TCPConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
	SetLinger(seconds int) error
}

// socket is a TCPConn that costs three system calls to make, where net.FileConn costs fifteen. It sets
// no option: the ingress sets them once, on the listener.
type socket struct {
	file   *os.File
	remote *net.TCPAddr
}

// adopt makes a connection of fd, or closes it.
func adopt(fd int) (TCPConn, error) {
	if fd == lostFD {
		return nil, syscall.EMFILE
	}
	peer, err := syscall.Getpeername(fd)
	if err != nil {
		_ = syscall.Close(fd)
		return nil, err
	}
	s := &socket{file: os.NewFile(uintptr(fd), "client"), remote: TCPAddr(peer)}
	if s.SetDeadline(time.Time{}) != nil { // the poller had no room for it
		_ = s.Close()
		return nil, syscall.ENOMEM
	}
	return s, nil
}

// TCPAddr converts a socket's address, without its zone. One of another family gives the zero address.
func TCPAddr(address syscall.Sockaddr) *net.TCPAddr {
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	case *syscall.SockaddrInet6:
		return &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	}
	return &net.TCPAddr{}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	return n, s.netError("read", err)
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	return n, s.netError("write", err)
}

func (s *socket) Close() error { return s.netError("close", s.file.Close()) }

// netError words an error as package net would. TLS survives a timeout only if it is a net.Error.
func (s *socket) netError(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if errors.Is(err, os.ErrClosed) {
		err = net.ErrClosed
	} else if path, ok := errors.AsType[*os.PathError](err); ok {
		err = path.Err
	}
	return &net.OpError{Op: op, Net: "tcp", Addr: s.remote, Err: err}
}

func (s *socket) RemoteAddr() net.Addr { return s.remote }

func (s *socket) LocalAddr() net.Addr {
	var local syscall.Sockaddr
	_ = s.control(func(fd int) (err error) {
		local, err = syscall.Getsockname(fd)
		return err
	})
	return TCPAddr(local)
}

func (s *socket) SetDeadline(t time.Time) error         { return s.file.SetDeadline(t) }
func (s *socket) SetReadDeadline(t time.Time) error     { return s.file.SetReadDeadline(t) }
func (s *socket) SetWriteDeadline(t time.Time) error    { return s.file.SetWriteDeadline(t) }
func (s *socket) SyscallConn() (syscall.RawConn, error) { return s.file.SyscallConn() }

func (s *socket) CloseWrite() error {
	return s.control(func(fd int) error { return syscall.Shutdown(fd, syscall.SHUT_WR) })
}

func (s *socket) SetLinger(seconds int) error {
	linger := syscall.Linger{}
	if seconds >= 0 {
		linger = syscall.Linger{Onoff: 1, Linger: int32(seconds)}
	}
	return s.control(func(fd int) error {
		return syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &linger)
	})
}

func (s *socket) control(call func(fd int) error) error {
	raw, err := s.file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = call(int(fd)) }); closed != nil {
		return net.ErrClosed
	}
	return err
}
