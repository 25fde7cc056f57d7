package fleet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

// SweeperCommand is the hidden sub-command that must call Sweep.
const SweeperCommand = "sweeper"

// Sweep is the life of a sweeper. It makes a temporary directory, says which, and removes it when
// its owner ends in whatever way. A node's processes end when their directory has gone.
func Sweep(owner io.Reader, out io.Writer) error {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "lintel-fleet-")
	if err != nil {
		return err
	}
	fmt.Fprintln(out, dir)
	_, _ = io.Copy(io.Discard, owner) // any end will do
	// A node that still runs may add a file meanwhile.
	return Await(context.Background(), dir+" is removed", func() error { return os.RemoveAll(dir) })
}

type sweeper struct {
	cmd       *exec.Cmd
	leash     io.Closer
	complaint bytes.Buffer
}

func startSweeper() (s *sweeper, dir string, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	s = &sweeper{cmd: exec.Command(program, SweeperCommand)}
	s.cmd.Stderr, s.cmd.Env, s.cmd.SysProcAttr = &s.complaint, environment(), &syscall.SysProcAttr{Setpgid: true}
	if s.leash, err = s.cmd.StdinPipe(); err != nil {
		return nil, "", err
	}
	said, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, "", err
	}
	if dir, err = bufio.NewReader(said).ReadString('\n'); err != nil {
		if failure := s.finish(); failure != nil {
			err = failure
		}
		return nil, "", err
	}
	return s, strings.TrimSuffix(dir, "\n"), nil
}

func (s *sweeper) finish() error {
	_ = s.leash.Close()
	err := s.cmd.Wait()
	if err != nil && s.complaint.Len() > 0 {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(s.complaint.String()), "lintel: "))
	}
	return err
}
