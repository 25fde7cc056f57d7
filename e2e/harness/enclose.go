package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// enclosedVariable tells a test binary that it has namespaces of its own, and where lintel is built.
const enclosedVariable = "HARNESS_ENCLOSED_WITH"

// Enclosed reports whether this process was started by Enclose.
func Enclosed() bool { return os.Getenv(enclosedVariable) != "" }

// Enclose runs the test again, with these flags, in a process that has mounts of its own, and a
// network too if asked. What that makes there goes with its processes, however they end.
// An error means that the system does not allow it, and that nothing has run.
func Enclose(t *testing.T, network bool, flags ...string) error {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, append(flags, "-test.v", "-test.run=^"+t.Name()+"$")...)
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, fmt.Sprint("-test.timeout=", time.Until(deadline)))
	}
	if cmd.SysProcAttr, err = namespaces(network); err != nil {
		return err
	}
	var said bytes.Buffer
	cmd.Env = append(os.Environ(), enclosedVariable+"="+suite.binary)
	cmd.Stdout = io.MultiWriter(&said, t.Output())
	cmd.Stderr = cmd.Stdout

	runtime.LockOSThread() // the process is killed when the thread that started it ends
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("in its namespaces, the test ended with %v", err)
	}
	if !bytes.Contains(said.Bytes(), []byte("--- PASS: "+t.Name())) {
		t.Skip("it was skipped in its namespaces")
	}
	return nil
}
