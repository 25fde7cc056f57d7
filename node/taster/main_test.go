package taster

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/cache/fault"
)

// scratchVariable makes the test binary a taster. It names a directory shared with the test.
const scratchVariable = "LINTEL_TEST_TASTER_SCRATCH"

func TestMain(m *testing.M) {
	scratch := os.Getenv(scratchVariable)
	if scratch == "" {
		os.Exit(m.Run())
	}
	runtime.GOMAXPROCS(1) // as the real one has
	p := newPalate(fault.Injector{})
	err := run(markingStdin{scratch}, os.Stdout, func(sample Sample) Verdict {
		misbehave(sample.Name, scratch)
		return p.taste(sample)
	})
	if err != nil {
		os.Exit(1)
	}
}

func taste(sample Sample, faults fault.Injector) Verdict { return newPalate(faults).taste(sample) }

// markingStdin leaves a file named after the process once that waits for work.
type markingStdin struct{ scratch string }

func (s markingStdin) Read(p []byte) (int, error) {
	if err := os.WriteFile(filepath.Join(s.scratch, strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
		return 0, err
	}
	return os.Stdin.Read(p)
}

// misbehave does what the first word of a tenant's name says, after leaving a file of that name.
func misbehave(name, scratch string) {
	behaviour, _, _ := strings.Cut(name, "-")
	if behaviour == "good" {
		return
	}
	mark := filepath.Join(scratch, name)
	_, err := os.Stat(mark)
	first := err != nil
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		panic(err)
	}
	switch behaviour {
	case "crash":
		panic("poisoned")
	case "once":
		if first {
			os.Exit(3)
		}
	case "block":
		select {}
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	case "spin":
		for {
			runtime.Gosched()
		}
	case "grow":
		// The pages are never touched, so the test costs the machine little.
		var hoard [][]byte
		for {
			hoard = append(hoard, make([]byte, 64<<20)) //nolint:staticcheck // it is kept only to take memory
			time.Sleep(pulse)
		}
	case "starve":
		starve()
	}
}

// starve takes longer than any limit, while using little CPU: the process is stopped for most of
// the time, as it would be on an overloaded machine. The test keeps continuing it.
func starve() {
	for end := time.Now().Add(maxSilence + maxCPUTime); time.Now().Before(end); {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		for resumed := time.Now(); time.Since(resumed) < pulse; {
			continue
		}
	}
}

type testPool struct {
	*Pool
	scratch string
	started atomic.Int64
	broken  atomic.Bool // makes the command fail
}

func newTestPool(t *testing.T) *testPool {
	t.Helper()
	p := &testPool{scratch: t.TempDir()}
	p.Pool = NewPool(func() *exec.Cmd {
		p.started.Add(1)
		if p.broken.Load() {
			return exec.Command("false")
		}
		return tasterCommand(p.scratch)
	}, nil, slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(p.Close)
	return p
}

func tasterCommand(scratch string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), scratchVariable+"="+scratch, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func awaitMark(t *testing.T, scratch, name string) {
	t.Helper()
	await(t, name+" has left its mark", func() bool {
		_, err := os.Stat(filepath.Join(scratch, name))
		return err == nil
	})
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func alive(pid int) bool {
	return syscall.Kill(pid, 0) == nil
}

func named(names ...string) []Sample {
	samples := make([]Sample, len(names))
	for i, name := range names {
		samples[i] = Sample{Name: name, Document: fmt.Appendf(nil, `{"hosts": ["%s.example"], "origins": ["http://app"]}`, name)}
	}
	return samples
}

func good(count int) []Sample {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("good-", i)
	}
	return named(names...)
}
