package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/master"
	"lintel/node/self"
)

// Node is one `lintel node`, and all that it starts.
type Node struct {
	Name, DataDir string
	// Log is the file that its processes write to.
	Log string
	// Its addresses, and API, are there from its first start, and never change.
	HTTP, HTTPS, Admin, Cluster, DNS string
	API                              *client.Client

	program self.Program
	args    []string
	// lives has each `lintel node` since the last Kill. None is waited for until then, so that the
	// id of its process group cannot pass to a stranger.
	lives  []*life
	paused bool
}

type life struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

func (n *Node) String() string { return n.Name }

// Start runs `lintel node`, with the same command line each time. It adopts whichever of the node's
// processes live. Only the first start waits, until the node has said where it listens.
func (n *Node) Start(ctx context.Context) error {
	if err := n.awaitVacant(ctx); err != nil {
		return err
	}
	log, err := os.OpenFile(n.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	l := &life{cmd: n.program.Command(n.args...), ended: make(chan struct{})}
	l.cmd.Stderr, l.cmd.Env, l.cmd.SysProcAttr = log, environment(), &syscall.SysProcAttr{Setpgid: true}
	out, err := l.cmd.StdoutPipe()
	if err == nil {
		err = l.cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start %v: %w", n, err)
	}
	n.lives, n.paused = append(n.lives, l), false
	banner := make(chan map[string]string, 1)
	go func() {
		defer close(l.ended)
		banner <- readBanner(out)
		_, _ = io.Copy(io.Discard, out) // until the process ends
	}()
	if n.API != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	select {
	case addresses := <-banner:
		if addresses == nil {
			said, _ := os.ReadFile(n.Log) // that it ended is news enough
			return fmt.Errorf("%v ended: %s", n, strings.TrimSpace(string(said)))
		}
		n.HTTP, n.HTTPS, n.Admin, n.Cluster = addresses["http"], addresses["https"], addresses["admin"], addresses["cluster"]
		n.API, err = client.New(n.Admin, "", "")
		return err
	case <-ctx.Done():
		return fmt.Errorf("%v did not start: %w", n, ctx.Err())
	}
}

// awaitVacant is for a start after Kill: a dying process drops its lock a moment before its sockets.
func (n *Node) awaitVacant(ctx context.Context) error {
	if n.API == nil || len(n.lives) > 0 {
		return nil
	}
	return Await(ctx, n.Name+" can listen again", func() error {
		if !isFree(n.HTTP) || !isFree(n.HTTPS) {
			return fmt.Errorf("%s or %s is in use", n.HTTP, n.HTTPS)
		}
		return nil
	})
}

// environment leaves out the user's variables, which are meant for a real node.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LINTEL_") || strings.HasPrefix(v, "NOTIFY_SOCKET=")
	})
}

// readBanner returns the addresses that a node prints, by their flags' names, or nil if it ends first.
func readBanner(out io.Reader) map[string]string {
	addresses := map[string]string{}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) == 2 {
			if addresses[words[0]] = words[1]; words[0] == "cluster" {
				return addresses
			}
		}
	}
	return nil
}

// Running reports whether its `lintel node` runs and is not paused.
func (n *Node) Running() bool {
	if len(n.lives) == 0 || n.paused {
		return false
	}
	select {
	case <-n.lives[len(n.lives)-1].ended:
		return false
	default:
		return true
	}
}

// AwaitReady waits until the node says that it can serve traffic.
func (n *Node) AwaitReady(ctx context.Context) error {
	return Await(ctx, n.Name+" is ready", func() error {
		response, err := n.API.Do(ctx, http.MethodGet, "/readyz", nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// Info asks the node about itself.
func (n *Node) Info(ctx context.Context) (api.Node, error) {
	return client.Get[api.Node](ctx, n.API, "/v1/node")
}

// PIDs asks the node for its processes of one role, in the order of their indexes.
func (n *Node) PIDs(ctx context.Context, role string) (pids []int, err error) {
	info, err := n.Info(ctx)
	for _, p := range info.Processes {
		if p.Role == role && p.PID > 0 {
			pids = append(pids, p.PID)
		}
	}
	return pids, err
}

// PauseNodeProcess freezes `lintel node` alone until Resume. The others serve on.
func (n *Node) PauseNodeProcess() {
	if n.Running() {
		_ = n.lives[len(n.lives)-1].cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
		n.paused = true
	}
}

// Resume undoes PauseNodeProcess.
func (n *Node) Resume() {
	n.signalAll(syscall.SIGCONT)
	n.paused = false
}

func (n *Node) signalAll(signal syscall.Signal) {
	for _, l := range n.lives {
		_ = syscall.Kill(-l.cmd.Process.Pid, signal) // the group may be empty
	}
}

// Kill kills every process of the nodes at once, as a power cut would, and returns when they have gone.
func Kill(nodes ...*Node) error {
	for _, n := range nodes {
		n.signalAll(syscall.SIGKILL)
	}
	failures := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, n := range nodes {
		all.Go(func() {
			for _, l := range n.lives {
				<-l.ended
				_ = l.cmd.Wait() // it was killed
			}
			n.lives = nil
			// The rest are not our children. This waits until they have let go of their locks.
			_, failures[i] = master.Stop(context.Background(), n.DataDir)
		})
	}
	all.Wait()
	return errors.Join(failures...)
}
