package e2e

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"lintel/e2e/harness"
)

// clusterRelay stands before a node's cluster port, and keeps all that passes.
type clusterRelay struct {
	address  string
	tcp, udp recording
}

type recording struct {
	mu    sync.Mutex
	bytes []byte
}

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bytes = append(r.bytes, p...)
	return len(p), nil
}

func (r *recording) copy() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.bytes)
}

func newClusterRelay(t *testing.T) *clusterRelay {
	return &clusterRelay{address: harness.Reserve(t).Cluster}
}

func (r *clusterRelay) heard() (tcp, udp []byte) { return r.tcp.copy(), r.udp.copy() }

func (r *clusterRelay) passTCP(t *testing.T, to string) {
	l, err := net.Listen("tcp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	pass := func(into, from net.Conn) {
		_, _ = io.Copy(into, io.TeeReader(from, &r.tcp))
		into.Close()
	}
	go func() {
		for {
			caller, err := l.Accept()
			if err != nil {
				return
			}
			node, err := net.Dial("tcp", to)
			if err != nil {
				caller.Close()
				continue
			}
			go pass(node, caller)
			go pass(caller, node)
		}
	}()
}

// passUDP serves one caller: what the node sends goes to whoever wrote last.
func (r *clusterRelay) passUDP(t *testing.T, to string) {
	conn, err := net.ListenPacket("udp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	node, err := net.ResolveUDPAddr("udp", to)
	expect(t, "resolving the node", err, nil)
	go func() {
		var caller net.Addr
		for buffer := make([]byte, 64<<10); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = r.udp.Write(buffer[:n])
			if from.String() == to {
				_, _ = conn.WriteTo(buffer[:n], caller)
			} else {
				caller = from
				_, _ = conn.WriteTo(buffer[:n], node)
			}
		}
	}()
}
