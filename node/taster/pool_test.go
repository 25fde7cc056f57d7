package taster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// checkTaste holds that the samples named in refused are refused with those words, and that every
// other gets its own good verdict.
func (p *testPool) checkTaste(t *testing.T, samples []Sample, refused map[string]string) {
	t.Helper()
	verdicts, err := p.Taste(t.Context(), samples, Admission)
	if err != nil || len(verdicts) != len(samples) {
		t.Errorf("got %d verdicts for %d samples, and %v", len(verdicts), len(samples), err)
		return
	}
	for i, v := range verdicts {
		name := samples[i].Name
		if words, bad := refused[name]; bad {
			if len(v.Errors) != 1 || !strings.Contains(v.Errors[0].Message, words) {
				t.Errorf("%s: got %q, want a fault with %q", name, v.Errors, words)
			}
		} else if len(v.Errors) != 0 || !slices.Equal(v.Hosts, []string{name + ".example"}) {
			t.Errorf("%s: got hosts %q and faults %q", name, v.Hosts, v.Errors)
		}
	}
}

// tasteInBackground returns a channel for the call's error.
func (p *testPool) tasteInBackground(ctx context.Context, samples []Sample) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := p.Taste(ctx, samples, Admission)
		result <- err
	}()
	return result
}

func (p *testPool) awaitSpare(t *testing.T, not int) (pid int) {
	t.Helper()
	await(t, "there is one taster, a new one", func() bool {
		pids := p.PIDs()
		if len(pids) == 1 {
			pid = pids[0]
		}
		return len(pids) == 1 && pid != not
	})
	awaitMark(t, p.scratch, strconv.Itoa(pid))
	return pid
}

func TestVerdictsComeInOrderAcrossBatches(t *testing.T) {
	samples := good(2*maxBatchSamples + 1)
	samples[5].Document = []byte(`{"hosts": ["a"]}`)
	samples[6].Document = make([]byte, 4*maxBatchBytes)
	newTestPool(t).checkTaste(t, samples, map[string]string{"good-5": "is required", "good-6": "larger than the limit"})
}

func TestATasterIsUsedOnce(t *testing.T) {
	p := newTestPool(t)
	first := p.awaitSpare(t, 0)
	p.checkTaste(t, good(1), nil)
	p.awaitSpare(t, first)
	await(t, "the used taster is gone", func() bool { return !alive(first) })
}

func TestASpareThatIsKilledIsReplaced(t *testing.T) {
	p := newTestPool(t)
	first := p.awaitSpare(t, 0)
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if second := p.awaitSpare(t, first); !alive(second) {
		t.Errorf("taster %d is listed, but not alive", second)
	}
	p.checkTaste(t, good(1), nil)
}

func TestAFrozenSpareIsNotHeldAgainstADocument(t *testing.T) {
	t.Parallel()
	p := newTestPool(t)
	if err := syscall.Kill(p.awaitSpare(t, 0), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	p.checkTaste(t, named("once"), nil) // a second death would condemn it
}

func TestOnlyTheGuiltySampleOfABatchIsRefused(t *testing.T) {
	t.Parallel()
	for name, words := range map[string]string{
		"crash":  "crashed (exit status 2)",
		"block":  "hung for 1.5s",
		"freeze": "hung for 2s",
		"spin":   "CPU time",
		"grow":   "memory",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newTestPool(t).checkTaste(t, named("good-1", name, "good-2"), map[string]string{name: words})
		})
	}
}

func TestOneDeathDoesNotCondemn(t *testing.T) {
	newTestPool(t).checkTaste(t, named("once-1", "crash-1", "good", "once-2", "crash-2"),
		map[string]string{"crash-1": "crashed", "crash-2": "crashed"})
}

func TestAStarvedTasterCondemnsNothing(t *testing.T) {
	t.Parallel()
	p := newTestPool(t)
	taster := p.awaitSpare(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	var scheduler sync.WaitGroup
	defer scheduler.Wait()
	defer cancel()
	scheduler.Go(func() {
		for ticks := time.Tick(10 * pulse); ctx.Err() == nil; <-ticks {
			_ = syscall.Kill(taster, syscall.SIGCONT)
		}
	})
	// No other taster would be continued, so a pass is this one's.
	p.checkTaste(t, named("starve"), nil)
}

func TestWaitingCallsShareTasters(t *testing.T) {
	p := newTestPool(t)
	var callers sync.WaitGroup
	for _, sample := range good(200) {
		callers.Go(func() { p.checkTaste(t, []Sample{sample}, nil) })
	}
	callers.Wait()
	if started := p.started.Load(); started > 50 {
		t.Errorf("200 calls took %d processes", started)
	}
}

func TestAHangingCallDoesNotHoldUpOthers(t *testing.T) {
	p := newTestPool(t)
	ctx, cancel := context.WithCancel(t.Context())
	hanging := p.tasteInBackground(ctx, slices.Repeat(named("block"), 1000))
	awaitMark(t, p.scratch, "block")
	p.checkTaste(t, good(10), nil)
	cancel()
	if err := <-hanging; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled call gave %v", err)
	}
}

func TestNoTasterIsBusyAndNotAVerdict(t *testing.T) {
	p := newTestPool(t)
	spare := p.awaitSpare(t, 0)
	p.broken.Store(true)
	if err := syscall.Kill(spare, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if verdicts, err := p.Taste(t.Context(), good(1), Rollback); !errors.Is(err, ErrBusy) || verdicts != nil {
		t.Errorf("got %v, %v", verdicts, err)
	}
	p.broken.Store(false)
	await(t, "the pool has recovered", func() bool {
		_, err := p.Taste(t.Context(), good(1), Rollback)
		return err == nil
	})
}

func TestCloseEndsCallsAndProcesses(t *testing.T) {
	p := newTestPool(t)
	hanging := p.tasteInBackground(t.Context(), slices.Repeat(named("freeze"), 100))
	awaitMark(t, p.scratch, "freeze")
	pids := p.PIDs()
	p.Close()
	if slices.ContainsFunc(pids, alive) || len(p.PIDs()) > 0 {
		t.Errorf("some of %v are alive, and %v are listed", pids, p.PIDs())
	}
	for _, err := range []error{<-hanging, <-p.tasteInBackground(t.Context(), good(1))} {
		if !errors.Is(err, ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
	}
}

func BenchmarkImport(b *testing.B) {
	p := NewPool(func() *exec.Cmd { return tasterCommand(b.TempDir()) }, nil, slog.New(slog.DiscardHandler))
	defer p.Close()
	samples := good(20_000)
	for b.Loop() {
		if _, err := p.Taste(b.Context(), samples, Admission); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(samples))/b.Elapsed().Seconds(), "tenants/s")
}

func TestBulkBatchesShareTastersAndStillNameTheGuilty(t *testing.T) {
	const batches = 16
	p := newTestPool(t)
	for range batches {
		p.checkTaste(t, good(minBulk), nil)
	}
	if started, err := os.ReadDir(p.scratch); err != nil || len(started) >= batches {
		t.Errorf("%d tasters were started for %d batches (%v)", len(started), batches, err)
	}
	p.checkTaste(t, slices.Concat(good(minBulk), named("crash"), good(minBulk)), map[string]string{"crash": "crashed"})
	p.awaitSpare(t, 0) // none lingers for good
}
