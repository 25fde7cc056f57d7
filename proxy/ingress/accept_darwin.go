package ingress

import "syscall"

const keepAliveIdle = syscall.TCP_KEEPALIVE

// accept returns a close-on-exec socket, which inherits O_NONBLOCK from the
// listener, and its peer.
func accept(listener int) (int, syscall.Sockaddr, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, source, err := syscall.Accept(listener)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, source, err
}
