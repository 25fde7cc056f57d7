package clusterport

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

// A probe is sent back as an echo, with the token that follows it. No packet of gossip's begins like either.
const (
	probeMark = "LINTEL/1 probe "
	echoMark  = "LINTEL/1 echo "

	probeTries    = 6
	probeInterval = 250 * time.Millisecond
)

// packets is the UDP side: sealed if there is a secret, and with probes taken out.
type packets struct {
	net.PacketConn
	port *Port

	mu      sync.Mutex
	awaited map[string]context.CancelFunc // by token
}

// Packets returns the UDP side. Probes are answered, and their echoes heard, only while it is read.
func (p *Port) Packets() net.PacketConn { return p.udp }

// Probe checks that UDP gets to the port at an address, and back.
func (p *Port) Probe(ctx context.Context, address string) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	token := rand.Text()
	echoed, hear := context.WithCancel(context.Background())
	defer p.udp.await(token, hear)()
	for range probeTries {
		if _, err := p.udp.WriteTo([]byte(probeMark+token), net.UDPAddrFromAddrPort(to)); err != nil {
			return err
		}
		select {
		case <-echoed.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeInterval):
		}
	}
	return errors.New("no packet came back")
}

func (u *packets) await(token string, hear context.CancelFunc) (forget func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.awaited[token] = hear
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.awaited, token)
	}
}

func (u *packets) hear(token string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if hear := u.awaited[token]; hear != nil {
		hear()
	}
}

func (u *packets) WriteTo(packet []byte, to net.Addr) (int, error) {
	sent := packet
	if keys := u.port.Keys(); keys != nil {
		sent = keys.Seal(packet)
	}
	if _, err := u.PacketConn.WriteTo(sent, to); err != nil {
		return 0, err
	}
	return len(packet), nil
}

func (u *packets) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := u.PacketConn.ReadFrom(buffer)
		if err != nil {
			return 0, from, err
		}
		packet, genuine := buffer[:n], true
		if keys := u.port.Keys(); keys != nil {
			packet, genuine = keys.Unseal(packet)
		}
		switch {
		case !genuine:
		case bytes.HasPrefix(packet, []byte(probeMark)):
			_, _ = u.WriteTo(append([]byte(echoMark), packet[len(probeMark):]...), from) // the prober tries again
		case bytes.HasPrefix(packet, []byte(echoMark)):
			u.hear(string(packet[len(echoMark):]))
		default:
			return copy(buffer, packet), from, nil
		}
	}
}
