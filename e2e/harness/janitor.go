package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitorVariable makes the test binary the janitor of the directory it names.
const janitorVariable = "HARNESS_JANITOR_OF"

// janitor is a process that waits for the test binary to end, in whatever way,
// then kills the process groups that are left and removes the suite's directory.
type janitor struct {
	cmd *exec.Cmd
	// orders has a line for each group: its id to watch it, negated to forget it.
	orders io.WriteCloser
}

func startJanitor(dir string) (*janitor, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), janitorVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &janitor{cmd: cmd, orders: orders}, cmd.Start()
}

func (j *janitor) watch(group int) { _, _ = fmt.Fprintln(j.orders, group) }

// forget must follow the end of a group, whose id may then be given to a stranger.
func (j *janitor) forget(group int) { _, _ = fmt.Fprintln(j.orders, -group) }

func (j *janitor) finish() {
	_ = j.orders.Close()
	_ = j.cmd.Wait()
}

func runJanitor(dir string) {
	groups := map[int]bool{}
	for {
		var order int
		if _, err := fmt.Fscanln(os.Stdin, &order); err != nil {
			break
		}
		if order > 0 {
			groups[order] = true
		} else {
			delete(groups, -order)
		}
	}
	for group := range groups {
		_ = killGroup(group)
	}
	_ = os.RemoveAll(dir)
}

// killGroup returns when the group's processes have let go of their ports and locks.
func killGroup(group int) error {
	return poll(Patience, func() error {
		err := groupEnded(group)
		if err != nil {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		return err
	})
}

func groupEnded(group int) error {
	living, err := livingMembers(group)
	if len(living) > 0 {
		return fmt.Errorf("still running: %q", living)
	}
	return err
}
