package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come from below 32768, where by default neither Linux nor macOS picks
// one for an outgoing connection or a listener on port 0.
const (
	firstPort  = 12000
	portBlocks = 4000
	blockSize  = 5 // a guard, and a node's four
)

// Addresses are where one node listens.
type Addresses struct{ HTTP, HTTPS, Admin, Cluster string }

// Reserve returns loopback addresses that are free, for TCP and UDP, and that
// no other test in any process is given until this one ends. The claim is a
// listener on the port before them, so it holds while their node is down.
func Reserve(t testing.TB) Addresses {
	t.Helper()
	for _, block := range rand.Perm(portBlocks) {
		address := func(offset int) string {
			return "127.0.0.1:" + strconv.Itoa(firstPort+block*blockSize+offset)
		}
		guard, err := net.Listen("tcp", address(0))
		if err != nil {
			continue
		}
		a := Addresses{HTTP: address(1), HTTPS: address(2), Admin: address(3), Cluster: address(4)}
		if isFree(a.HTTP) && isFree(a.HTTPS) && isFree(a.Admin) && isFree(a.Cluster) {
			t.Cleanup(func() { _ = guard.Close() })
			return a
		}
		_ = guard.Close()
	}
	t.Fatal("no free ports")
	return Addresses{}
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
