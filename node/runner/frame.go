package runner

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"lintel/proxy/action/script"
)

// version opens every frame. The rest is numbers of 32 bits, and texts that follow their lengths.
const version = 1

var (
	errMalformed = errors.New("a malformed frame")
	// errUnknown asks for the call again, with its source.
	errUnknown = errors.New("the runner does not have the script")
)

// The outcome of a call is one of these, or firstFailure plus an index in failures.
const (
	returned = iota
	threw
	firstFailure
)

var failures = [...]error{errUnknown, script.ErrTimeout, script.ErrMemory, script.ErrTooLarge, script.ErrBusy, script.ErrLost}

// call is what a worker sends. Its Source is left out unless the runner has asked for it.
type call struct {
	script    script.Script
	hasSource bool
	event     []byte
}

func (c call) appendTo(b []byte) []byte {
	timeout, memory := c.script.Limits()
	b = appendNumbers(b, version, int(timeout.Microseconds()), memory)
	b = appendText(appendText(b, c.script.Digest[:]), c.event)
	if !c.hasSource {
		return appendNumbers(b, 0)
	}
	return appendText(appendNumbers(b, 1), c.script.Source)
}

func readCall(from io.Reader) (c call, err error) {
	r := open(from)
	c.script.Timeout = r.duration(script.MaxTimeout)
	c.script.Memory = r.number(script.MaxMemory)
	copy(c.script.Digest[:], r.text(len(c.script.Digest)))
	c.event = r.text(script.MaxEvent)
	if c.hasSource = r.number(1) == 1; c.hasSource {
		c.script.Source = string(r.text(script.MaxSource))
	}
	return c, r.err
}

// reply is what a runner answers.
type reply struct {
	script.Result
	failure error
}

// maxCPU is more than any call can use.
const maxCPU = time.Minute

func (p reply) frame() []byte {
	b := appendNumbers(nil, version, int(min(p.CPU, maxCPU).Microseconds()), len(p.Logs))
	for _, line := range p.Logs {
		b = appendText(b, line)
	}
	if p.failure == nil {
		return appendText(appendNumbers(b, returned), p.Event)
	}
	if thrown, ok := errors.AsType[*script.Exception](p.failure); ok {
		return appendText(appendNumbers(b, threw, thrown.Line), thrown.Message)
	}
	known := slices.Index(failures[:], p.failure)
	if known < 0 {
		known = slices.Index(failures[:], script.ErrLost)
	}
	return appendNumbers(b, firstFailure+known)
}

func readReply(from io.Reader) (p reply, err error) {
	r := open(from)
	p.CPU = r.duration(maxCPU)
	for range r.number(script.MaxLogs) {
		p.Logs = append(p.Logs, r.words())
	}
	switch outcome := r.number(firstFailure + len(failures) - 1); outcome {
	case returned:
		p.Event = r.text(script.MaxEvent)
	case threw:
		p.failure = &script.Exception{Line: r.number(script.MaxSource), Message: r.words()}
	default:
		p.failure = failures[outcome-firstFailure]
	}
	return p, r.err
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint32(b, uint32(n))
	}
	return b
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendNumbers(b, len(text)), text...)
}

// fields reads a frame. Each field has a bound, and after an error all are zero.
type fields struct {
	from    io.Reader
	err     error
	scratch [4]byte
}

func open(from io.Reader) *fields {
	r := &fields{from: from}
	if v := r.number(version); v != version {
		r.err = cmp.Or(r.err, fmt.Errorf("%w: version %d", errMalformed, v))
	}
	return r
}

func (r *fields) fill(b []byte) bool {
	if r.err == nil {
		_, r.err = io.ReadFull(r.from, b)
	}
	return r.err == nil
}

func (r *fields) number(most int) int {
	if !r.fill(r.scratch[:]) {
		return 0
	}
	n := binary.LittleEndian.Uint32(r.scratch[:])
	if n > uint32(most) {
		r.err = fmt.Errorf("%w: %d where %d is the most", errMalformed, n, most)
		return 0
	}
	return int(n)
}

func (r *fields) duration(most time.Duration) time.Duration {
	return time.Duration(r.number(int(most.Microseconds()))) * time.Microsecond
}

func (r *fields) text(most int) []byte {
	text := make([]byte, r.number(most))
	if !r.fill(text) {
		return nil
	}
	return text
}

func (r *fields) words() string { return strings.ToValidUTF8(string(r.text(script.MaxText)), "?") }
