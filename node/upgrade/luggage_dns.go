package upgrade

import (
	"net"
	"os"
	"syscall"
)

// TakeAlongDNS keeps the DNS sockets open until the next build has them, so queries wait and are not refused.
func (a *Agent) TakeAlongDNS(udp, tcp syscall.Conn) {
	a.luggage.DNSSockets = [2]int{duplicate(udp), duplicate(tcp)}
}

func (l *Luggage) unpackDNS() {
	for i, fd := range l.DNSSockets {
		if fd != 0 {
			syscall.CloseOnExec(fd)
			l.dns[i], l.DNSSockets[i] = os.NewFile(uintptr(fd), "dns socket"), 0
		}
	}
}

// ListenDNS returns the sockets that were brought along, once, and otherwise new ones.
func (l Luggage) ListenDNS(address string) (*net.UDPConn, *net.TCPListener, error) {
	udp, err := inheritOrListen(l.dns[0], net.FilePacketConn, net.ListenPacket, "udp", address)
	if err != nil {
		return nil, nil, err
	}
	tcp, err := inheritOrListen(l.dns[1], net.FileListener, net.Listen, "tcp", address)
	if err != nil {
		udp.Close()
		return nil, nil, err
	}
	return udp.(*net.UDPConn), tcp.(*net.TCPListener), nil
}

func inheritOrListen[S any](brought *os.File, inherit func(*os.File) (S, error), listen func(network, address string) (S, error), network, address string) (S, error) {
	if brought != nil {
		socket, err := inherit(brought)
		if brought.Close(); err == nil {
			return socket, nil
		}
	}
	return listen(network, address)
}
