// Package harness runs the real lintel binary for tests: single commands,
// nodes and whole clusters, with origins behind them and traffic through them.
//
// A test package calls Main from its TestMain. Tests may be parallel, with each
// other and with other packages'. Whatever has a testing.TB fails that test
// when it cannot do its job, so call it from the test's own goroutine; Try and
// Get return errors instead, and may be called from any.
//
// No process outlives its test. Each command gets a process group, which the
// test's clean-up ends; if the test binary dies first, a janitor process does.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

const (
	// Patience bounds every wait. It is sized for a busy machine under the race
	// detector, and costs a passing test nothing.
	Patience = 60 * time.Second

	pollInterval = 20 * time.Millisecond
)

// suite is set once, before any test runs: package testing has no way to pass
// a value from TestMain to the tests.
var suite struct {
	dir     string // holds all that the tests write
	binary  string
	janitor *janitor

	variant    sync.Once
	variantErr error
}

// Main builds the binary, with the race detector if the tests have it, runs the
// tests and exits. Run them with -count=1: the test cache cannot see that they
// depend on the binary's source.
func Main(m *testing.M) { os.Exit(runSuite(m, build)) }

func runSuite(m *testing.M, build func(binary string) error) int {
	if dir := os.Getenv(janitorVariable); dir != "" {
		runJanitor(dir)
		return 0
	}
	fail := func(err error) int {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}

	var err error
	if suite.dir, err = os.MkdirTemp("", "lintel-e2e-"); err != nil {
		return fail(err)
	}
	if suite.janitor, err = startJanitor(suite.dir); err != nil {
		return fail(err)
	}
	defer suite.janitor.finish()
	if Enclosed() {
		suite.binary = os.Getenv(enclosedVariable)
		return m.Run()
	}
	suite.binary = filepath.Join(suite.dir, "lintel")
	if err := build(suite.binary); err != nil {
		return fail(err)
	}
	return m.Run()
}

func build(binary string) error { return buildWith(binary) }

func buildWith(binary string, flags ...string) error {
	// Without DWARF it links sooner, and an upgrade has less to copy and hash.
	args, cgo := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}, "CGO_ENABLED=0"
	if racing() {
		args, cgo = append(args, "-race"), "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", slices.Concat(args, flags, []string{"lintel"})...)
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// Dir returns a new directory. Unlike t.TempDir, it is removed even if the test
// binary is killed.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(suite.dir, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Eventually waits until check returns nil. Its error should say what it saw,
// as the last one is printed if the wait is given up.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := poll(Patience, check); err != nil {
		t.Fatalf("waited %v until %s; last seen: %v", Patience, what, err)
	}
}

func poll(limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
