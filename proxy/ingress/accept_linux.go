package ingress

import "syscall"

// accept returns a non-blocking, close-on-exec socket.
func accept(listener int) (int, error) {
	fd, _, err := syscall.Accept4(listener, syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC)
	return fd, err
}
