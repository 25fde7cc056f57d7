package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const maxPacket = 64 << 10

// transport runs memberlist on sockets that it shares with the rest of the cluster port.
type transport struct {
	config  Config
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
	readers sync.WaitGroup
}

func newTransport(config Config) *transport {
	t := &transport{config: config, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn), closed: make(chan struct{})}
	t.readers.Go(t.readPackets)
	t.readers.Go(t.acceptStreams)
	return t
}

func (t *transport) readPackets() {
	buffer := make([]byte, maxPacket)
	for {
		n, from, err := t.config.Packets.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if n == 0 {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-t.closed:
		}
	}
}

func (t *transport) acceptStreams() {
	for {
		conn, err := t.config.Streams.Accept()
		if err != nil {
			return
		}
		select {
		case t.streams <- conn:
		case <-t.closed:
			conn.Close()
		}
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.config.Advertise.Addr().AsSlice(), int(t.config.Advertise.Port()), nil
}

func (t *transport) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = t.config.Packets.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.config.Dial(ctx, address)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) Shutdown() error {
	close(t.closed)
	err := errors.Join(t.config.Packets.Close(), t.config.Streams.Close())
	t.readers.Wait()
	return err
}
