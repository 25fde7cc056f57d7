package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/ipc"
)

const (
	// loadGroup is how many revisions a worker loads in one call.
	loadGroup = 64
	// loadPatience is how long a worker may take over a call before its partner is asked.
	loadPatience = time.Second
	// lastLoadPatience takes its place once neither has answered, and bounds the wait for a replacement.
	lastLoadPatience = 4 * time.Second
	// verdictPatience is how long the watchdog may take over a worker that is stuck in a load.
	verdictPatience = 15 * time.Second
	// deathsToRefuse is the death that comes back: the first may have had another cause.
	deathsToRefuse = 2
)

// candidate is a trial that is being loaded for the first time.
type candidate struct {
	*step
	shard  []int
	loaded bool // by one worker at least
	deaths int  // of workers that failed with it in hand
}

func (c *candidate) undecided() bool { return !c.loaded && c.refusal == "" }

// load is phase one of a swap: the workers of each trial's shard load it, or it is refused.
//
// The workers of a shard take turns, so that a revision which kills one never reaches another.
// What they need not hold is loaded by the first alone.
// One that is absent or stuck is passed over, and waited for only if the others are too.
func (m *master) load(ctx context.Context, trials []*step) error {
	if len(trials) == 0 {
		return nil
	}
	candidates := make([]*candidate, len(trials))
	turns := 0
	for i, s := range trials {
		candidates[i] = &candidate{step: s, shard: m.comingShard(s)}
		turns = max(turns, len(candidates[i].shard))
	}
	for turn := range turns {
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.refusal != "" || c.loaded && !c.hold })
		if err := m.loadTurn(ctx, candidates, turn, loadPatience); err != nil {
			return err
		}
	}
	for turn := range turns {
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return !c.undecided() })
		await(ctx, lastLoadPatience, func() bool { return !slices.ContainsFunc(candidates, m.lacksWorker) })
		if err := m.loadTurn(ctx, candidates, turn, lastLoadPatience); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(candidates, (*candidate).undecided); i >= 0 {
		return fmt.Errorf("no worker of tenant %q answers (workers %v)", candidates[i].Tenant, candidates[i].shard)
	}
	return nil
}

func (m *master) lacksWorker(c *candidate) bool {
	return !slices.ContainsFunc(c.shard, func(worker int) bool { return m.workers[worker].available() != nil })
}

// available returns the link to a worker that can be given revisions to load, or nil.
func (s *slot) available() *link {
	if l := s.link.Load(); l != nil && l.settled.Load() && l.responsive() {
		return l
	}
	return nil
}

// loadTurn gives each candidate to one worker of its shard. The workers load side by side.
func (m *master) loadTurn(ctx context.Context, candidates []*candidate, turn int, patience time.Duration) error {
	shares := map[int][]*candidate{}
	for _, c := range candidates {
		if turn < len(c.shard) {
			shares[c.shard[turn]] = append(shares[c.shard[turn]], c)
		}
	}
	var wg sync.WaitGroup
	failures := make([]error, len(m.workers))
	for worker, share := range shares {
		wg.Go(func() { failures[worker] = loader{m.workers[worker], patience}.loadAll(ctx, share) })
	}
	wg.Wait()
	for _, err := range failures {
		if err != nil && !errors.Is(err, errAbsent) {
			return err
		}
	}
	return ctx.Err()
}

var (
	errAbsent = errors.New("the worker is absent or stuck")
	errDied   = errors.New("the worker died")
)

// loader has the worker in one slot load revisions.
type loader struct {
	worker   *slot
	patience time.Duration
}

func (l loader) loadAll(ctx context.Context, share []*candidate) error {
	held := slices.DeleteFunc(slices.Clone(share), func(c *candidate) bool { return !c.hold })
	rest := slices.DeleteFunc(share, func(c *candidate) bool { return c.hold })
	for _, part := range [][]*candidate{rest, held} {
		for group := range slices.Chunk(part, loadGroup) {
			err := l.loadTogether(ctx, group)
			if errors.Is(err, errDied) {
				err = l.loadApart(ctx, group)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// loadApart tries a group again after a death, one by one, so that another death names its cause.
func (l loader) loadApart(ctx context.Context, group []*candidate) error {
	for i, c := range group {
		if c.refusal != "" {
			continue
		}
		await(ctx, lastLoadPatience, func() bool { return l.worker.available() != nil })
		if err := l.loadTogether(ctx, group[i:i+1]); err != nil && !errors.Is(err, errDied) {
			return err
		}
	}
	return nil
}

func (l loader) loadTogether(ctx context.Context, group []*candidate) error {
	worker := l.worker.available()
	if worker == nil || ctx.Err() != nil {
		return errAbsent
	}
	locations := make([]store.Location, len(group))
	for i, c := range group {
		locations[i] = c.location
	}
	hold := group[0].hold
	answer, inTime := ask(worker, l.patience, func(*link) loadAnswer { return worker.load(locations, hold) })
	// If it is stuck in one of these, its partner would be too. The watchdog has the next word.
	inHand := func() bool {
		return slices.ContainsFunc(evidenceOf(worker.m.dir, worker.seat).Running, func(at store.Location) bool { return slices.Contains(locations, at) })
	}
	if !inTime && (inHand() || worker.peer.Err() != nil) {
		await(ctx, verdictPatience, func() bool { return worker.overdue.Load() == 0 })
		if worker.peer.Err() != nil {
			return l.blame(ctx, worker, group)
		}
	}
	switch {
	case !inTime:
		return errAbsent
	case errors.Is(answer.err, ipc.ErrClosed):
		return l.blame(ctx, worker, group)
	case answer.err != nil:
		return fmt.Errorf("%s: %w", worker.seat, answer.err)
	}
	for i, c := range group {
		if c.loaded = answer.reasons[i] == ""; !c.loaded {
			c.refuse("a worker could not load it: " + answer.reasons[i])
		}
	}
	return nil
}

// blame counts a worker's failure against all that it was loading. It vetoes the revision that the
// witness names, or one that was alone in a failure that came back.
func (l loader) blame(ctx context.Context, worker *link, group []*candidate) error {
	if !await(ctx, lastLoadPatience, func() bool { return closed(worker.gone) }) || !worker.ending.failed {
		return errAbsent
	}
	e, m := worker.ending, l.worker.m
	named, isNamed := e.evidence.Named()
	for _, c := range group {
		switch c.deaths++; {
		case isNamed && named == c.location:
			c.refuse(fmt.Sprintf("a worker %s while loading it", e.how))
		case isNamed:
			c.deaths--
		case len(group) == 1 && c.deaths >= deathsToRefuse:
			c.refuse(fmt.Sprintf("%d workers died while loading it (%s)", c.deaths, e.cause))
		}
		if c.refusal != "" {
			m.defence.mu.Lock()
			m.veto(c.swap(), c.refusal)
			m.defence.mu.Unlock()
		}
	}
	return errDied
}

type loadAnswer struct {
	reasons []string
	err     error
}

func (l *link) load(locations []store.Location, hold bool) loadAnswer {
	method := child.Rehearse
	if hold {
		method = child.Load
	}
	reasons, err := method.Call(context.Background(), l.peer, locations)
	return loadAnswer{reasons, err}
}
