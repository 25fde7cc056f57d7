package taster

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pipeSize = 64 << 10
	// While more than fewVerdicts are owed, they are left to gather for gatherTime between reads.
	fewVerdicts = 32
	gatherTime  = time.Millisecond
)

// outlet is the pool's end of a taster's stdout. A taster writes each verdict by itself, and waking
// the master for each would cost a third as much as the tasting.
type outlet struct {
	pipe    *os.File
	owed    atomic.Int64 // verdicts
	drained bool         // by the last read
}

// newOutlet also returns the taster's end. It avoids os.Pipe, whose every write wakes Go's poller.
func newOutlet() (*outlet, *os.File, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return &outlet{pipe: os.NewFile(uintptr(ends[0]), "verdicts")}, os.NewFile(uintptr(ends[1]), "stdout"), nil
}

func (o *outlet) Read(p []byte) (int, error) {
	if o.drained && o.owed.Load() > fewVerdicts {
		time.Sleep(gatherTime)
	}
	n, err := o.pipe.Read(p)
	o.drained = n < pipeSize/2
	return n, err
}

func (o *outlet) close() { _ = o.pipe.Close() } // only read
