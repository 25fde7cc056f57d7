package runner

import (
	"bytes"
	"crypto/sha256"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy/action/script"
	"lintel/proxy/shard"
)

// TestMain makes the test binary play a runner: DIR INDEX, and then what it should probe, if anything.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != rundir.Runner {
		os.Exit(m.Run())
	}
	if len(os.Args) > 4 {
		probeOnSignal(os.Args[4:])
	}
	index, _ := strconv.Atoi(os.Args[3])
	if Run(rundir.Dir(os.Args[2]), index) != nil {
		os.Exit(1)
	}
	syscall.Exit(0) // without the second that the race detector would wait
}

// rig is a master's Pool and a worker's Client, with real runners between them.
type rig struct {
	*Client
	t        *testing.T
	dir      rundir.Dir
	pool     *Pool
	listener *net.UnixListener
	log      bytes.Buffer // the Pool writes it under its lock
	// adapt, if set, changes each runner's command.
	adapt atomic.Pointer[func(*exec.Cmd)]
}

func newRig(t *testing.T, size int, idleLife time.Duration) *rig {
	t.Parallel()
	r := &rig{t: t, dir: rundir.Dir(t.TempDir())}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	r.pool = NewPool(PoolConfig{Size: size, IdleLife: idleLife, Log: slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &r.log), nil)), Command: func(index int) *exec.Cmd {
		cmd := exec.Command(program, rundir.Runner, string(r.dir), strconv.Itoa(index))
		if adapt := r.adapt.Load(); adapt != nil {
			(*adapt)(cmd)
		}
		return cmd
	}})
	if r.listener, err = ipc.Listen(r.dir.MasterSocket()); err != nil {
		t.Fatal(err)
	}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := r.listener.AcceptUnix(); err == nil; conn, err = r.listener.AcceptUnix() {
			ipc.NewPeer(conn, r.pool.Handlers()...)
		}
	})
	t.Cleanup(func() {
		_ = r.listener.Close()
		accepting.Wait()
		r.pool.Close()
	})
	r.Client = r.newWorker()
	return r
}

func (r *rig) newWorker() *Client {
	return NewClient(r.t.Context(), r.dir.MasterSocket(), new(shard.Stranded))
}

func (r *rig) startWith(adapt func(*exec.Cmd)) { r.adapt.Store(&adapt) }

func scriptOf(source string, timeout time.Duration) *script.Script {
	return &script.Script{Digest: sha256.Sum256([]byte(source)), Source: source, Timeout: timeout}
}

func echo() *script.Script { return scriptOf("const handler = e => e", script.MaxTimeout) }

// serve makes a call that must succeed, and returns the pid of the tenant's first runner.
func (r *rig) serve(tenant string) int {
	r.t.Helper()
	if got, err := r.Call(tenant, echo(), []byte("7")); err != nil || string(got.Event) != "7" {
		r.t.Fatalf("%s: got %s, %v", tenant, got.Event, err)
	}
	return r.pidOf(tenant)
}

// signal refuses a pid of 0, which would mean the whole process group.
func (r *rig) signal(pid int, s syscall.Signal) {
	r.t.Helper()
	if pid <= 0 || syscall.Kill(pid, s) != nil {
		r.t.Fatalf("cannot signal the runner %d", pid)
	}
}

func (r *rig) pidOf(tenant string) int {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if p := r.pool.serving(tenant, 0); p != nil && p.up {
		return p.cmd.Process.Pid
	}
	return 0
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("never true: " + what)
		}
	}
}
