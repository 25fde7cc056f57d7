package master

import (
	"encoding/json"
	"errors"
	"io"
	"syscall"
)

// ErrReported is what Run returns when it could not start, and has told its parent why.
var ErrReported = errors.New("the master could not start")

// startFailure is what a master that cannot start writes to its stdout.
type startFailure struct {
	Message string
	Address string // if it could not listen
	Errno   syscall.Errno
}

func report(parent io.Writer, err error) error {
	failure := startFailure{Message: err.Error()}
	if listening, ok := errors.AsType[*ListenError](err); ok {
		failure = startFailure{Message: listening.Err.Error(), Address: listening.Address}
	}
	failure.Errno, _ = errors.AsType[syscall.Errno](err)
	if json.NewEncoder(parent).Encode(failure) != nil {
		return err
	}
	return ErrReported
}

// reported returns the error in a master's stdout, or nil.
func reported(stdout []byte) (err error) {
	var failure startFailure
	switch parsed := json.Unmarshal(stdout, &failure) == nil; {
	case !parsed:
		return nil
	case failure.Address == "":
		return errors.New(failure.Message)
	case failure.Errno != 0:
		return &ListenError{Address: failure.Address, Err: failure.Errno}
	default:
		return &ListenError{Address: failure.Address, Err: errors.New(failure.Message)}
	}
}
