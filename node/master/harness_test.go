package master_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/node/taster"
)

const (
	nodeID   = "test-node"
	workers  = 3
	patience = 30 * time.Second
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var portsTried atomic.Int32

// freeAddress stays below the ports that the end-to-end tests reserve, and those that the kernel gives to clients.
func freeAddress(t *testing.T) string {
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+(os.Getpid()*97+int(portsTried.Add(1)))%2000)
		if l, err := net.Listen("tcp", address); err == nil {
			_ = l.Close()
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

// site is a data directory with the processes that serve it.
type site struct {
	*master.Client
	t      *testing.T
	ctx    context.Context
	config master.Config
	seen   master.Observation
}

func newSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	config := master.Config{DataDir: t.TempDir(), NodeID: nodeID, HTTP: freeAddress(t), HTTPS: freeAddress(t), Workers: workers}
	s := &site{t: t, ctx: ctx, config: config}
	t.Cleanup(func() {
		defer cancel()
		must(master.Stop(ctx, s.config.DataDir))(t)
		eventually(t, "no process is left", func() bool { return len(s.commandLines()) == 0 })
	})
	return s
}

func (s *site) attach() *site {
	s.t.Helper()
	client := must(master.Attach(s.ctx, s.config, slog.New(slog.DiscardHandler)))(s.t)
	s.t.Cleanup(func() {
		if err := client.Stop(s.ctx); err != nil {
			s.t.Error(err)
		}
	})
	s.Client = client
	return s
}

// startNode runs bareNode as the leader of a new process group, and returns once it has attached.
func (s *site) startNode(program, manner string, stderr io.Writer) *exec.Cmd {
	s.t.Helper()
	cmd := exec.Command(program, "node", s.config.DataDir, s.config.HTTP, s.config.HTTPS, manner)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = stderr
	stdout := must(cmd.StdoutPipe())(s.t)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_, _ = cmd.Process.Wait()
	})
	must(bufio.NewReader(stdout).ReadString('\n'))(s.t)
	return cmd
}

// commandLines asks ps for the processes of the data directory.
func (s *site) commandLines() map[int]string {
	lines := map[int]string{}
	for line := range strings.Lines(string(must(exec.Command("ps", "-axww", "-o", "pid=,args=").Output())(s.t))) {
		pid, args, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(args, "--data-dir "+s.config.DataDir) {
			lines[must(strconv.Atoi(pid))(s.t)] = strings.TrimSpace(args)
		}
	}
	return lines
}

// pid returns the process in a seat, or 0.
func (s *site) pid(role string, index int) int {
	holder := must(rundir.Of(s.config.DataDir).Holder(rundir.Seat{Role: role, Index: index}))(s.t)
	if holder == nil {
		return 0
	}
	defer holder.Close()
	return holder.PID
}

func (s *site) children() []int {
	pids := []int{s.pid(rundir.Ingress, 0)}
	for i := range s.config.Workers {
		pids = append(pids, s.pid(rundir.Worker, i))
	}
	return pids
}

func (s *site) signal(role string, index int, signal syscall.Signal) (pid int) {
	s.t.Helper()
	if pid = s.pid(role, index); pid == 0 {
		s.t.Fatalf("there is no %s %d", role, index)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		s.t.Fatal(err)
	}
	return pid
}

// replace signals a process, and waits until the master reports another in its place.
func (s *site) replace(role string, index int, signal syscall.Signal) (old int) {
	s.t.Helper()
	old = s.signal(role, index, signal)
	eventually(s.t, "the "+role+" is replaced", func() bool {
		return slices.ContainsFunc(s.status().Processes, func(p master.Process) bool {
			return p.Role == role && p.Index == index && p.PID != old
		})
	})
	return old
}

func (s *site) status() master.Status { return must(s.Status(s.ctx))(s.t) }

func (s *site) mark() string { return string(must(s.Condition(s.ctx))(s.t).Mark) }

func (s *site) placement(tenant string) master.Placement {
	s.t.Helper()
	placement, _, err := s.Tenant(s.ctx, tenant)
	return must(placement, err)(s.t)
}

// observe returns all that has been observed so far.
func (s *site) observe() master.Observation {
	more := must(s.Observe(s.ctx))(s.t)
	s.seen.Deaths = append(s.seen.Deaths, more.Deaths...)
	s.seen.Tallies = append(s.seen.Tallies, more.Tallies...)
	return s.seen
}

// trials admits a revision of each tenant, with the host NAME.test.
func (s *site) trials(revision uint64, origin string, tenants ...string) (changes []master.Change) {
	s.t.Helper()
	var samples []taster.Sample
	for _, tenant := range tenants {
		samples = append(samples, taster.Sample{Name: tenant, Document: fmt.Appendf(nil, `{"hosts": ["%s.test"], "origins": [%q]}`, tenant, origin)})
	}
	for _, verdict := range must(s.Taste(s.ctx, samples))(s.t) {
		if len(verdict.Errors) > 0 {
			s.t.Fatal(verdict.Errors)
		}
		changes = append(changes, master.Change{Tenant: verdict.Name, Revision: revision, Digest: verdict.Digest, Document: verdict.Document, Trial: true})
	}
	return changes
}

func (s *site) apply(changes []master.Change) {
	s.t.Helper()
	if refusals := must(s.Apply(s.ctx, changes, nil))(s.t); len(refusals) > 0 {
		s.t.Fatalf("refused: %+v", refusals)
	}
}

// get asks for a tenant's page on a new connection.
func (s *site) get(tenant string) (string, error) { return s.getPath(tenant, "/") }

func (s *site) getPath(tenant, path string) (string, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.config.HTTP+path, nil)
	if err != nil {
		return "", err
	}
	request.Host = tenant + ".test"
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", reply.StatusCode)
	}
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func (s *site) expect(tenant, want string) {
	s.t.Helper()
	if got, err := s.get(tenant); got != want {
		s.t.Fatalf("%s answered %q (%v), want %q", tenant, got, err, want)
	}
}

// traffic sends one request after another. The function that it returns waits for ten more, and gives the failures.
func (s *site) traffic(tenant string) (stop func() []error) {
	var (
		wg       sync.WaitGroup
		stopping atomic.Bool
		failures []error
	)
	wg.Go(func() {
		for left := 10; left > 0 && s.ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if _, err := s.get(tenant); err != nil {
				failures = append(failures, err)
			}
			if stopping.Load() {
				left--
			}
		}
	})
	return func() []error {
		stopping.Store(true)
		wg.Wait()
		return failures
	}
}

func origin(t *testing.T, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	return server.URL
}
