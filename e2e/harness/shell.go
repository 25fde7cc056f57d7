package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Shell is one POSIX shell that is typed at, so its variables, directory and background jobs
// last from one command to the next. The build under test is its `lintel`. When the test ends it
// is killed, with all that it has started.
type Shell struct {
	process  *Command
	keyboard *os.File
	typed    int // commands so far
	status   int // of the last
}

// NewShell starts a shell in an empty directory, with these variables added to its environment.
func NewShell(t testing.TB, env ...string) *Shell {
	t.Helper()
	script := filepath.Join(Dir(t), "keyboard")
	if err := syscall.Mkfifo(script, 0o600); err != nil {
		t.Fatal(err)
	}
	keyboard, err := os.OpenFile(script, os.O_RDWR, 0) // for writing alone, it would wait for the shell
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })

	c := newCommand(t, Dir(t), []string{script})
	c.program = "/bin/sh"
	c.Env = append([]string{"PATH=" + filepath.Dir(suite.binary) + ":" + os.Getenv("PATH"), "TMPDIR=" + c.dir}, env...)
	c.Start()
	t.Cleanup(c.Kill)
	return &Shell{process: c, keyboard: keyboard}
}

// Type runs a command to its end, and returns what it showed on either stream, and its exit status.
func (s *Shell) Type(command string) (shown string, status int) {
	t := s.process.t
	t.Helper()
	s.typed++
	name := strconv.Itoa(s.typed)
	// The subshell gives $? the value that the command before left.
	const wrapped = "(exit %d); { %s\n} > '%s' 2>&1 < /dev/null; echo $? > '%[3]s.status'\n"
	if _, err := fmt.Fprintf(s.keyboard, wrapped, s.status, command, filepath.Join(s.process.outputs, name)); err != nil {
		t.Fatal(err)
	}
	s.process.await("the shell has run "+command, func() (err error) {
		if s.status, err = strconv.Atoi(strings.TrimSpace(s.process.output(name + ".status"))); err != nil {
			return fmt.Errorf("%q", s.process.output(name))
		}
		return nil
	})
	return s.process.output(name), s.status
}
