package dns

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	maxConnections = 256
	// exchangeTimeout bounds the wait for a whole query, and the sending of its reply.
	exchangeTimeout = 10 * time.Second
)

// callers are the open connections. The one that has been idle longest makes way for a new one, so that
// holding many open shuts nobody out.
type callers struct {
	mu    sync.Mutex
	conns []net.Conn // the idlest first
}

func (c *callers) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.conns) == maxConnections {
		c.conns[0].Close()
		c.conns = slices.Delete(c.conns, 0, 1)
	}
	c.conns = append(c.conns, conn)
}

// remove takes a connection from its place, and if it is still in use puts it last.
func (c *callers) remove(conn net.Conn, inUse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.conns, conn); i >= 0 {
		if c.conns = slices.Delete(c.conns, i, i+1); inUse {
			c.conns = append(c.conns, conn)
		}
	}
}

func (c *callers) closeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
}

func (s *Server) serveTCP() {
	var conversations sync.WaitGroup
	defer conversations.Wait()
	defer s.callers.closeAll()
	for {
		conn, err := s.tcp.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(errorPause)
			continue
		}
		s.callers.add(conn)
		conversations.Go(func() {
			defer conn.Close()
			for inUse := true; inUse; {
				inUse = s.exchange(conn)
				s.callers.remove(conn, inUse)
			}
		})
	}
}

// exchange answers one query, and reports whether another may follow.
func (s *Server) exchange(conn net.Conn) bool {
	var length uint16
	if conn.SetDeadline(time.Now().Add(exchangeTimeout)) != nil || binary.Read(conn, binary.BigEndian, &length) != nil {
		return false
	}
	packet := make([]byte, min(length, maxQuery))
	if _, err := io.ReadFull(conn, packet); err != nil || length > maxQuery || !isQuery(packet) {
		s.counts.malformed.Add(1)
		return false
	}
	reply := s.reply(packet, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), overTCP)
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err == nil
}
