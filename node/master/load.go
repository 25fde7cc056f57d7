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
	// deathsToRefuse is the death that comes back: the first may have had another cause.
	deathsToRefuse = 2
)

// candidate is a trial that is being loaded for the first time.
type candidate struct {
	*step
	shard  []int
	loaded bool  // by one worker at least
	killed []int // the pids of the workers that died with it in hand
}

func (c *candidate) undecided() bool { return !c.loaded && c.refusal == "" }

// load is phase one of a swap: the workers of each trial's shard load it, or it is refused.
//
// The two workers of a shard take turns, so that a revision which kills one never reaches the other.
// One that is absent or stuck is passed over, and waited for only if its partner is too.
func (m *master) load(ctx context.Context, trials []*step) error {
	if len(trials) == 0 {
		return nil
	}
	defer m.ledger.openInquest()()
	candidates := make([]*candidate, len(trials))
	for i, s := range trials {
		candidates[i] = &candidate{step: s, shard: m.shards.Of(store.KeyOf(s.Tenant))}
	}
	turns := len(candidates[0].shard)
	for turn := range turns {
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.refusal != "" })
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
		shares[c.shard[turn]] = append(shares[c.shard[turn]], c)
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

// blame counts a worker's death against all that it was loading, and refuses a revision that was
// alone in a death that came back.
func (l loader) blame(ctx context.Context, worker *link, group []*candidate) error {
	if !await(ctx, lastLoadPatience, func() bool { return closed(worker.gone) }) || worker.asked {
		return errAbsent
	}
	for _, c := range group {
		c.killed = append(c.killed, worker.pid)
	}
	if c := group[0]; len(group) == 1 && len(c.killed) >= deathsToRefuse {
		c.refuse(fmt.Sprintf("%d workers died while loading it (%s)", len(c.killed), worker.cause))
		l.worker.m.ledger.convict(Trial{c.Tenant, c.Revision}, c.killed)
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
	l.loading.Store(true)
	reasons, err := method.Call(context.Background(), l.peer, locations)
	l.loading.Store(errors.Is(err, ipc.ErrClosed)) // it stays set for the record of the death
	return loadAnswer{reasons, err}
}
