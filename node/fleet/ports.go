package fleet

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come in blocks from below 32768, where by default neither Linux nor macOS picks one for
// an outgoing connection, and from far above those that a node steps up to.
const (
	firstPort  = 22000
	portBlocks = 2000
	blockSize  = 5 // a guard, and four to use
)

// reserve returns loopback addresses that are free, and that no other fleet is given until this one
// is closed. The claim is a listener on the port before them, so it holds while their node is down.
func (f *Fleet) reserve() (addresses [blockSize - 1]string, err error) {
	for _, block := range rand.Perm(portBlocks) {
		address := func(offset int) string { return "127.0.0.1:" + strconv.Itoa(firstPort+block*blockSize+offset) }
		guard, err := net.Listen("tcp", address(0))
		if err != nil {
			continue
		}
		free := true
		for i := range addresses {
			addresses[i] = address(i + 1)
			free = free && isFree(addresses[i])
		}
		if free {
			f.guards = append(f.guards, guard)
			return addresses, nil
		}
		_ = guard.Close()
	}
	return addresses, errors.New("there are no free ports on 127.0.0.1")
}

func isFree(address string) bool {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	return err == nil && udp.Close() == nil
}
