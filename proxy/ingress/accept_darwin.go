package ingress

import "syscall"

// accept returns a close-on-exec socket, which inherits O_NONBLOCK from the
// listener.
func accept(listener int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := syscall.Accept(listener)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}
