package managed

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// What compiled rules take of the heap, in bytes. TestMemoryIsCloseToTheHeap holds these to the truth.
const (
	sharedMemory = 7 << 20 // patterns and word lists, which Coraza keeps once for all levels
	levelMemory  = 3 << 20 // for each level that a set includes
	sieveMemory  = 8 << 20 // for each set, at most
)

// maxWait bounds the wait for the compiler, and that for a lane.
const maxWait = 10 * time.Second

// ErrBusy says that a request's inspection could not begin in time.
var ErrBusy = errors.New("the managed rules are too busy")

// Engines is one process's compiled rules. The zero value is ready, and has compiled nothing.
type Engines struct {
	mu     sync.Mutex
	levels [maxParanoia]*level
	lanes  lanes

	compiling sync.Mutex
	memory    atomic.Int64
	labour    labour
}

// level is the rules of one paranoia level.
type level struct {
	paranoia int
	holders  int // guarded by the Engines' mutex, as is counted
	counted  bool

	begin sync.Once
	ready chan struct{} // closed once rules or err is set
	rules *ruleSet
	err   error
}

// Engine is one tenant's use of the rules.
type Engine struct {
	all      *Engines
	level    *level
	settings Settings
	lanes    lanes
}

// Hold compiles nothing. The engine must be released, once.
func (e *Engines) Hold(s Settings) (*Engine, error) {
	if s.Paranoia < 1 || s.Paranoia > maxParanoia || s.Threshold < 1 || s.BodyLimit < 1 || s.BodyLimit > maxBodyLimit {
		return nil, fmt.Errorf("the managed rules cannot have paranoia level %d, threshold %d and body limit %d", s.Paranoia, s.Threshold, s.BodyLimit)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lanes == nil {
		e.lanes = make(lanes, max(1, runtime.GOMAXPROCS(0)-1))
	}
	l := e.levels[s.Paranoia-1]
	if l == nil {
		l = &level{paranoia: s.Paranoia, ready: make(chan struct{})}
		e.levels[s.Paranoia-1] = l
	}
	l.holders++
	return &Engine{all: e, level: l, settings: s, lanes: make(lanes, cap(e.lanes))}, nil
}

// Release lets go of the compiled rules, if nobody else holds them.
func (e *Engine) Release() { e.all.release(e.level) }

func (e *Engines) release(l *level) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l.holders--; l.holders > 0 {
		return
	}
	e.levels[l.paranoia-1] = nil
	if l.rules != nil {
		l.rules.close()
	}
	e.weigh()
}

// Memory is what the compiled rules take, in bytes.
func (e *Engines) Memory() int64 { return e.memory.Load() }

// Work grows while rules are compiled or run, so that a watchdog does not take either for a spin.
func (e *Engines) Work() uint64 { return e.labour.total() }

// weigh needs the mutex.
func (e *Engines) weigh() {
	var total int64
	for _, l := range e.levels {
		if l != nil && l.counted {
			total = max(total, sharedMemory) + levelMemory*int64(l.paranoia) + sieveMemory
		}
	}
	e.memory.Store(total)
}

// Warm has the rules compiled in the background, ahead of the first request.
func (e *Engine) Warm() { e.all.start(e.level) }

func (e *Engines) start(l *level) {
	l.begin.Do(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		l.holders++ // for the compiler, which may outlast everyone who waits
		l.counted = true
		e.weigh()
		go e.compile(l)
	})
}

// compiled waits for a level that the caller holds.
func (e *Engines) compiled(l *level) (*ruleSet, error) {
	select {
	case <-l.ready:
		return l.rules, l.err
	default:
	}
	e.start(l)
	select {
	case <-l.ready:
		return l.rules, l.err
	case <-time.After(maxWait):
		return nil, ErrBusy
	}
}

// compile takes one level at a time, which leaves the other processors to requests.
func (e *Engines) compile(l *level) {
	e.compiling.Lock()
	defer e.compiling.Unlock()
	stint := e.labour.begin(maxWait)
	l.rules, l.err = compile(l.paranoia)
	e.labour.end(stint)
	e.release(l)
	close(l.ready)
}
