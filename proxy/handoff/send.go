package handoff

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxInFlight is the most offers that one worker may leave unanswered.
	MaxInFlight = 64
	// StallAfter is how long a worker may owe an answer before it gets no more
	// offers. It can be short, as the next answer ends the stall.
	StallAfter = 25 * time.Millisecond
	// restAfterDecline is how long a worker is left alone after it declines.
	restAfterDecline = 100 * time.Millisecond
)

// An Offer is a connection on its way to a worker. After Send has accepted it,
// the Sender calls exactly one of Release and Return, with no lock held.
type Offer interface {
	// Socket gives a non-blocking descriptor, whether it came in on the HTTPS
	// listener, and the bytes read from it, MaxPreread at most.
	Socket() (fd int, tls bool, preread []byte)
	// Peer gives the client that a PROXY header named, or else zero.
	Peer() netip.AddrPort
	// Release says that the worker has the connection, or yet may. The caller
	// closes its copy.
	Release()
	// Return says that the worker will never read it. It may be offered again.
	Return()
}

// flight is an offer that has yet to be answered.
type flight struct {
	offer  Offer // nil once it is recalled
	number uint64
	sent   time.Time
}

// Sender is the ingress's end of a session with one worker.
type Sender struct {
	conn     *net.UnixConn
	raw      syscall.RawConn
	patience time.Duration
	turn     turn

	mu        sync.Mutex
	open      bool      // the worker has greeted, and the session has not ended
	load      Load      // as last reported
	inFlight  []flight  // oldest first
	owedSince time.Time // the later of the last answer and the oldest offer in flight
	restUntil time.Time
	spilled   bool // the newest offer did not fit in the socket, and a goroutine writes its rest
	message   []byte
	rights    []byte

	sent          uint64        // offers so far
	watching      bool          // recall is due to run
	lastDelay     time.Duration // from the last offer that was answered to its answer
	slowUntil     time.Time
	pressureSince time.Time
}

// NewSender takes over conn. The caller must call Run. Offers are recalled from a worker that
// has been silent for as long as patience.
func NewSender(conn *net.UnixConn, patience time.Duration) (*Sender, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, fmt.Errorf("handoff: %w", err)
	}
	s := &Sender{conn: conn, raw: raw, patience: patience, rights: unix.UnixRights(0)}
	s.shareTurn()
	return s, nil
}

func (s *Sender) ready(now time.Time) bool {
	stalled := len(s.inFlight) > 0 && now.Sub(s.owedSince) > StallAfter
	return s.open && !stalled && !s.spilled && len(s.inFlight) < MaxInFlight && !now.Before(s.restUntil)
}

// Send offers a connection to the worker, and never blocks. If it returns
// false, nothing was sent and the connection is still the caller's.
func (s *Sender) Send(o Offer, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ready(now) || !s.write(o) {
		return false
	}
	if len(s.inFlight) == 0 {
		s.owedSince = now
	}
	s.inFlight = append(s.inFlight, flight{offer: o, number: s.sent, sent: now})
	s.sent++
	s.watch(s.patience)
	return true
}

// write reports whether the descriptor went out. A failure says nothing about
// earlier offers, whose answers may still be waiting to be read.
func (s *Sender) write(o Offer) bool {
	fd, tls, preread := o.Socket()
	h := header{kind: offerPlain, count: len(preread)}
	if tls {
		h.kind = offerTLS
	}
	s.message = append(appendPeer(h.append(s.message[:0]), o.Peer()), preread...)
	binary.NativeEndian.PutUint32(s.rights[unix.CmsgLen(0):], uint32(fd))

	sent := 0
	_ = s.raw.Control(func(session uintptr) {
		sent, _ = unix.SendmsgN(int(session), s.message, s.rights, nil, 0)
	})
	if sent > 0 && sent < len(s.message) {
		s.spilled = true
		rest := bytes.Clone(s.message[sent:])
		go func() { _, _ = s.conn.Write(rest) }() // fails only when the session ends, which Run sees
	}
	return sent > 0
}

// Run reads the worker's answers until the session ends, and calls heard after
// each batch of them. It returns nil if the worker died or left. By then every
// offer has been released or returned.
func (s *Sender) Run(heard func()) error {
	err := s.readAnswers(heard)
	_ = s.conn.Close()

	s.mu.Lock()
	unanswered := slices.DeleteFunc(s.inFlight, func(f flight) bool { return f.offer == nil })
	s.open, s.inFlight, s.load = false, nil, Load{}
	s.mu.Unlock()
	s.turn.close()

	// A reset is an EOF from a worker that left offers unread. It is reported
	// only after all of the worker's answers.
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		for _, f := range unanswered {
			f.offer.Return()
		}
		return nil
	}
	for _, f := range unanswered {
		f.offer.Release()
	}
	return err
}

// Close ends the session. A living worker still serves what was sent to it.
func (s *Sender) Close() error { return s.conn.Close() }

func (s *Sender) readAnswers(heard func()) error {
	answers := bufio.NewReaderSize(s.conn, MaxInFlight*headerSize)
	for {
		b, err := answers.Peek(headerSize)
		if err != nil {
			return err
		}
		h, err := parseHeader(b)
		if err != nil {
			return err
		}
		_, _ = answers.Discard(headerSize)

		o, err := s.note(h)
		switch {
		case err != nil:
			return err
		case o == nil:
		case h.kind == taken:
			o.Release()
		case h.kind == declined:
			o.Return()
		}
		if answers.Buffered() < headerSize {
			heard()
		}
	}
}

// note records an answer, and returns the offer that it settles, if any.
func (s *Sender) note(h header) (Offer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if h.pressure != s.load.Pressure {
		s.pressureSince = now
	}
	s.load = Load{Connections: h.count, Pressure: h.pressure, Causes: h.causes}
	if h.kind == loadReport {
		s.open = true
		return nil, nil
	}
	if (h.kind != taken && h.kind != declined) || len(s.inFlight) == 0 {
		return nil, fmt.Errorf("%w: unexpected answer of kind %d", errProtocol, h.kind)
	}

	f := s.inFlight[0]
	s.inFlight = slices.Delete(s.inFlight, 0, 1)
	s.spilled = s.spilled && len(s.inFlight) > 0
	s.owedSince, s.lastDelay = now, now.Sub(f.sent)
	if s.lastDelay > StallAfter {
		s.slowUntil = now.Add(slowFor)
	}
	if h.kind == declined && f.offer != nil {
		s.restUntil = now.Add(restAfterDecline)
	}
	return f.offer, nil
}
