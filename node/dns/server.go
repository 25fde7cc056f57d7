package dns

import (
	"context"
	"errors"
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"

	wire "github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	// udpReaders also bounds the cores that a flood of queries can take from traffic.
	udpReaders = 2
	// maxQuery is far more than any resolver sends.
	maxQuery = 4096
	// errorPause follows a read or an accept that failed, as for want of descriptors.
	errorPause = 50 * time.Millisecond
)

// Source is what a Server answers from: a Directory.
type Source interface {
	Zone() *Zone
	RegionOf(client netip.Addr) string
	ClientOf(tenant string) (c Client, exists bool, err error)
}

// Server answers queries on a pair of sockets.
type Server struct {
	source  Source
	udp     *net.UDPConn
	tcp     *net.TCPListener
	limiter limiter
	callers callers
	counts  counters
}

// NewServer takes over the sockets, on which queries wait until it is Run.
func NewServer(source Source, udp *net.UDPConn, tcp *net.TCPListener) *Server {
	if udp.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() {
		// A reply must leave from the address that was asked. The family that the socket lacks fails.
		_ = ipv4.NewPacketConn(udp).SetControlMessage(ipv4.FlagDst, true)
		_ = ipv6.NewPacketConn(udp).SetControlMessage(ipv6.FlagDst, true)
	}
	return &Server{source: source, udp: udp, tcp: tcp, limiter: limiter{seed: maphash.MakeSeed()}}
}

// Run answers until ctx ends, and then closes the sockets.
func (s *Server) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	began := time.Now()
	for range udpReaders {
		tasks.Go(func() { s.serveUDP(began) })
	}
	tasks.Go(s.serveTCP)
	<-ctx.Done()
	s.udp.Close()
	s.tcp.Close()
	tasks.Wait()
}

func (s *Server) serveUDP(began time.Time) {
	packet := make([]byte, maxQuery)
	for {
		n, session, err := wire.ReadFromSessionUDP(s.udp, packet)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(errorPause)
			continue
		}
		if !isQuery(packet[:n]) {
			s.counts.malformed.Add(1)
			continue
		}
		from := session.RemoteAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		how, ok := s.limiter.admit(from, uint32(time.Since(began)/time.Second))
		if !ok {
			s.counts.dropped.Add(1)
			continue
		}
		if how == curtly {
			s.counts.truncated.Add(1)
		}
		_, _ = wire.WriteToSessionUDP(s.udp, s.reply(packet[:n], from, how), session) // the client asks again
	}
}
