package runner

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lintel/proxy/action/script"
)

const (
	// startPatience bounds a worker's wait for a runner. The start itself may go on for
	// readyPatience, or a machine that is too slow for the first would never have one.
	startPatience = 3 * time.Second
	readyPatience = 15 * time.Second
	// passPatience bounds the wait for a runner to take a socket.
	passPatience = 100 * time.Millisecond
)

// process is a runner, as its master holds it.
type process struct {
	index int

	started chan struct{} // closed once the next three are set
	failure error
	cmd     *exec.Cmd
	control *net.UnixConn

	// The Pool's lock guards these.
	tenant         string // empty while it is the spare
	lane           int
	assigned, used time.Time
	up             bool
	retiring       bool // it has been asked to end
	lost           bool // it is dying unasked
}

// start returns once the runner is confined and ready. If it fails, no process is left.
func (p *process) start(cmd *exec.Cmd) error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	stdin := os.NewFile(uintptr(theirs), "control")
	cmd.Stdin, cmd.Stderr, cmd.Env = stdin, nil, []string{}
	err = cmd.Start()
	_ = stdin.Close()
	if err == nil {
		if err = awaitReady(ours); err != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
	if err != nil {
		_ = ours.Close()
		return err
	}
	p.cmd, p.control = cmd, ours
	return nil
}

func awaitReady(control *net.UnixConn) error {
	_ = control.SetReadDeadline(time.Now().Add(readyPatience))
	said := make([]byte, script.MaxText)
	n, err := control.Read(said)
	if err != nil {
		return fmt.Errorf("wait for the runner: %w", err)
	}
	if said[0] != ready {
		return errors.New(string(said[:n]))
	}
	return control.SetReadDeadline(time.Time{})
}

// follow calls used as the runner reports it, but no oftener than it should, and returns when the runner is gone.
func (p *process) follow(used func()) {
	go func() {
		for said := make([]byte, script.MaxText); ; time.Sleep(useInterval) {
			if _, err := p.control.Read(said); err != nil {
				p.signal(syscall.SIGKILL)
				return
			}
			used()
		}
	}()
	_ = p.cmd.Wait() // its ProcessState says how it ended
	_ = p.control.Close()
}

// ending says why a runner that was ready has ended. Being stuck is the only error that Run then returns.
func (p *process) ending() string {
	if p.cmd.ProcessState.ExitCode() == 1 {
		return errStuck.Error()
	}
	return p.cmd.ProcessState.String()
}

func (p *process) pass(socket int) error {
	_ = p.control.SetWriteDeadline(time.Now().Add(passPatience))
	_, _, err := p.control.WriteMsgUnix([]byte{0}, unix.UnixRights(socket), nil)
	return err
}

// signal does nothing to a process that has been waited for.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// socketPair returns one end for this process, and the other for the caller to pass on and close.
func socketPair() (ours *net.UnixConn, theirs int, err error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	file := os.NewFile(uintptr(fds[0]), "runner")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = unix.Close(fds[1])
		return nil, 0, err
	}
	return conn.(*net.UnixConn), fds[1], nil
}

// retire needs the Pool's lock.
func (p *process) retire() {
	p.retiring = true
	p.signal(Retire)
	time.AfterFunc(retirePatience, func() { p.signal(syscall.SIGKILL) })
}
