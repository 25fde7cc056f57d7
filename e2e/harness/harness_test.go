package harness

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These tests check the checker. A shell stands in for lintel, so that it can
// misbehave on demand.
func TestMain(m *testing.M) {
	os.Exit(runSuite(m, func(binary string) error {
		return os.WriteFile(binary, []byte("#!/bin/sh\neval \"$1\"\n"), 0o700)
	}))
}

const (
	tidy   = `sleep 600 & trap 'kill $!; wait; exit 0' TERM; echo up; wait`
	untidy = `sleep 600 & trap 'exit 0' TERM; echo up; wait`
)

// witness is a test whose failures and clean-up another test can look at.
type witness struct {
	testing.TB
	cleanups []func()
	failed   bool
	said     string
}

func (w *witness) Cleanup(f func())                { w.cleanups = append(w.cleanups, f) }
func (w *witness) Failed() bool                    { return w.failed }
func (w *witness) Logf(format string, args ...any) { w.said += fmt.Sprintf(format, args...) }

func (w *witness) Errorf(format string, args ...any) {
	w.failed = true
	w.Logf(format, args...)
}

func TestCleanUpEndsEverythingAndReportsWhatWasWrong(t *testing.T) {
	for name, c := range map[string]struct{ script, complaint string }{
		"nothing":         {tidy, ""},
		"a child is left": {untidy, "sleep 600"},
		"a failed stop":   {`trap 'exit 3' TERM; sleep 600 & echo up; wait`, "exit status 3"},
		"a crash":         {`echo up; exit 2`, "exit status 2"},
		"a printed race":  {`echo "WARNING: DATA" RACE >&2; ` + tidy, "printed a data race"},
		"a logged race":   {`eval "$GORACE"; echo "read after" write >"$log_path.1"; ` + tidy, "read after write"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &witness{TB: t}
			command := Start(w, Dir(t), c.script)
			group := command.cmd.Process.Pid
			command.AwaitOutput("up")
			if name == "a crash" {
				<-command.exited
			}
			for _, cleanup := range slices.Backward(w.cleanups) {
				cleanup()
			}

			if w.failed != (c.complaint != "") || !strings.Contains(w.said, c.complaint) || w.failed != strings.Contains(w.said, ":\nup\n") {
				t.Errorf("said %q; want %q, and with it the output", w.said, c.complaint)
			}
			if err := groupEnded(group); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRunGivesOutputAndExitCode(t *testing.T) {
	t.Setenv("LINTEL_NAME", "from the developer's shell")
	got := Run(t, Dir(t), `echo "out$LINTEL_NAME"; echo err >&2; exit 4`)
	if want := (Result{Code: 4, Stdout: "out\n", Stderr: "err\n"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestKillReachesTheChildrenOfAnEarlierStart(t *testing.T) {
	command := Start(t, Dir(t), untidy)
	command.AwaitOutput("up")
	first := command.cmd.Process.Pid
	_ = command.cmd.Process.Signal(syscall.SIGKILL)
	command.Wait()
	command.Start()
	if groupEnded(first) == nil {
		t.Fatal("the first child did not outlive its parent")
	}
	command.Kill()
	if err := groupEnded(first); err != nil {
		t.Error(err)
	}
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	const victimVariable = "HARNESS_VICTIM"
	if os.Getenv(victimVariable) != "" {
		command := Start(t, Dir(t), untidy)
		command.AwaitOutput("up")
		fmt.Println(command.cmd.Process.Pid, suite.dir)
		time.Sleep(Patience)
		return
	}

	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"=1")
	stdout, _ := victim.StdoutPipe()
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	var group int
	var dir string
	_, err := fmt.Fscan(bufio.NewReader(stdout), &group, &dir)
	_ = victim.Process.Kill()
	_ = victim.Wait()
	if err != nil {
		t.Fatal(err)
	}
	Eventually(t, "its processes and files are gone", func() error {
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("%s exists", dir)
		}
		return groupEnded(group)
	})
}

func TestReservedAddressesAreNotGivenTwice(t *testing.T) {
	given := map[Addresses]bool{}
	for range 200 { // enough that chance alone would repeat one
		a := Reserve(t)
		if given[a] {
			t.Fatalf("%v was given twice", a)
		}
		given[a] = true
	}
}

func TestTrafficIsTalliedByNode(t *testing.T) {
	good, bad := NewOrigin(t, "good", http.StatusOK), NewOrigin(t, "bad", http.StatusInternalServerError)
	through := func(address string) *Node {
		return &Node{Addresses: Addresses{HTTP: strings.TrimPrefix(address, "http://")}}
	}
	a, b, down := through(good.URL), through(bad.URL), through(Reserve(t).HTTP)
	traffic := StartTraffic(t, "shop.test", a, b, down)
	traffic.Await(a, good.Answer(), 3)
	seen := traffic.Stop()

	if !seen[a].Only(good.Answer()) || seen[a][good.Answer()] != good.Requests() || !seen[b].Only(bad.Answer()) {
		t.Errorf("got %v and %v", seen[a], seen[b])
	}
	if seen[down].Only(good.Answer(), bad.Answer()) || (Tally{}).Only(good.Answer()) {
		t.Errorf("no answers passed for good ones: %v", seen[down])
	}
}
