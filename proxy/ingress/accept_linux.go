package ingress

import "syscall"

const keepAliveIdle = syscall.TCP_KEEPIDLE

// accept returns a non-blocking, close-on-exec socket, and its peer.
func accept(listener int) (int, syscall.Sockaddr, error) {
	return syscall.Accept4(listener, syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC)
}
