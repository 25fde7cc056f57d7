package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lintel/e2e/harness"
)

// systemd plays the service manager's part, by the unit that the package installs.
type systemd struct {
	t      *testing.T
	unit   map[string]string
	socket *net.UnixConn
	node   *harness.Node
}

func readUnit(t *testing.T, name string) map[string]string {
	text, err := os.ReadFile("../node/packaging/systemd/" + name)
	if err != nil {
		t.Fatal(err)
	}
	unit := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = value
	}
	return unit
}

func newSystemd(t *testing.T) *systemd {
	s := &systemd{t: t, unit: readUnit(t, "lintel.service"), node: harness.NewNode(t, "n1", harness.Workers(1))}
	expect(t, "Type", s.unit["Type"], "notify")
	path := filepath.Join(harness.Dir(t), "notify")
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	s.socket, s.node.Env = socket, []string{"NOTIFY_SOCKET=" + path}
	return s
}

// start returns when `systemctl start` would.
func (s *systemd) start() {
	s.t.Helper()
	s.node.Start()
	message := make([]byte, 1024)
	_ = s.socket.SetReadDeadline(time.Now().Add(harness.Patience))
	n, err := s.socket.Read(message)
	if err != nil {
		s.t.Fatal(err)
	}
	expectText(s.t, string(message[:n]), "READY=1\n", s.node.Admin)
	s.node.Do(http.MethodGet, "/healthz", "").Expect(s.t, http.StatusOK)
}

// signal sends what a setting names, and returns how the main process ended.
func (s *systemd) signal(setting string) (code int) {
	s.t.Helper()
	if err := syscall.Kill(s.node.ProcessID(), unix.SignalNum(s.unit[setting])); err != nil {
		s.t.Fatal(err)
	}
	return s.awaitEnd()
}

func (s *systemd) awaitEnd() (code int) {
	code = s.node.Wait().Code
	if s.unit["KillMode"] != "process" {
		s.node.SignalAll(syscall.SIGKILL)
	}
	return code
}

// sweep stops the second unit, and returns what its command said.
func (s *systemd) sweep() string {
	args := strings.Fields(readUnit(s.t, "lintel-sweep.service")["ExecStop"])[1:]
	return harness.Run(s.t, harness.Dir(s.t), append(args, "--data-dir", s.node.DataDir)...).Stdout
}

func TestUnderTheUnitOnlyAStopEndsTheWorkers(t *testing.T) {
	t.Parallel()
	s, origin := newSystemd(t), harness.NewOrigin(t, "origin", http.StatusOK)
	n := s.node
	s.start()
	n.AwaitReady()
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	serving, traffic := pids(n, "master", "ingress", "worker"), harness.StartTraffic(t, shop, n)

	expect(t, "the exit code at a restart", s.signal("RestartKillSignal"), 0)
	traffic.Await(n, origin.Answer(), 5)
	s.start()
	expect(t, "the processes after a restart", pids(n, "master", "ingress", "worker"), serving)

	n.Signal("node", 0, syscall.SIGKILL)
	s.awaitEnd()
	traffic.Await(n, origin.Answer(), 5)
	expect(t, "Restart", s.unit["Restart"], "on-failure")
	s.start()
	expect(t, "the processes after a crash", pids(n, "master", "ingress", "worker"), serving)

	expectText(t, s.sweep(), "no orphans") // a late one spares whoever has the directory now
	n.AwaitReady()
	n.Deploy("blog", origin.Document("blog.test"))
	expect(t, "a change after both", n.Visit("blog.test"), origin.Answer())
	expectNoFailedRequest(t, traffic, n, origin.Answer())

	expect(t, "the exit code at a stop", s.signal("KillSignal"), 0)
	n.AwaitCleanExit()

	// A stop that comes in the middle of a restart finds no main process.
	s.start()
	s.signal("RestartKillSignal")
	expectText(t, s.sweep(), "stopped")
	n.AwaitCleanExit()
}
