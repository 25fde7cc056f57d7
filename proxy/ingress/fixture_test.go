package ingress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/proxy/handoff"
	"lintel/proxy/handoff/handofftest"
	"lintel/proxy/shard"
)

const (
	workerSocketVariable = "INGRESS_TEST_SOCKET"
	workers              = 4
	tenantKey            = 42
	request              = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(workerSocketVariable); path != "" {
		runWorker(path, os.Args[1])
		return
	}
	m.Run()
}

// runWorker is a process that answers each connection with a line that gives
// its index and the TLS flag, then echoes the whole stream.
func runWorker(path, index string) {
	_ = os.Remove(path)
	l := must(net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path}))
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test, however that ends
		_ = l.Close()
	}()
	var open atomic.Int64
	_ = handoff.Receive(l, func(c handoff.Conn) {
		open.Add(1)
		go func() {
			defer open.Add(-1)
			defer c.Close()
			_, _ = fmt.Fprintf(c, "%s %v\n%s", index, c.TLS, c.Preread)
			_, _ = io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{c})
		}()
	}, func() handoff.Load { return handoff.Load{Connections: int(open.Load())} })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type oneTenant struct{}

func (oneTenant) Lookup(host []byte) (store.Ref, bool) {
	return store.Ref{Key: tenantKey}, string(host) == "a.test"
}

// node is an ingress in this process, and workers in their own.
type node struct {
	*Ingress
	t           *testing.T
	http, https string
	shard       []int // of a.test
	sockets     [workers]*net.UnixAddr
	processes   [workers]*exec.Cmd
}

func roomy() limits {
	return limits{headTimeout: time.Hour, workerWait: time.Hour, patience: time.Hour, connections: MaxWaiting, bytes: MaxWaitingBytes}
}

func startNode(t *testing.T, limits limits) *node { return startPlacedNode(t, limits, nil) }

func startPlacedNode(t *testing.T, limits limits, placements Placements) *node {
	handofftest.CheckLeaks(t)
	shards := shard.New("node", workers)
	n := &node{t: t, shard: shards.Append(nil, tenantKey)}
	for worker := range workers {
		n.sockets[worker] = handofftest.SocketPath(t)
		n.startWorker(worker)
	}
	n.Ingress = newIngress(Config{
		Hosts: oneTenant{}, Placements: placements, Shards: shards, Workers: workers, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		DialWorker: func(worker int) (*net.UnixConn, error) { return net.DialUnix("unix", nil, n.sockets[worker]) },
	}, limits)

	var serving sync.WaitGroup
	listen := func(tls bool) string {
		l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		serving.Go(func() {
			if err := n.Serve(l, tls); err != nil {
				t.Error(err)
			}
		})
		return l.Addr().String()
	}
	n.http, n.https = listen(false), listen(true)
	t.Cleanup(func() {
		_ = n.Shutdown(t.Context())
		serving.Wait()
	})
	for worker := range workers {
		n.awaitWorker(worker, true)
	}
	return n
}

func (n *node) startWorker(worker int) {
	cmd := exec.Command(must(os.Executable()), strconv.Itoa(worker))
	cmd.Env = append(os.Environ(), workerSocketVariable+"="+n.sockets[worker].Name)
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		n.t.Fatal(err)
	}
	n.processes[worker] = cmd
	n.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func (n *node) kill(workers ...int) {
	for _, worker := range workers {
		_ = n.processes[worker].Process.Kill()
		_ = n.processes[worker].Wait()
	}
}

func (n *node) freeze(worker int) {
	process := n.processes[worker].Process
	_ = process.Signal(syscall.SIGSTOP)
	must(syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil))
}

func (n *node) awaitWorker(worker int, ready bool) {
	n.t.Helper()
	handofftest.Eventually(n.t, fmt.Sprintf("worker %d's readiness is %v", worker, ready), func() bool {
		n.dispatcher.mu.Lock()
		defer n.dispatcher.mu.Unlock()
		h := n.dispatcher.seats[worker].health(time.Now())
		return (h.Ready && !h.Slow) == ready
	})
}

func (n *node) awaitLobby(seats int) {
	n.t.Helper()
	handofftest.Eventually(n.t, fmt.Sprintf("%d wait in the lobby", seats), func() bool {
		n.lobby.mu.Lock()
		defer n.lobby.mu.Unlock()
		return n.lobby.seats.Len() == seats
	})
}

func (n *node) awaitHeld(count int) {
	n.t.Helper()
	handofftest.Eventually(n.t, fmt.Sprintf("%d wait for a worker", count), func() bool {
		n.dispatcher.mu.Lock()
		defer n.dispatcher.mu.Unlock()
		return n.dispatcher.heldCount == count
	})
}

func (n *node) shutdown(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(n.t.Context(), timeout)
	defer cancel()
	return n.Shutdown(ctx)
}

// visitor is a client that remembers what it sent.
type visitor struct {
	*net.TCPConn
	t    *testing.T
	sent string
	tls  bool
}

func (n *node) visit(text string) *visitor    { return n.dial(n.http).say(text) }
func (n *node) visitTLS(text string) *visitor { return n.dial(n.https).say(text) }

func (n *node) dial(address string) *visitor {
	conn := must(net.Dial("tcp", address)).(*net.TCPConn)
	n.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(handofftest.Patience))
	return &visitor{TCPConn: conn, t: n.t, tls: address == n.https}
}

func (v *visitor) say(text string) *visitor {
	must(io.WriteString(v, text))
	v.sent += text
	return v
}

// worker returns who answered, having checked that it got every byte.
func (v *visitor) worker() (index int) {
	v.t.Helper()
	r := bufio.NewReader(v)
	line, err := r.ReadString('\n')
	var tls bool
	if _, scanErr := fmt.Sscan(line, &index, &tls); scanErr != nil {
		v.t.Fatalf("no worker answered: %q, %v", line, err)
	}
	var echo strings.Builder
	if _, err := io.CopyN(&echo, r, int64(len(v.sent))); echo.String() != v.sent || tls != v.tls {
		v.t.Fatalf("the worker got %.60q with TLS %v (%v), want %.60q", echo.String(), tls, err, v.sent)
	}
	return index
}

func (v *visitor) expectClosed() {
	v.t.Helper()
	if got, err := io.ReadAll(v); len(got) > 0 || os.IsTimeout(err) {
		v.t.Fatalf("got %q, %v; want the connection closed", got, err)
	}
}
