package runner

import (
	"bufio"
	"os"
	"syscall"
	"time"

	"lintel/node/runner/engine"
	"lintel/proxy/action/script"
)

const (
	// queuePatience bounds a call's wait for its turn, in a worker and again in a runner.
	queuePatience = time.Second
	// maxCompiled bounds the bytes of compiled scripts that a runner keeps, each taken as leastCompiled at least.
	maxCompiled   = 16 << 20
	leastCompiled = 16 << 10
	// busyGap is the pause between calls below which a runner has no time to give away.
	busyGap = 300 * time.Microsecond
	// partingPatience bounds the wait for a worker to take the last answer.
	partingPatience = 100 * time.Millisecond
)

// server answers the calls of all workers, one at a time. None of them can keep another waiting by its slowness.
type server struct {
	used  chan struct{} // holds a token until the master has been told
	stuck chan struct{} // closed when the process must end

	turn     chan struct{} // whoever has put a token here owns the rest
	engine   engine.Engine
	prepared time.Time
	compiled map[[32]byte]engine.Code
	size     int // of compiled
}

func newServer() *server {
	return &server{
		used: make(chan struct{}, 1), stuck: make(chan struct{}), turn: make(chan struct{}, 1),
		compiled: map[[32]byte]engine.Code{},
	}
}

// warmUp pays for first uses, so that no tenant's deadline does.
func (s *server) warmUp() error {
	code, err := s.engine.Compile(`async function handler(e) { console.log(e, /a+/.test("a"), new Date().toISOString()); return e }`)
	if err == nil {
		_, err = s.engine.Call(code, []byte(`{"a": [1, "b"]}`), script.MaxTimeout, script.DefaultMemory)
	}
	if err != nil {
		return err
	}
	return s.engine.Prepare()
}

func (s *server) serve(conn *os.File) {
	defer conn.Close()
	giveUp := func(used time.Duration) {
		_ = conn.SetWriteDeadline(time.Now().Add(partingPatience))
		_, _ = conn.Write(reply{script.Result{CPU: used}, script.ErrTimeout}.frame())
		close(s.stuck)
	}
	for from := bufio.NewReader(conn); ; {
		c, err := readCall(from)
		if err != nil {
			return
		}
		var unsent []byte
		if s.takeTurn() {
			rested := time.Since(s.prepared) > busyGap
			s.engine.Stuck = giveUp
			unsent = writeAtOnce(conn, s.answer(c).frame())
			if rested {
				yield() // or a worker on this core would wait for the next machine before it read its answer
			}
			s.endTurn()
		} else {
			unsent = reply{failure: script.ErrBusy}.frame()
		}
		if len(unsent) > 0 {
			if _, err := conn.Write(unsent); err != nil {
				return
			}
		}
		select {
		case s.used <- struct{}{}:
		default:
		}
	}
}

// writeAtOnce returns what it could not write without waiting for the worker.
func writeAtOnce(conn *os.File, frame []byte) []byte {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool { // the write of the rest meets any error again
			n, _ := syscall.Write(int(fd), frame)
			frame = frame[max(n, 0):]
			return true
		})
	}
	return frame
}

func (s *server) takeTurn() bool {
	select {
	case s.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case s.turn <- struct{}{}:
		return true
	case <-time.After(queuePatience):
		return false
	}
}

// endTurn gets the next machine ready while the answer travels.
func (s *server) endTurn() {
	select {
	case <-s.stuck: // the script came loose too late
		return
	default:
	}
	_ = s.engine.Prepare() // the next call tries again
	s.prepared = time.Now()
	<-s.turn
}

func (s *server) answer(c call) (p reply) {
	code, ok := s.compiled[c.script.Digest]
	if !ok {
		if !c.hasSource {
			return reply{failure: errUnknown}
		}
		if code, p.failure = s.engine.Compile(c.script.Source); p.failure != nil {
			return p
		}
		s.keep(c.script.Digest, code)
	}
	timeout, memory := c.script.Limits()
	p.Result, p.failure = s.engine.Call(code, c.event, timeout, memory)
	return p
}

// keep starts afresh when it is full. The scripts that are still in use are sent again.
func (s *server) keep(digest [32]byte, code engine.Code) {
	size := max(len(code), leastCompiled)
	if s.size += size; s.size > maxCompiled {
		clear(s.compiled)
		s.size = size
	}
	s.compiled[digest] = code
}
