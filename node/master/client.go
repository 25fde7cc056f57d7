package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"lintel/cache/vault"
	"lintel/node/accesslog"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/self"
	"lintel/node/taster"
)

// maxTastings keeps a flood of admissions from taking all the calls that the connection has room for.
const maxTastings = ipc.MaxCalls / 2

// maxFailedMasters is enough to halve the largest batch down to one change.
const maxFailedMasters = 16

// Client is the node's hold on its master. While a master is being replaced, calls wait for the new
// one, within their context.
type Client struct {
	config   Config
	dir      rundir.Dir
	settings *os.File // kept open, to tell our directory from a later one at the same path
	program  self.Program
	log      *slog.Logger
	vault    *vault.Keeper

	elsewhere TasteFunc // set if there is no master; see Absent

	collector *accesslog.Collector // nil without an access log

	duty       context.Context // while it lasts, the master is replaced
	retire     context.CancelFunc
	supervised chan struct{}
	restarted  chan struct{}
	started    atomic.Pointer[process] // the last master that was ours

	tasting      atomic.Int32
	translations atomic.Uint64
	meter        meter     // since Attach, across masters
	deaths       *ledger   // of masters
	trials       *trialSet // the suspects in such a death

	mu       sync.Mutex
	session  *session      // nil between masters
	changed  chan struct{} // closed when session changes
	applying map[*batch]bool
}

func newClient(config Config, settings *os.File, program self.Program, log *slog.Logger) *Client {
	c := &Client{
		config:     config,
		dir:        rundir.Of(config.DataDir),
		settings:   settings,
		program:    program,
		log:        log,
		vault:      cmp.Or(config.Vault, vault.NewKeeper(nil)),
		supervised: make(chan struct{}),
		restarted:  make(chan struct{}, 1),
		deaths:     newLedger(),
		trials:     newTrialSet(),
		changed:    make(chan struct{}),
		applying:   map[*batch]bool{},
	}
	c.duty, c.retire = context.WithCancel(context.Background())
	return c
}

// Taste has documents tasted for admission. Overload is taster.ErrBusy, never a verdict.
func (c *Client) Taste(ctx context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
	if c.absent() {
		return c.elsewhere(ctx, samples)
	}
	defer c.tasting.Add(-1)
	if c.tasting.Add(1) > maxTastings {
		return nil, taster.ErrBusy
	}
	verdicts := make([]taster.Verdict, 0, len(samples))
	for len(verdicts) < len(samples) {
		some, err := call(ctx, c, callTaste, taster.Pack(firstBatch(samples[len(verdicts):], maxBatchBytes, new(taster.Scale).Weigh)))
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, some...)
	}
	return verdicts, nil
}

// Stage translates changes into the cache. No worker sees them.
func (c *Client) Stage(ctx context.Context, changes []Change) ([]Refusal, error) {
	return c.inBatches(changes, func(some []Change, _ bool) (outcome, error) {
		return call(ctx, c, callStage, some)
	})
}

// Apply stages what is not cached, has the workers load the trials, and swaps in every change that
// was not refused. It keeps mark with them, unless that is nil. Of two changes to one tenant the last
// counts. Apply may be repeated, and is cheap for what is live already.
//
// Thousands of changes are swapped in several batches, and the mark goes with the last. So after an
// error some may be live, but the mark has not moved past any that are not.
func (c *Client) Apply(ctx context.Context, changes []Change, mark []byte) ([]Refusal, error) {
	return c.inBatches(changes, func(some []Change, last bool) (outcome, error) {
		b := &batch{Changes: some}
		if last {
			b.Mark, b.HasMark = mark, mark != nil
		}
		defer c.noteApplying(b)()
		out, err := call(ctx, c, callApply, *b)
		if err == nil {
			c.trials.update(accepted(some, out.Refusals))
		}
		return out, err
	})
}

