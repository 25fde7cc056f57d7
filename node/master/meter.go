package master

import (
	"context"
	"sync"

	"lintel/node/ipc"
	"lintel/proxy/telemetry"
)

// Totals counts what has happened in the serving processes.
type Totals struct {
	Traffic telemetry.Counts
	// Deaths and Restarts go by role. A process that was asked to end is restarted, but did not die.
	Deaths, Restarts map[string]uint64
}

func (t *Totals) add(more *Totals) {
	t.Traffic.Add(&more.Traffic)
	if t.Deaths == nil {
		t.Deaths, t.Restarts = map[string]uint64{}, map[string]uint64{}
	}
	for role, n := range more.Deaths {
		t.Deaths[role] += n
	}
	for role, n := range more.Restarts {
		t.Restarts[role] += n
	}
}

// meter adds up Totals, and is safe for concurrent use. Workers and masters hand on only what is new,
// and the Client keeps the sum, so no death can make a count fall.
type meter struct {
	mu  sync.Mutex
	sum Totals
}

func (m *meter) add(more *Totals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sum.add(more)
}

func (m *meter) countDeath(role string)   { m.add(&Totals{Deaths: map[string]uint64{role: 1}}) }
func (m *meter) countRestart(role string) { m.add(&Totals{Restarts: map[string]uint64{role: 1}}) }

func (m *meter) read() (sum Totals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum.add(&m.sum)
	return sum
}

func (m *meter) drain() (sum Totals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum, m.sum = m.sum, Totals{}
	return sum
}

// Measurement is the Totals so far, and the load at this moment.
type Measurement struct {
	Totals
	Connections int // that the workers hold
	Answering   int // workers that are in touch, and owe no answer
}

// measure answers with the Totals since the node last asked.
func (m *master) measure(ctx context.Context, _ ipc.None) (Measurement, error) {
	m.takeAccounts(statusPatience)
	if err := ctx.Err(); err != nil {
		return Measurement{}, err // nobody would read what was drained
	}
	now := Measurement{Totals: m.meter.drain()}
	for _, l := range linksOf(m.workers) {
		now.Connections += int(l.connections.Load())
		if l.responsive() {
			now.Answering++
		}
	}
	return now, nil
}

// Measure returns the Totals since Attach, which never fall. With an error it still returns them, as
// they last stood. A stuck worker delays it once, by 500 ms.
func (c *Client) Measure(ctx context.Context) (Measurement, error) {
	now, err := call(ctx, c, callMeasure, ipc.None{})
	c.meter.add(&now.Totals)
	now.Totals = c.meter.read()
	if c.collector != nil {
		now.Traffic.DroppedLines += c.collector.Dropped()
	}
	return now, err
}
