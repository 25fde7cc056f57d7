package spill

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// chunkSize fills one TLS record.
	chunkSize = 16 << 10
	// stallLimit bounds the wait for a reader to take one chunk.
	stallLimit = 5 * time.Minute
	// abandonedLimit bounds a client's silence once its worker has said all that it will. Until then the
	// worker bounds it, as it does a local client's.
	abandonedLimit = 30 * time.Second
	// lingerLimit is how long bytes that nobody will read are dropped, so that no reset overtakes a reply.
	lingerLimit = time.Second
)

// Socket is the client's connection at one end of a hop, and the worker's at the other.
type Socket interface {
	stream
	SetLinger(seconds int) error
}

type stream interface {
	net.Conn
	CloseWrite() error
}

// JoinClient splices the hop that Offer gave to its client, from whom preread has been read already. It
// returns, with both closed, when they have finished or ctx ends. It counts each chunk in moved.
func (h *Hop) JoinClient(ctx context.Context, client Socket, preread []byte, moved *atomic.Uint64) {
	s := &splice{hop: h, socket: client, client: client, worker: h.conn, moved: moved, abandonedLimit: abandonedLimit}
	s.run(ctx, preread)
}

// JoinWorker is JoinClient for the hop that Answer gave.
func (h *Hop) JoinWorker(ctx context.Context, worker Socket, moved *atomic.Uint64) {
	s := &splice{hop: h, socket: worker, client: h.conn, worker: worker, moved: moved, abandonedLimit: abandonedLimit}
	s.run(ctx, nil)
}

type splice struct {
	hop            *Hop
	socket         Socket
	client, worker stream // the same two, by where they lead
	moved          *atomic.Uint64
	abandonedLimit time.Duration
	abandoned      atomic.Bool
}

func (s *splice) run(ctx context.Context, preread []byte) {
	defer context.AfterFunc(ctx, s.reset)()
	var replies sync.WaitGroup
	replies.Go(func() {
		s.pump(s.client, s.worker, nil)
		s.abandoned.Store(true)
		s.boundSilence()
	})
	s.pump(s.worker, s.client, preread)
	replies.Wait()
	s.hop.cut()
	_ = s.socket.Close()
}

func (s *splice) boundSilence() {
	if s.abandoned.Load() {
		_ = s.client.SetReadDeadline(time.Now().Add(s.abandonedLimit))
	}
}

// pump writes chunk and then all of one direction, and passes on how that ended.
func (s *splice) pump(to, from stream, chunk []byte) {
	buffer := make([]byte, chunkSize)
	for readErr := error(nil); ; {
		switch err := s.write(to, chunk); {
		case errors.Is(err, syscall.EPIPE): // it closed in good order, and its last words may be on their way
			stop := time.AfterFunc(lingerLimit, func() { _ = from.SetReadDeadline(time.Now()) })
			_, _ = io.Copy(io.Discard, from)
			stop.Stop()
			return
		case err == nil && errors.Is(readErr, io.EOF):
			// If it is gone, the other direction finds out.
			if os.IsTimeout(to.CloseWrite()) {
				s.reset()
			}
			return
		case err == nil && os.IsTimeout(readErr): // abandoned; the reply was whole, so it is not reset
			return
		case err != nil || readErr != nil:
			s.reset()
			return
		}
		s.boundSilence()
		var n int
		n, readErr = from.Read(buffer)
		chunk = buffer[:n]
	}
}

func (s *splice) write(to stream, chunk []byte) error {
	if len(chunk) == 0 {
		return nil
	}
	s.moved.Add(1)
	_ = to.SetWriteDeadline(time.Now().Add(stallLimit))
	_, err := to.Write(chunk)
	return err
}

// reset ends both directions so that neither end can take what it has for the whole.
func (s *splice) reset() {
	s.hop.cut()
	_ = s.socket.SetLinger(0)
	_ = s.socket.Close()
}