func (c *Client) inBatches(changes []Change, send func(some []Change, last bool) (outcome, error)) ([]Refusal, error) {
	changes = lastOfEach(changes)
	for _, change := range changes {
		if change.Document != nil && len(change.Document) == 0 { // on the wire it would be a removal
			return nil, fmt.Errorf("the document of tenant %q is empty", change.Tenant)
		}
	}
	var refusals []Refusal
	for {
		some := firstBatch(changes, maxBatchBytes, changeSize)
		changes = changes[len(some):]
		out, err := send(some, len(changes) == 0)
		if err != nil {
			return nil, err
		}
		c.translations.Add(uint64(out.Translated))
		refusals = append(refusals, out.Refusals...)
		if len(changes) == 0 {
			return refusals, nil
		}
	}
}

func lastOfEach(changes []Change) []Change {
	last := make(map[string]int, len(changes))
	for i, change := range changes {
		last[change.Tenant] = i
	}
	kept := make([]Change, 0, len(last))
	for i, change := range changes {
		if last[change.Tenant] == i {
			kept = append(kept, change)
		}
	}
	return kept
}

func (c *Client) noteApplying(b *batch) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.applying[b] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.applying, b)
	}
}

// suspects returns the trials that the master is applying, and then those that it has applied.
func (c *Client) suspects() (suspects []Trial) {
	applying := map[Trial]bool{}
	c.mu.Lock()
	for b := range c.applying {
		for _, change := range b.Changes {
			if trial := (Trial{change.Tenant, change.Revision}); change.onTrial() && !applying[trial] {
				applying[trial] = true
				suspects = append(suspects, trial)
			}
		}
	}
	c.mu.Unlock()
	suspects = append(suspects, c.trials.list(func(t Trial) bool { return !applying[t] })...)
	return suspects[:min(len(suspects), maxSuspects)]
}

// Observe returns what has happened since the last call. A stuck worker delays it once, by 200 ms.
func (c *Client) Observe(ctx context.Context) (Observation, error) {
	seen, err := call(ctx, c, callObserve, ipc.None{})
	if err == nil {
		c.meter.add(&seen.Since)
		seen.Deaths = append(c.deaths.drain().Deaths, seen.Deaths...)
	}
	return seen.Observation, err
}

// Status describes the processes and their cache.
func (c *Client) Status(ctx context.Context) (Status, error) {
	status, err := call(ctx, c, callStatus, ipc.None{})
	status.Translations = c.translations.Load()
	return status, err
}

// Tenant says how this node serves a tenant, if it does.
func (c *Client) Tenant(ctx context.Context, name string) (Placement, bool, error) {
	w, err := call(ctx, c, callTenant, name)
	return w.Placement, w.Found, err
}

// call asks the master, and its successor if it ends first. It asks no third one, since the call
// itself may be what kills them. But masters that fail by themselves close in on the revision to
// blame, so more of those are allowed for.
func call[In, Out any](ctx context.Context, c *Client, method ipc.Method[In, Out], in In) (out Out, err error) {
	if c.absent() {
		return out, nil
	}
	var s *session
	for lost, failed := 0, 0; ; lost++ {
		last := s
		// Waiting before giving up keeps an Apply among the suspects until the death is recorded.
		if s, err = c.sessionAfter(ctx, last); err != nil {
			return out, err
		}
		if last != nil && last.failed.Load() {
			failed++
		}
		if lost-failed == 2 || failed == maxFailedMasters {
			return out, fmt.Errorf("%d masters in a row ended during the call %q", lost, method)
		}
		out, err = method.Call(ctx, s.peer, in)
		if !errors.Is(err, ipc.ErrClosed) && !errors.Is(err, errRetired) {
			return out, err
		}
	}
}

// sessionAfter waits for a session other than lost.
func (c *Client) sessionAfter(ctx context.Context, lost *session) (*session, error) {
	for c.duty.Err() == nil {
		c.mu.Lock()
		s, changed := c.session, c.changed
		c.mu.Unlock()
		if s != nil && s != lost {
			return s, nil
		}
		select {
		case <-changed:
		case <-c.duty.Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for a new master: %w", ctx.Err())
		}
	}
	return nil, ErrStopped
}

func (c *Client) publish(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = s
	close(c.changed)
	c.changed = make(chan struct{})
}
