package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"lintel/node/ipc"
	"lintel/proxy/action/script"
)

const (
	// DefaultPoolSize is how many runners a node has at most, unless it is told otherwise.
	DefaultPoolSize = 32
	// MaxPoolSize is the most that it may be told.
	MaxPoolSize = 4096
	// MaxLanes is how many of them one tenant may have.
	MaxLanes = 4
	// IdleLife is how long a runner, or a worker's way to it, is kept unused.
	IdleLife = time.Minute

	// roomPatience bounds the wait for a seat in the pool, which is looked for every roomCheck.
	roomPatience = time.Second
	roomCheck    = 5 * time.Millisecond
	// retirePatience is how long a runner has to finish its call.
	retirePatience = 2 * script.MaxTimeout
)

// The calls from a worker to its master.
const (
	// callConnect answers with the runner's pid.
	callConnect ipc.Method[request, int] = "connect-runner"
	// callDiscard names a runner that has failed a call, so that nobody is sent to it again.
	callDiscard ipc.Method[int, ipc.None] = "discard-runner"
)

// request carries a socket for one of a tenant's runners.
type request struct {
	ipc.Descriptors
	Tenant string
	Lane   int
	// Optional takes no other's place, and waits for no room.
	Optional bool
}

// PoolConfig is what a Pool needs.
type PoolConfig struct {
	// Command prepares a process that calls Run with that index. It may block.
	Command  func(index int) *exec.Cmd
	Size     int
	IdleLife time.Duration
	Log      *slog.Logger
}

// Pool starts runners as they are asked for, and from then on keeps one spare until all is idle.
type Pool struct {
	config PoolConfig
	lives  sync.WaitGroup

	mu     sync.Mutex
	seats  []*process // nil where there is none
	rests  map[string]*rest
	broken error // why the last start failed, if it did
	retry  time.Time
	closed bool
}

// NewPool starts nothing.
func NewPool(config PoolConfig) *Pool {
	return &Pool{config: config, seats: make([]*process, config.Size), rests: map[string]*rest{}}
}

// Handlers answer the calls of a Client.
func (p *Pool) Handlers() []ipc.Handler {
	return []ipc.Handler{callConnect.Handle(p.connect), callDiscard.Handle(p.discard)}
}

// Info describes a runner. The spare has no Tenant.
type Info struct {
	Index, PID int
	Tenant     string
}

// Runners lists those that are up.
func (p *Pool) Runners() (list []Info) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.seats {
		if r != nil && r.up {
			list = append(list, Info{r.index, r.cmd.Process.Pid, r.tenant})
		}
	}
	return list
}

// Close kills the runners, and returns when they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, r := range p.seats {
		if r != nil && r.up {
			r.retiring = true
			r.signal(syscall.SIGKILL)
		}
	}
	p.mu.Unlock()
	p.lives.Wait()
}

func (p *Pool) connect(ctx context.Context, _ *ipc.Peer, req request) (pid int, err error) {
	defer req.Close()
	if len(req.FDs) != 1 || req.Tenant == "" || req.Lane < 0 || req.Lane >= MaxLanes {
		return 0, errors.New("a request for a runner needs a socket, a tenant and a lane")
	}
	var r, displaced *process
	for start := time.Now(); time.Since(start) < roomPatience && ctx.Err() == nil; time.Sleep(roomCheck) {
		if r, err = p.place(req, &displaced); err != nil {
			return 0, err
		} else if r == nil {
			continue
		}
		if <-r.started; r.failure != nil {
			return 0, r.failure
		}
		if r.pass(req.FDs[0]) == nil {
			return r.cmd.Process.Pid, nil
		}
		r.signal(syscall.SIGKILL)
	}
	return 0, script.ErrBusy
}

func (p *Pool) discard(_ context.Context, _ *ipc.Peer, pid int) (ipc.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.seats {
		if r != nil && r.up && r.cmd.Process.Pid == pid {
			r.lost = true
			r.signal(syscall.SIGKILL)
		}
	}
	return ipc.None{}, nil
}

// live holds a seat for r from its start to its end.
func (p *Pool) live(r *process) {
	err := r.start(p.config.Command(r.index))
	p.noteStart(r, err)
	close(r.started)
	if err != nil {
		return
	}
	idle := time.NewTicker(p.config.IdleLife / 4)
	defer idle.Stop()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		r.follow(func() { p.noteUse(r) })
	}()
	for {
		select {
		case <-idle.C:
			p.retireIfIdle(r)
		case <-gone:
			p.noteEnd(r)
			return
		}
	}
}

func (p *Pool) noteStart(r *process, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		if r.up, p.broken = true, nil; p.closed {
			r.retiring = true
			r.signal(syscall.SIGKILL)
		}
		return
	}
	if p.broken == nil {
		p.config.Log.Error("cannot start a runner", "error", err)
	}
	r.failure = fmt.Errorf("%w: %s", script.ErrUnavailable, err.Error())
	p.seats[r.index], p.broken, p.retry = nil, r.failure, time.Now().Add(retryPause)
}

func (p *Pool) noteUse(r *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.used = time.Now()
}

func (p *Pool) noteEnd(r *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seats[r.index] = nil
	if !r.retiring {
		p.config.Log.Warn("a runner ended", "tenant", r.tenant, "pid", r.cmd.Process.Pid, "cause", r.ending())
		p.rest(r.tenant)
	}
}

// retireIfIdle keeps the spare for as long as any runner has a tenant.
func (p *Pool) retireIfIdle(r *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(r.used) >= p.config.IdleLife && (r.tenant != "" || p.count(func(o *process) bool { return o.tenant != "" }) == 0) {
		r.retire()
	}
}
