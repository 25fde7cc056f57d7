package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// maxLogShown is how much of the end of a command's output a failed test prints.
const maxLogShown = 32 << 10

// Command is a lintel command line, and every process that running it has made.
//
// When its test ends it is stopped as by Stop, if it runs, and then killed. The
// test fails if the command failed unobserved or a process reported a data race.
type Command struct {
	// Env is added to the environment of each start.
	Env []string

	t       testing.TB
	dir     string
	args    []string
	outputs string // a directory: files, unlike pipes, need no reader and outlive restarts

	program  string   // if it is not the build under test
	launcher []string // a command that becomes lintel, if there is one
	pid      atomic.Int64

	// groups has one for each start, since a node that is restarted adopts the
	// children of the one before.
	groups   []int
	cmd      *exec.Cmd
	exited   chan struct{}
	observed bool // the test knows how the latest start ended
}

// Result is how a command ended.
type Result struct {
	Code           int // -1 if by a signal
	Stdout, Stderr string
}

// Start runs lintel in dir with exactly these arguments, and does not wait.
func Start(t testing.TB, dir string, args ...string) *Command {
	t.Helper()
	c := newCommand(t, dir, args)
	c.Start()
	return c
}

// Run runs lintel in dir to its end.
func Run(t testing.TB, dir string, args ...string) Result {
	t.Helper()
	return Start(t, dir, args...).Wait()
}

func newCommand(t testing.TB, dir string, args []string) *Command {
	c := &Command{t: t, dir: dir, args: args, outputs: Dir(t)}
	t.Cleanup(c.cleanUp)
	return c
}

func (c *Command) String() string { return "lintel " + strings.Join(c.args, " ") }

// Start runs the command line, for the first time or again, and does not wait.
func (c *Command) Start() {
	c.t.Helper()
	if c.Running() {
		c.t.Fatalf("%v is running already", c)
	}
	stdout, stderr := c.openOutput("stdout"), c.openOutput("stderr")
	defer stdout.Close()
	defer stderr.Close()

	cmd := exec.Command(cmp.Or(c.program, suite.binary), c.args...)
	if c.launcher != nil {
		cmd = exec.Command(c.launcher[0], slices.Concat(c.launcher[1:], cmd.Args)...)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LINTEL_") })
	cmd.Env = append(cmd.Env, `GORACE=atexit_sleep_ms=0 log_path="`+filepath.Join(c.outputs, "race")+`"`)
	cmd.Env = append(cmd.Env, c.Env...)
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.pid.Store(int64(cmd.Process.Pid))
	suite.janitor.watch(cmd.Process.Pid)

	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	c.cmd, c.exited, c.observed = cmd, exited, false
	c.groups = append(c.groups, cmd.Process.Pid)
}

// ProcessID is that of the command's own process, at its latest start. Any goroutine may ask.
func (c *Command) ProcessID() int { return int(c.pid.Load()) }

// Running reports whether the command's own process lives, whatever its children do.
func (c *Command) Running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return c.cmd != nil
	}
}

// Wait waits until the command's own process ends.
func (c *Command) Wait() Result {
	c.t.Helper()
	if err := c.wait(); err != nil {
		c.t.Fatalf("%v: %v", c, err)
	}
	return Result{Code: c.cmd.ProcessState.ExitCode(), Stdout: c.output("stdout"), Stderr: c.output("stderr")}
}

func (c *Command) wait() error {
	select {
	case <-c.exited:
		c.observed = true
		return nil
	case <-time.After(Patience):
		return fmt.Errorf("still running after %v", Patience)
	}
}

// Stop sends SIGTERM to the command's own process. It fails the test unless
// that exits without an error and leaves no process behind.
func (c *Command) Stop() {
	c.t.Helper()
	if err := c.stop(); err != nil {
		c.t.Fatalf("stopping %v: %v", c, err)
	}
}

func (c *Command) stop() error {
	if !c.Running() {
		return errors.New("it is not running")
	}
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	return c.awaitCleanExit()
}

