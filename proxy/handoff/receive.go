package handoff

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// reportInterval is how often a worker looks whether its load has changed.
	// Without reports, one that was once busy would never be chosen again.
	reportInterval = 100 * time.Millisecond
	// acceptPause is the wait before accepting again when out of descriptors.
	acceptPause = 10 * time.Millisecond
	// readBufferSize lets one system call read a whole offer of the usual size.
	readBufferSize = 16 << 10
)

// Conn is a client's connection as a worker gets it. RemoteAddr is never nil.
type Conn struct {
	TCPConn
	// TLS says that it came in on the HTTPS listener.
	TLS bool
	// Preread is the start of the stream, which the ingress consumed and Read
	// does not return. The worker owns the slice.
	Preread []byte
	// Peer is the client that a PROXY header named, and otherwise zero.
	Peer netip.AddrPort
}

// Receive takes the connections of every ingress that dials l and passes each
// to serve, which must not block. Nor must load.
//
// It returns nil once l is closed and serve has been called for the last time.
// What it had not taken by then goes back to the ingress.
func Receive(l *net.UnixListener, serve func(Conn), load func() Load) error {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ctx, leave := context.WithCancel(context.Background())
	defer leave()

	for {
		conn, err := l.AcceptUnix()
		switch {
		case err == nil:
			s := &session{conn: conn, serve: serve, load: load}
			sessions.Go(func() { s.run(ctx) })
		case errors.Is(err, net.ErrClosed):
			return nil
		case IsShortage(err):
			time.Sleep(acceptPause)
		default:
			return fmt.Errorf("handoff: %w", err)
		}
	}
}

// IsShortage reports whether err means that the process or the machine is out
// of descriptors or socket memory, which may pass.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
}

// session is a worker's end of its connection to one ingress.
type session struct {
	conn  *net.UnixConn
	serve func(Conn)
	load  func() Load

	turn   turn
	offers uint64 // so far

	mu       sync.Mutex
	reported Load // what the ingress last heard
	buffer   [headerSize]byte
}

func (s *session) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = s.conn.SetDeadline(time.Now()) })
	_ = s.answer(loadReport, s.load()) // if this fails, so does the first read
	var reporter sync.WaitGroup
	reporter.Go(func() { s.reportLoad(ctx) })

	rights := newRightsReader(s.conn)
	offers := bufio.NewReaderSize(rights, readBufferSize)
	for err := s.takeTurn(offers, rights); err == nil; {
		err = s.takeOffer(offers, rights)
	}

	s.turn.close()
	rights.discard()
	cancel()
	reporter.Wait()
	_ = s.conn.Close()
}

func (s *session) reportLoad(ctx context.Context) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if load := s.load(); load != s.lastReport() {
				_ = s.answer(loadReport, load)
			}
		}
	}
}

func (s *session) lastReport() Load {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reported
}

// takeTurn maps the turn, if the session opens with one. No offer may be taken if that fails.
func (s *session) takeTurn(offers *bufio.Reader, rights *rightsReader) error {
	b, err := offers.Peek(headerSize)
	if err != nil {
		return err
	}
	if h, err := parseHeader(b); err != nil || h.kind != offerTurn {
		return err
	}
	_, _ = offers.Discard(headerSize)
	fd, ok := rights.next()
	if !ok || fd == lostFD {
		return errProtocol
	}
	defer syscall.Close(fd)
	s.turn, err = mapTurn(fd)
	return err
}

// takeOffer reads and answers one offer. An error ends the session.
func (s *session) takeOffer(offers *bufio.Reader, rights *rightsReader) error {
	c, err := readOffer(offers)
	if err != nil {
		return err
	}
	fd, ok := rights.next()
	if !ok {
		return errProtocol
	}

	number := s.offers
	s.offers++
	if !s.turn.claim(number) {
		_ = syscall.Close(fd)
		return s.answer(declined, s.load())
	}

	c.TCPConn, err = adopt(fd)
	if IsShortage(err) {
		return s.answer(declined, s.load())
	}
	if err != nil {
		return s.answer(taken, s.load()) // the client has gone: no other worker would do better
	}

	load := s.load()
	load.Connections++
	if err := s.answer(taken, load); err != nil {
		_ = c.Close()
		return err
	}
	s.serve(c)
	return nil
}

// answer succeeds if the ingress will hear it, or will never act again.
func (s *session) answer(k kind, load Load) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported = load
	h := header{kind: k, count: load.Connections, pressure: load.Pressure, causes: load.Causes}
	_, err := s.conn.Write(h.append(s.buffer[:0]))
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN) {
		return nil
	}
	return err
}

// readOffer returns all of a Conn but its socket.
func readOffer(r *bufio.Reader) (Conn, error) {
	b, err := r.Peek(headerSize)
	if err != nil {
		return Conn{}, err
	}
	h, err := parseHeader(b)
	if err != nil {
		return Conn{}, err
	}
	if (h.kind != offerPlain && h.kind != offerTLS) || h.count > MaxPreread {
		return Conn{}, errProtocol
	}
	_, _ = r.Discard(headerSize)
	if b, err = r.Peek(peerSize); err != nil {
		return Conn{}, err
	}
	c := Conn{TLS: h.kind == offerTLS, Preread: make([]byte, h.count), Peer: parsePeer(b)}
	_, _ = r.Discard(peerSize)
	_, err = io.ReadFull(r, c.Preread)
	return c, err
}
