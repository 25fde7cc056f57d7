package watchdog

import (
	"context"
	"crypto/sha256"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// conductVariable makes the test binary a process that echoes its input, and misbehaves after the first byte.
const conductVariable = "LINTEL_TEST_CONDUCT"

const patience = 50 * time.Second

func TestMain(m *testing.M) {
	conduct := os.Getenv(conductVariable)
	if conduct == "" {
		os.Exit(m.Run())
	}
	_, _ = io.CopyN(os.Stdout, os.Stdin, 1)
	switch conduct {
	case "idle":
	case "deadlock":
		time.Sleep(patience)
	case "stream":
		go stream()
		go stream()
	default:
		go inject(conduct)
	}
	_, _ = io.Copy(os.Stdout, os.Stdin)
}

func inject(kind string) {
	doc, err := tenant.ParseAs("drill", []byte("{hosts: [a], origins: [http://a], fault: {when: load, kind: "+kind+"}}"))
	if err != nil {
		panic(err)
	}
	fault.Injector{Allowed: true}.Arm(fb.GetRootAsTenant(translate.Tenant(doc, 1), 0)).At(fault.Load)
}

// stream is like a body without end: it takes all the CPU that it can get, and finishes no work.
func stream() {
	sink, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for block := make([]byte, 32<<10); err == nil; _, err = sink.Write(block) {
		block[0] = sha256.Sum256(block)[0]
	}
}

type specimen struct {
	verdict chan string
	answers atomic.Int64
}

func watch(t *testing.T, w *Watchdog, conduct string, memoryLimit uint64) *specimen {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), conductVariable+"="+conduct)
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	s := &specimen{verdict: make(chan string, 1)}
	probe := func(context.Context) error {
		if _, err := in.Write([]byte{0}); err != nil {
			return err
		}
		_, err := out.Read(make([]byte, 1))
		s.answers.Add(1)
		return err
	}
	if err := probe(t.Context()); err != nil {
		t.Fatal(err)
	}
	subject := Subject{Name: conduct, PID: cmd.Process.Pid, Probe: probe, Work: func() uint64 { return 0 }, MemoryLimit: memoryLimit}
	t.Cleanup(w.Watch(subject, func(cause string) {
		_ = cmd.Process.Kill() // it may have ended already
		s.verdict <- cause
	}))
	return s
}

func TestSickProcessesAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		conducts    []string
		memoryLimit uint64
		cause       string
	}{
		"all stopped":      {[]string{"hang", "hang"}, 0, "hung"},
		"deadlocked":       {[]string{"deadlock"}, 0, "hung"},
		"sharing the CPUs": {[]string{"cpu", "cpu"}, 0, "spun"},
		"past its limit":   {[]string{"memory"}, 128 * mib, "more than 128 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w, began := New(slog.New(slog.DiscardHandler)), time.Now()
			var sick []*specimen
			for _, conduct := range c.conducts {
				sick = append(sick, watch(t, w, conduct, c.memoryLimit))
			}
			for _, s := range sick {
				select {
				case cause := <-s.verdict:
					t.Logf("after %v: %s", time.Since(began), cause)
					if !strings.Contains(cause, c.cause) {
						t.Errorf("got %q, want %q", cause, c.cause)
					}
				case <-time.After(patience):
					t.Fatal("no verdict")
				}
			}
		})
	}
}

func TestIdleAndBusyProcessesAreLeftAlone(t *testing.T) {
	w := New(slog.New(slog.DiscardHandler))
	for _, s := range []*specimen{watch(t, w, "idle", 1024*mib), watch(t, w, "stream", 1024*mib)} {
		for deadline := time.After(patience); s.answers.Load() < 2*spinRounds; {
			select {
			case cause := <-s.verdict:
				t.Fatalf("it %s", cause)
			case <-deadline:
				t.Fatal("it is not being probed")
			case <-time.After(interval):
			}
		}
	}
}
