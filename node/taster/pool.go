package taster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"sync"
	"time"

	"lintel/cache/vault"
	"lintel/node/nap"
)

// ErrBusy means that the samples could not be tasted now. It says nothing about them.
var ErrBusy = errors.New("the taster is busy")

var errClosed = fmt.Errorf("%w: it is shutting down", ErrBusy)

// The pause before a spare is replaced grows with each that fails to start.
const (
	minRestartPause = 50 * time.Millisecond
	maxRestartPause = time.Second
)

// Starting a taster costs as much as hundreds of plain documents. So one that has had a bulk batch
// waits for another, for up to maxLinger, until it has had maxBulkBatches.
const (
	maxLinger      = 250 * time.Millisecond
	maxBulkBatches = 32
)

// Pool runs taster processes.
type Pool struct {
	command func() *exec.Cmd
	vault   *vault.Keeper
	log     *slog.Logger
	queue   *queue
	encore  chan *batch // taken by a taster that lingers
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	pids []int
}

// NewPool starts a pool. Command gives a new command each time, whose process calls Run on its
// stdin and stdout; those two are the pool's to set.
func NewPool(command func() *exec.Cmd, keeper *vault.Keeper, log *slog.Logger) *Pool {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pool{command: command, vault: keeper, log: log, queue: newQueue(), encore: make(chan *batch), cancel: cancel}
	p.running.Go(func() { p.keepSpare(ctx) })
	return p
}

// Taste returns a verdict for each sample, in order, or else ErrBusy or the context's error. After
// an error the samples may still be read for a moment, so they must not be changed.
func (p *Pool) Taste(ctx context.Context, samples []Sample, priority Priority) ([]Verdict, error) {
	if len(samples) == 0 {
		return nil, nil
	}
	c := newCall(samples, priority)
	if err := p.queue.add(c); err != nil {
		return nil, err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		p.queue.abandon(c, ctx.Err())
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.verdicts, nil
}

// PIDs lists the living tasters, oldest first: those at work, and the spare.
func (p *Pool) PIDs() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.pids)
}

// Close fails the unfinished calls with ErrBusy, and returns when every taster is gone.
func (p *Pool) Close() {
	p.queue.close()
	p.cancel()
	p.running.Wait()
}

// keepSpare starts a taster, holds it until there is work for it, and starts the next. Calls that
// come in the meantime end up in one batch.
func (p *Pool) keepSpare(ctx context.Context) {
	failures := 0
	for ctx.Err() == nil {
		spare, err := p.start(ctx)
		switch {
		case err == nil:
			failures = 0
			if p.employ(ctx, spare) {
				continue
			}
		case ctx.Err() == nil:
			// The first may be a signal to the whole group, which met a taster too young to handle it.
			if failures++; failures > 1 && failures <= maxSetbacks {
				p.log.Warn("a taster did not start", "error", err)
			}
			if failures >= maxSetbacks {
				p.queue.failWaiting(fmt.Errorf("%w: none can be started: %w", ErrBusy, err))
			}
		}
		nap.For(ctx, min(minRestartPause*time.Duration(1+failures), maxRestartPause))
	}
}

func (p *Pool) start(ctx context.Context) (*child, error) {
	c, err := startChild(p.command())
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	p.pids = append(p.pids, c.cmd.Process.Pid)
	p.mu.Unlock()
	if _, err := c.receive(ctx, maxStartTime); err != nil {
		p.dismiss(c)
		return nil, fmt.Errorf("it %w", err)
	}
	return c, nil
}

func (p *Pool) dismiss(c *child) {
	p.mu.Lock()
	p.pids = slices.DeleteFunc(p.pids, func(pid int) bool { return pid == c.cmd.Process.Pid })
	p.mu.Unlock()
	c.stop()
}

// employ sets the spare to work on the next batch. It returns false if the spare ends first.
func (p *Pool) employ(ctx context.Context, spare *child) bool {
	for {
		if b := p.queue.take(); b != nil {
			if p.offer(b) {
				continue
			}
			p.running.Go(func() { p.work(ctx, spare, b) })
			return true
		}
		select {
		case <-p.queue.changed:
			continue
		case <-spare.ended:
			p.log.Warn("the spare taster ended", "pid", spare.cmd.Process.Pid, "cause", spare.cause)
		case <-ctx.Done():
		}
		p.dismiss(spare)
		return false
	}
}

// offer reports whether a lingering taster has taken the batch.
func (p *Pool) offer(b *batch) bool {
	if !b.bulk() {
		return false
	}
	select {
	case p.encore <- b:
		return true
	default:
		return false
	}
}

// work is the rest of a taster's life.
func (p *Pool) work(ctx context.Context, c *child, b *batch) {
	for batches := 1; b != nil; batches++ {
		untasted, alive := p.tasteBatch(ctx, c, b)
		if !alive || !b.bulk() || batches == maxBulkBatches {
			p.dismiss(c)
			p.queue.release(b, untasted)
			return
		}
		p.queue.release(b, nil)
		select {
		case b = <-p.encore:
		case <-time.After(maxLinger):
			b = nil
		case <-ctx.Done():
			b = nil
		}
	}
	p.dismiss(c)
}

// tasteBatch returns the tasks that the taster did not live to start.
func (p *Pool) tasteBatch(ctx context.Context, c *child, b *batch) (untasted []task, alive bool) {
	key, _ := p.vault.Key() // the node sends nothing that needs it before it is there
	c.send(b.samples(), key)
	if _, err := c.receive(ctx, maxSilence); err != nil {
		p.queue.lose(b, fmt.Errorf("%w: it %w before it took any work", ErrBusy, err))
		return b.tasks, false
	}
	for i, t := range b.tasks {
		verdict, err := c.receiveVerdict(ctx)
		if err == nil {
			p.queue.settle(t, verdict)
			continue
		}
		if ctx.Err() == nil {
			p.blame(t, b.retry, err)
		}
		return b.tasks[i+1:], false
	}
	return nil, true
}

func (p *Pool) blame(t task, again bool, cause error) {
	sample := t.sample()
	p.log.Warn("a taster was lost on a document",
		"tenant", sample.Name, "revision", sample.Revision, "cause", cause, "refused", again)
	if again {
		what := "document"
		if sample.HasFile() {
			what = "file"
		}
		p.queue.settle(t, refuse(fmt.Errorf("the %s is not safe to serve: two tasters failed on it, and the second %w", what, cause)))
	} else {
		p.queue.suspect(t)
	}
}
