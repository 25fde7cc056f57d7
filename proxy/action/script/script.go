// Package script is what a worker needs of the processes that run tenants' JavaScript: a
// script, a way to call it, and the ways in which a call fails.
//
// It holds no state. A Script is never changed once it has been passed on.
package script

import (
	"errors"
	"fmt"
	"time"
)

// The bounds of a script and of one call.
const (
	DefaultTimeout = 10 * time.Millisecond
	MaxTimeout     = time.Second
	DefaultMemory  = 16 << 20
	MinMemory      = 1 << 20
	MaxMemory      = 64 << 20
	MaxSource      = 256 << 10
	// MaxEvent bounds the event, both as it is passed and as it is returned.
	MaxEvent = 1 << 20
	// MaxLogs is how many lines of console.log a call keeps.
	MaxLogs = 16
	// MaxText bounds a line of console.log and the message of an exception.
	MaxText = 1024
)

// The ways in which a call fails, beside *Exception.
var (
	ErrTimeout  = errors.New("the script ran past its deadline")
	ErrMemory   = errors.New("the script ran out of memory")
	ErrTooLarge = errors.New("the event is too large")
	// ErrLost is a runner that died during the call, or that sent what no runner may.
	ErrLost = errors.New("the runner was lost")
	// ErrUnavailable and ErrBusy say nothing of the script, which has not run.
	ErrUnavailable = errors.New("no runner could start")
	ErrBusy        = errors.New("the tenant's runners are too busy")
)

// Script is a tenant's program, which defines a global function handler(event).
type Script struct {
	// Digest is the SHA-256 of Source. Runners know a script by it.
	Digest [32]byte
	Source string
	// Timeout is the CPU time of one call, and Memory the bytes of its heap. Zero is the default.
	Timeout time.Duration
	Memory  int
}

// Limits returns the CPU time and the memory that a call may use.
func (s *Script) Limits() (timeout time.Duration, memory int) {
	timeout, memory = DefaultTimeout, DefaultMemory
	if s.Timeout > 0 {
		timeout = min(s.Timeout, MaxTimeout)
	}
	if s.Memory > 0 {
		memory = min(max(s.Memory, MinMemory), MaxMemory)
	}
	return timeout, memory
}

// Result is what a call left. One that failed may still have Logs and CPU.
type Result struct {
	// Event is what the handler returned, as JSON: null if it returned nothing. It is within
	// MaxEvent, and otherwise unchecked.
	Event []byte
	Logs  []string
	CPU   time.Duration
}

// Exception is what a script threw and did not catch.
type Exception struct {
	Message string
	// Line counts from 1, and is 0 if it is not known.
	Line int
}

func (e *Exception) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// Runners runs scripts. Its methods are safe for concurrent use.
type Runners interface {
	// Call runs handler(event) from clean state in a runner of that tenant. The event is JSON.
	// The error is an *Exception or one of this package's.
	Call(tenant string, s *Script, event []byte) (Result, error)
	// Warm has a runner made ready for the tenant if there is room for one. It does not wait.
	Warm(tenant string)
}