// AwaitCleanExit is Stop for a command that has been told to end some other way.
func (c *Command) AwaitCleanExit() {
	c.t.Helper()
	if err := c.awaitCleanExit(); err != nil {
		c.t.Fatalf("%v: %v", c, err)
	}
}

func (c *Command) awaitCleanExit() error {
	if err := c.wait(); err != nil {
		return err
	}
	if !c.cmd.ProcessState.Success() {
		return fmt.Errorf("it ended with %v", c.cmd.ProcessState)
	}
	// A child that has closed its sockets may need a moment more to be gone.
	const grace = 2 * time.Second
	return c.endGroups(func(group int) error {
		return poll(grace, func() error { return groupEnded(group) })
	})
}

// Kill ends all of the command's processes at once, as a power cut would.
func (c *Command) Kill() {
	c.t.Helper()
	if err := c.kill(); err != nil {
		c.t.Fatalf("killing %v: %v", c, err)
	}
}

func (c *Command) kill() error {
	c.SignalAll(syscall.SIGKILL)
	if err := c.endGroups(killGroup); err != nil {
		return err
	}
	return c.wait()
}

func (c *Command) endGroups(end func(group int) error) error {
	for ; len(c.groups) > 0; c.groups = c.groups[1:] {
		if err := end(c.groups[0]); err != nil {
			return err
		}
		suite.janitor.forget(c.groups[0])
	}
	return nil
}

// SignalAll signals all of the command's processes, as Ctrl-C does with SIGINT.
func (c *Command) SignalAll(signal syscall.Signal) {
	for _, group := range c.groups {
		_ = syscall.Kill(-group, signal)
	}
}

// Output returns all that has been written to stdout, then to stderr, over all starts.
func (c *Command) Output() string { return c.output("stdout") + c.output("stderr") }

// AwaitOutput waits until Output matches, and returns the match and its groups.
func (c *Command) AwaitOutput(pattern string) (match []string) {
	c.t.Helper()
	expression := regexp.MustCompile(pattern)
	c.await("it prints "+pattern, func() error {
		if match = expression.FindStringSubmatch(c.Output()); match == nil {
			return errors.New("no match")
		}
		return nil
	})
	return match
}

// await is Eventually, but gives up as soon as the command has ended.
func (c *Command) await(what string, check func() error) {
	c.t.Helper()
	Eventually(c.t, fmt.Sprintf("%s (%v)", what, c), func() error {
		c.t.Helper()
		running := c.Running()
		err := check()
		if err != nil && !running {
			c.t.Fatalf("%v ended while waiting until %s; last seen: %v", c, what, err)
		}
		return err
	})
}

func (c *Command) openOutput(name string) *os.File {
	file, err := os.OpenFile(filepath.Join(c.outputs, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		c.t.Fatal(err)
	}
	return file
}

func (c *Command) output(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.outputs, name))
	return string(text)
}

// finish ends every process, gracefully if it can. It may run on any goroutine.
func (c *Command) finish() {
	if c.cmd == nil {
		return
	}
	c.SignalAll(syscall.SIGCONT)
	if c.Running() {
		if err := c.stop(); err != nil {
			c.t.Errorf("stopping %v: %v", c, err)
		}
	} else if !c.observed && !c.cmd.ProcessState.Success() {
		c.t.Errorf("%v ended by itself, with %v", c, c.cmd.ProcessState)
	}
	if err := c.kill(); err != nil {
		c.t.Errorf("killing %v: %v", c, err)
	}
}

func (c *Command) cleanUp() {
	c.finish()
	reports, _ := filepath.Glob(filepath.Join(c.outputs, "race.*"))
	for _, report := range reports {
		c.t.Errorf("the race detector, in %v:\n%s", c, c.output(filepath.Base(report)))
	}
	output := c.Output()
	if strings.Contains(output, "WARNING: DATA RACE") { // from a process that did not inherit GORACE
		c.t.Errorf("%v printed a data race", c)
	}
	if c.t.Failed() {
		c.t.Logf("the output of %v:\n%s", c, output[max(0, len(output)-maxLogShown):])
	}
}
