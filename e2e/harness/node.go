package harness

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// An Option changes how nodes are started.
type Option func(*settings)

type settings struct {
	workers              int
	flags                []string
	token                string
	canaryBake, waveBake time.Duration
	preparations         []func(*Node)
}

// Workers sets the number of workers, which is otherwise 2.
func Workers(n int) Option { return func(s *settings) { s.workers = n } }

// Flags adds to the command line.
func Flags(flags ...string) Option {
	return func(s *settings) { s.flags = append(s.flags, flags...) }
}

// Token gives nodes an admin token, which their API then sends.
func Token(text string) Option {
	return func(s *settings) { s.token, s.flags = text, append(s.flags, "--admin-token", text) }
}

// Secret gives nodes a cluster secret.
func Secret(text string) Option { return Flags("--secret", text) }

// Prepare has a function called with each node, before its first start.
func Prepare(prepare func(*Node)) Option {
	return func(s *settings) { s.preparations = append(s.preparations, prepare) }
}

// Bakes sets a new cluster's bake times, which are otherwise the shortest allowed.
func Bakes(canary, wave time.Duration) Option {
	return func(s *settings) { s.canaryBake, s.waveBake = canary, wave }
}

func settle(options []Option) settings {
	s := settings{workers: 2, canaryBake: 200 * time.Millisecond, waveBake: 200 * time.Millisecond}
	for _, option := range options {
		option(&s)
	}
	return s
}

// Node is a `lintel node` with its own ports and data directory.
type Node struct {
	*Command
	Addresses
	API
	Name, DataDir string
	// DNS is where it answers DNS, if it does.
	DNS string

	t testing.TB
}

// NewNode prepares a node, and does not start it.
func NewNode(t testing.TB, name string, options ...Option) *Node {
	t.Helper()
	s, a, dir := settle(options), Reserve(t), Dir(t)
	n := &Node{Addresses: a, API: NewAPI(t, a.Admin).As(s.token), Name: name, DataDir: filepath.Join(dir, name), t: t}
	n.Command = newCommand(t, dir, append([]string{
		"node", "--name", name, "--data-dir", n.DataDir, "--workers", strconv.Itoa(s.workers),
		"--http", a.HTTP, "--https", a.HTTPS, "--admin", a.Admin, "--cluster", a.Cluster,
	}, s.flags...))
	for _, prepare := range s.preparations {
		prepare(n)
	}
	return n
}

func (n *Node) String() string { return n.Name }

// AwaitReady waits until the node says that it can serve traffic.
func (n *Node) AwaitReady() {
	n.t.Helper()
	n.await(n.Name+" is ready", func() error {
		r, err := n.Try(http.MethodGet, "/readyz", "")
		if err == nil && r.Status != http.StatusOK {
			return fmt.Errorf("%v", r)
		}
		return err
	})
}

// Restart stops the node if it runs, starts it with the same command line, and
// waits until it is ready.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Running() {
		n.Stop()
	}
	n.Start()
	n.AwaitReady()
}

// PID waits until the node lists a process of that role and index, and returns its id.
func (n *Node) PID(role string, index int) int {
	n.t.Helper()
	return n.AwaitReplacement(role, index, 0)
}

// AwaitReplacement is PID for a process other than old.
func (n *Node) AwaitReplacement(role string, index, old int) (pid int) {
	n.t.Helper()
	n.await(fmt.Sprintf("%s %d is a process other than %d", role, index, old), func() error {
		info, err := Get[NodeInfo](n.API, "/v1/node")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(info.Processes, func(p Process) bool {
			return p.Role == role && p.Index == index && p.PID > 0 && p.PID != old
		})
		if i < 0 {
			return fmt.Errorf("%+v", info.Processes)
		}
		pid = info.Processes[i].PID
		return nil
	})
	return pid
}

// Signal signals one of the node's processes, and returns its id.
func (n *Node) Signal(role string, index int, signal syscall.Signal) (pid int) {
	n.t.Helper()
	pid = n.PID(role, index)
	if group, err := syscall.Getpgid(pid); err != nil || !slices.Contains(n.groups, group) {
		n.t.Fatalf("%v names process %d as its %s, which has gone or is not in its process group (%v)", n, pid, role, err)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		n.t.Fatalf("signalling the %s of %v: %v", role, n, err)
	}
	return pid
}

// KillProcess kills one of the node's processes, and returns its id. After the
// role "node" the others live on, for Restart to adopt.
func (n *Node) KillProcess(role string, index int) (pid int) {
	n.t.Helper()
	pid = n.Signal(role, index, syscall.SIGKILL)
	if role == "node" {
		n.Wait()
	}
	return pid
}

// Visit asks the node for a host's front page, on a new connection.
func (n *Node) Visit(host string) Answer { return Visit(n.HTTP, host, "/") }

// AwaitAnswer waits until a visit gets that answer.
func (n *Node) AwaitAnswer(host string, want Answer) {
	n.t.Helper()
	Eventually(n.t, fmt.Sprintf("%v answers %v for %s", n, want, host), func() error {
		if got := n.Visit(host); got != want {
			return fmt.Errorf("%v", got)
		}
		return nil
	})
}
