package ipc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// MaxCalls bounds the unanswered calls in each direction. Further callers wait.
const MaxCalls = 4096

// ErrClosed fails the calls of a connection that has ended. They may or may not have run.
var ErrClosed = errors.New("the connection to the other process has ended")

// Peer is one end of a connection between two processes.
type Peer struct {
	conn     *net.UnixConn
	handlers map[string]Handler
	life     context.Context
	end      context.CancelCauseFunc
	outbox   chan frame
	room     chan struct{} // holds a token for each of our unanswered calls
	codec    codec

	mu       sync.Mutex
	lastCall uint64
	waiting  map[uint64]chan frame         // our calls
	serving  map[uint64]context.CancelFunc // theirs
}

// NewPeer takes over conn and answers calls on it until it ends.
func NewPeer(conn *net.UnixConn, handlers ...Handler) *Peer {
	p := &Peer{
		conn:     conn,
		handlers: make(map[string]Handler, len(handlers)),
		outbox:   make(chan frame),
		room:     make(chan struct{}, MaxCalls),
		waiting:  map[uint64]chan frame{},
		serving:  map[uint64]context.CancelFunc{},
	}
	for _, h := range handlers {
		p.handlers[h.method] = h
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	go p.read()
	go p.write()
	return p
}

// Done is closed when the connection has ended, as it does when the other process dies.
func (p *Peer) Done() <-chan struct{} { return p.life.Done() }

// Err says why the connection has ended, and is nil until then.
func (p *Peer) Err() error { return context.Cause(p.life) }

// Close ends the connection.
func (p *Peer) Close() { p.fail(net.ErrClosed) }

func (p *Peer) fail(cause error) {
	p.end(fmt.Errorf("%w: %s", ErrClosed, cause.Error()))
	_ = p.conn.Close()
}

func (p *Peer) call(ctx context.Context, method string, request payload) (payload, error) {
	if err := put(ctx, p, p.room, struct{}{}); err != nil {
		closeAll(request.fds)
		return payload{}, err
	}
	answer := make(chan frame, 1)
	p.mu.Lock()
	p.lastCall++
	id := p.lastCall
	p.waiting[id] = answer
	p.mu.Unlock()

	if err := p.send(ctx, frame{kind: kindCall, call: id, method: method, payload: request}); err != nil {
		p.finish(id)
		return payload{}, err
	}
	f, err := p.await(ctx, answer)
	if err != nil {
		go p.abandon(id, answer)
		return payload{}, err
	}
	if f.kind == kindReply {
		return f.payload, nil
	}
	failure, err := decode[remoteError](&p.codec, f.payload)
	if err != nil {
		return payload{}, err
	}
	return payload{}, failure
}

func (p *Peer) await(ctx context.Context, answer <-chan frame) (frame, error) {
	select {
	case f := <-answer:
		return f, nil
	case <-ctx.Done():
		return frame{}, ctx.Err()
	case <-p.Done():
		// An answer that came before the end counts.
		if len(answer) > 0 {
			return <-answer, nil
		}
		return frame{}, p.Err()
	}
}

// abandon cancels a call. It counts against MaxCalls until its handler has returned.
func (p *Peer) abandon(id uint64, answer <-chan frame) {
	_ = p.send(context.Background(), frame{kind: kindCancel, call: id})
	if f, err := p.await(context.Background(), answer); err == nil {
		closeAll(f.fds)
	}
}

// finish forgets one of our calls, and returns where its answer goes.
func (p *Peer) finish(id uint64) chan<- frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	answer, ok := p.waiting[id]
	if ok {
		delete(p.waiting, id)
		<-p.room
	}
	return answer
}

func (p *Peer) send(ctx context.Context, f frame) error {
	err := put(ctx, p, p.outbox, f)
	if err != nil {
		closeAll(f.fds)
	}
	return err
}

func put[T any](ctx context.Context, p *Peer, queue chan<- T, item T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case queue <- item:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-p.Done():
		return p.Err()
	}
}

// write is the only writer, so that a caller who gives up never leaves half a frame behind.
func (p *Peer) write() {
	for {
		select {
		case f := <-p.outbox:
			err := writeFrame(p.conn, f)
			closeAll(f.fds)
			if err != nil {
				p.fail(err)
			}
		case <-p.Done():
			return
		}
	}
}

func (p *Peer) read() {
	for {
		f, err := readFrame(p.conn)
		if err == nil {
			err = p.dispatch(f)
		}
		if err != nil {
			p.fail(err)
			return
		}
	}
}

func (p *Peer) dispatch(f frame) error {
	if f.kind == kindReply || f.kind == kindFailure {
		answer := p.finish(f.call)
		if answer == nil {
			closeAll(f.fds)
			return errors.New("an answer to no call")
		}
		answer <- f
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.kind == kindCancel {
		closeAll(f.fds)
		if cancel, ok := p.serving[f.call]; ok {
			cancel()
		}
		return nil
	}
	if len(p.serving) >= MaxCalls {
		closeAll(f.fds)
		return errors.New("too many calls at once")
	}
	ctx, cancel := context.WithCancel(p.life)
	p.serving[f.call] = cancel
	go func() {
		defer cancel()
		p.answer(ctx, f)
	}()
	return nil
}

func (p *Peer) answer(ctx context.Context, call frame) {
	reply := frame{kind: kindReply, call: call.call}
	var err error
	if h, ok := p.handlers[call.method]; ok {
		reply.payload, err = h.serve(ctx, p, call.payload)
	} else {
		closeAll(call.fds)
		err = fmt.Errorf("the other process does not know the call %q", call.method)
	}
	if err != nil {
		reply.kind = kindFailure
		if reply.payload, err = encode(&p.codec, describe(err)); err != nil {
			p.fail(err)
		}
	}
	p.mu.Lock()
	delete(p.serving, call.call)
	p.mu.Unlock()
	_ = p.send(context.Background(), reply) // if the connection has ended, nobody waits for it
}
