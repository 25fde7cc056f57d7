package master

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/cache/store"
	"lintel/node/shield"
	"lintel/node/taster"
)

const (
	// sweepPatience bounds the wait for workers to release old revisions. The swap is done by then.
	sweepPatience = 500 * time.Millisecond
	maxReasonSize = 1 << 10
)

// step is a Change on its way through the master.
type step struct {
	Change
	location store.Location // 0 for a removal
	refusal  string
	first    bool // the tenant has no live revision, and so no predecessor
	hold     bool // its workers keep it loaded after the swap
}

func (c Change) removal() bool { return c.Document == nil && c.Signpost == nil }
func (c Change) onTrial() bool { return c.Trial && !c.removal() }

func (s *step) swap() shield.Swap {
	swap := shield.Swap{Tenant: s.Tenant, Revision: s.Revision, Location: s.location, Standing: shield.Settled, At: time.Now()}
	if s.Trial {
		swap.Standing = shield.Trial
	} else if s.Soaking {
		swap.Standing = shield.Soaking
	}
	return swap
}

// concernsWorkers is false if the step leaves them nothing to hold and nothing to release.
func (s *step) concernsWorkers() bool { return !s.first || s.hold }

func (s *step) refuse(reason string) {
	s.refusal = strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "")
}

func (m *master) apply(ctx context.Context, b batch) (outcome, error) {
	select {
	case m.applying <- struct{}{}:
		defer func() { <-m.applying }()
	case <-ctx.Done():
		return outcome{}, ctx.Err()
	}
	m.resume()
	steps, translated, err := m.stage(ctx, b.Changes)
	if err != nil {
		return outcome{}, err
	}
	m.defence.mu.Lock()
	m.refuseVetoed(steps)
	m.defence.mu.Unlock()
	trials := m.newTrials(steps)
	err = m.load(ctx, slices.DeleteFunc(slices.Clone(trials), m.isQuarantined))
	swapped := false
	if err == nil {
		swapped, err = m.swap(ctx, steps, b)
	}
	if err == nil {
		m.startReaching(trials)
	}
	if (swapped || len(trials) > 0) && slices.ContainsFunc(steps, (*step).concernsWorkers) {
		m.settleAll()
	}
	return outcome{Refusals: refusalsOf(steps), Translated: translated}, err
}

func (m *master) stageOnly(ctx context.Context, changes []Change) (outcome, error) {
	steps, translated, err := m.stage(ctx, changes)
	return outcome{Refusals: refusalsOf(steps), Translated: translated}, err
}

// stage gives each change a location in the cache, or a refusal.
func (m *master) stage(ctx context.Context, changes []Change) (steps []*step, translated int, err error) {
	m.changes.Add(uint64(len(changes)))
	var (
		documents []*step
		sought    []store.Sought
	)
	for _, change := range changes {
		s := &step{Change: change}
		steps = append(steps, s)
		if s.removal() {
			continue
		}
		if s.Revision == 0 {
			return nil, 0, fmt.Errorf("the change to tenant %q has no revision", s.Tenant)
		}
		documents, sought = append(documents, s), append(sought, store.Sought{Name: s.Tenant, Revision: s.Revision, Digest: s.entryDigest()})
	}
	uncached := map[taster.Priority][]*step{}
	var signposts []*step
	for i, location := range m.store.Cached(sought...) {
		switch s := documents[i]; {
		case s.Signpost != nil && (location == 0 || !m.isLiveAt(s.Tenant, location)): // an earlier one parts from another entry
			signposts = append(signposts, s)
		case location != 0:
			s.location = location
		case s.Rollback:
			uncached[taster.Rollback] = append(uncached[taster.Rollback], s)
		default:
			uncached[taster.Rollout] = append(uncached[taster.Rollout], s)
		}
	}
	for _, priority := range []taster.Priority{taster.Rollback, taster.Rollout} {
		n, err := m.translate(ctx, uncached[priority], priority)
		if err != nil {
			return nil, 0, err
		}
		translated += n
	}
	return steps, translated, m.putUp(signposts)
}

