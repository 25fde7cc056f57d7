package master

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"lintel/cache/store"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/taster"
)

const (
	callHottest  ipc.Method[ipc.None, []string]  = "hottest"
	callAudition ipc.Method[audition, []Refusal] = "audition"
)

type audition struct {
	Program string
	Changes []Change
}

// Hottest names the tenants on the warm list, the hottest first.
func (c *Client) Hottest(ctx context.Context) ([]string, error) {
	return call(ctx, c, callHottest, ipc.None{})
}

// Audition has the tasters of another program taste revisions, and returns those that they refuse and
// this build's do not. Nothing is stored.
func (c *Client) Audition(ctx context.Context, program string, changes []Change) ([]Refusal, error) {
	return c.inBatches(changes, func(some []Change, _ bool) (outcome, error) {
		refusals, err := call(ctx, c, callAudition, audition{program, some})
		return outcome{Refusals: refusals}, err
	})
}

// CheckAdoptable says why this build could not take over the processes and the cache of a data directory while they serve.
func CheckAdoptable(dataDir string) error {
	current, err := os.ReadFile(rundir.Of(dataDir).Settings())
	if errors.Is(err, os.ErrNotExist) { // a witness has neither
		return nil
	} else if err != nil {
		return err
	}
	config, err := ParseConfig(dataDir, string(current))
	if err != nil {
		return err
	}
	if !bytes.Equal(config.fingerprint(), current) {
		return errors.New("its processes have another protocol or other settings than the running ones, so it takes a restart")
	}
	cache, err := store.OpenReader(rundir.CacheOf(dataDir))
	if err != nil {
		return fmt.Errorf("it cannot read the cache: %w", err)
	}
	return cache.Close()
}

func (m *master) hottest(ctx context.Context, _ ipc.None) ([]string, error) {
	w := &m.warming
	select {
	case <-w.loaded:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.list.Hottest(time.Since(w.epoch)), nil
}

func (m *master) audition(ctx context.Context, a audition) (refusals []Refusal, _ error) {
	candidates := taster.NewPool(func() *exec.Cmd {
		cmd := m.command(rundir.Seat{Role: rundir.Taster})
		cmd.Path = a.Program
		return cmd
	}, m.vault, m.log)
	defer candidates.Close()
	samples := make([]taster.Sample, len(a.Changes))
	for i, c := range a.Changes {
		samples[i] = taster.Sample{Name: c.Tenant, Revision: c.Revision, Document: c.Document, Fence: c.Fence}
	}
	verdicts, err := candidates.Taste(ctx, samples, taster.Rollout)
	if err != nil {
		return nil, err
	}
	var (
		refused []taster.Sample
		steps   []*step
	)
	for i, verdict := range verdicts {
		if len(verdict.Errors) > 0 {
			s := &step{Change: a.Changes[i]}
			s.refuse(verdict.Errors.Error())
			refused, steps = append(refused, samples[i]), append(steps, s)
		}
	}
	own, err := m.tasters.Taste(ctx, refused, taster.Admission)
	for i, verdict := range own {
		if len(verdict.Errors) > 0 {
			steps[i].refusal = ""
		}
	}
	return refusalsOf(steps), err
}
