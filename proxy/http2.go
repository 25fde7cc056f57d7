package proxy

import (
	"net"

	"lintel/proxy/http2"
)

// serveHTTP2 returns when the connection has ended. conn starts with the client's preface.
func (s *Server) serveHTTP2(conn net.Conn, from caller) {
	defer from.seat.Leave()
	from.started = true
	open := http2.NewServerConn
	if from.relayed {
		open = http2.NewSharedConn
	}
	c := open(conn, &s.settings.client, func(stream *http2.ServerStream) { s.serveStream(stream, from) })
	from.stay = &stay{conn: c}
	from.counted = &countedConn{conn: c}
	defer from.counted.release()
	from.presence = s.newPresence(c, &from)
	if s.conns.add(c, from.presence) {
		defer s.conns.remove(c)
	} else {
		c.Abort()
	}
	defer s.survive(c)
	c.Pace(func() { from.seat.Pace(http2.PacedFrames * frameCost) })
	c.Serve()
}

// serveStream takes its own copy of from, which the phases may write to. A panic costs only the stream.
func (s *Server) serveStream(stream *http2.ServerStream, from caller) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
		}
	}()
	from.attendance.work = stream
	defer from.presence.leave(&from.attendance)
	p := s.newPassage(&from)
	p.TLS = from.tls
	stream.ReadRequest(&p.Exchange)
	s.serve(p)
	s.recycle(p)
}