func (m *master) translate(ctx context.Context, steps []*step, priority taster.Priority) (int, error) {
	if len(steps) == 0 {
		return 0, nil
	}
	samples := make([]taster.Sample, len(steps))
	for i, s := range steps {
		samples[i] = taster.Sample{Name: s.Tenant, Revision: s.Revision, Document: s.Document, Fence: s.Fence}
	}
	verdicts, err := m.tasters.Taste(ctx, samples, priority)
	if err != nil {
		return 0, err
	}
	var (
		passed []*step
		flats  [][]byte
	)
	for i, verdict := range verdicts {
		if len(verdict.Errors) > 0 {
			steps[i].refuse("the taster refused it: " + verdict.Errors.Error())
			continue
		}
		passed, flats = append(passed, steps[i]), append(flats, verdict.Flat)
	}
	locations, err := m.store.Stage(flats)
	if err != nil {
		return 0, fmt.Errorf("write to the cache: %w", err)
	}
	for i, s := range passed {
		s.location = locations[i]
	}
	return len(passed), nil
}

// newTrials returns the trials that the workers have yet to load, and chooses those to be held.
func (m *master) newTrials(steps []*step) (trials []*step) {
	for _, s := range steps {
		if !s.onTrial() || s.refusal != "" {
			continue
		}
		live, known := m.defence.entries.Find(s.Tenant)
		if s.first = !known; live.Location != s.location || !m.trials.has(Trial{s.Tenant, s.Revision}) {
			trials = append(trials, s)
		}
	}
	held := min(len(trials), m.trials.room(len(trials)))
	for i := range held {
		trials[i*len(trials)/held].hold = true
	}
	return trials
}

func (m *master) isLive(s *step) bool { return m.isLiveAt(s.Tenant, s.location) }

// isLiveAt asks only the mapped index, so it is for an entry that is known to be sound.
func (m *master) isLiveAt(tenant string, l store.Location) bool {
	live, ok := m.defence.entries.Find(tenant)
	return ok && live.Location == l
}

// swap makes all that was not refused live, and reports whether the workers have anything to release.
func (m *master) swap(ctx context.Context, steps []*step, b batch) (changed bool, err error) {
	m.defence.mu.Lock()
	defer m.defence.mu.Unlock()
	m.refuseVetoed(steps) // one may have been vetoed while the others loaded
	steps = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.refusal != "" })
	swaps := make([]shield.Swap, len(steps))
	for i, s := range steps {
		swaps[i] = s.swap()
	}
	if b.HasMark && b.Mark == nil {
		b.Mark = []byte{}
	}
	if err := ctx.Err(); err != nil {
		return false, err // the node has moved on, and may have sent something newer
	}
	// The trials are noted first, so that they are suspects from their very first request.
	undo, released := m.trials.update(steps)
	if changed, err = m.commitNoted(swaps, b.Mark); err != nil {
		undo()
		return false, err
	}
	return changed || released, nil
}

func refusalsOf(steps []*step) (refusals []Refusal) {
	for _, s := range steps {
		if s.refusal != "" {
			refusals = append(refusals, Refusal{Tenant: s.Tenant, Revision: s.Revision, Reason: s.refusal})
		}
	}
	return refusals
}

// accepted is the inverse of refusalsOf. The trials of a small batch count as held, so that no import crowds them out.
func accepted(changes []Change, refusals []Refusal) (steps []*step) {
	refused := make(map[string]bool, len(refusals))
	for _, refusal := range refusals {
		refused[refusal.Tenant] = true
	}
	for _, change := range changes {
		if !refused[change.Tenant] {
			steps = append(steps, &step{Change: change, hold: change.onTrial() && len(changes) <= heldSample})
		}
	}
	return steps
}
