// Package ipc carries typed calls between the processes of one node, over unix sockets.
//
// A call takes one declaration and one handler:
//
//	const Greet ipc.Method[Name, Greeting] = "greet"
//
//	peer := ipc.NewPeer(conn, Greet.Handle(greet))  // in one process
//	greeting, err := Greet.Call(ctx, peer, name)    // in the other
//
// Both ends of a connection may call, from any number of goroutines, and each call is handled in
// a goroutine of its own. Messages are gob-encoded, so fields may be added without a new Version;
// an empty slice arrives as nil. A call returns when its context ends, even if the other process
// is stopped, and its handler's context is then cancelled. A frame that is malformed or of another
// Version ends the connection, and with it every call, with ErrClosed.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Method is the name of a call that takes an In and returns an Out.
type Method[In, Out any] string

// None is the message of a call that takes or returns nothing.
type None struct{}

// Handler answers one Method.
type Handler struct {
	method string
	serve  func(context.Context, *Peer, payload) (payload, error)
}

// Handle makes a Handler of f, which is also told who calls.
func (m Method[In, Out]) Handle(f func(ctx context.Context, caller *Peer, in In) (Out, error)) Handler {
	return Handler{string(m), func(ctx context.Context, caller *Peer, request payload) (payload, error) {
		in, err := decode[In](&caller.codec, request)
		if err != nil {
			return payload{}, err
		}
		out, err := f(ctx, caller, in)
		if err != nil {
			return payload{}, err
		}
		return encode(&caller.codec, out)
	}}
}

// Call runs the method in the process at the other end of p.
func (m Method[In, Out]) Call(ctx context.Context, p *Peer, in In) (out Out, err error) {
	request, err := encode(&p.codec, in)
	if err != nil {
		return out, fmt.Errorf("%s: %w", m, err)
	}
	reply, err := p.call(ctx, string(m), request)
	if err != nil {
		return out, err
	}
	return decode[Out](&p.codec, reply)
}

// payload is an encoded message. Whoever holds it owns its descriptors.
type payload struct {
	body []byte
	fds  []int
}

func encode[T any](codec *codec, message T) (payload, error) {
	body, err := marshal(codec, message)
	if err != nil {
		return payload{}, err
	}
	if len(body) > MaxMessageSize {
		return payload{}, fmt.Errorf("%w: %d bytes, over the limit of %d", ErrTooLarge, len(body), MaxMessageSize)
	}
	p := payload{body: body}
	c, ok := any(&message).(carrier)
	if !ok {
		return p, nil
	}
	if len(c.descriptors().FDs) > maxDescriptors {
		return payload{}, fmt.Errorf("%w: more than %d descriptors", ErrTooLarge, maxDescriptors)
	}
	// The frame may still be waiting to be written when the sender closes its own.
	copies, err := c.descriptors().Dup()
	p.fds = copies.FDs
	return p, err
}

func decode[T any](codec *codec, p payload) (T, error) {
	message, err := unmarshal[T](codec, p.body)
	if c, ok := any(&message).(carrier); ok && err == nil {
		c.descriptors().FDs = p.fds
	} else {
		closeAll(p.fds)
	}
	return message, err
}

// remoteError is a handler's error, as its caller sees it.
type remoteError struct {
	// Chain holds the text of the error and of each one that it wraps.
	Chain []string
}

const maxErrorText = 4 << 10

func describe(err error) remoteError {
	var e remoteError
	for ; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		e.Chain = append(e.Chain, text[:min(len(text), maxErrorText)])
	}
	return e
}

func (e remoteError) Error() string {
	if len(e.Chain) == 0 {
		return "the call failed"
	}
	return e.Chain[0]
}

// Is lets sentinel errors cross the socket, by their text. ErrClosed does not: it always
// speaks of the caller's own connection.
func (e remoteError) Is(target error) bool {
	return !errors.Is(target, ErrClosed) && slices.Contains(e.Chain, target.Error())
}
