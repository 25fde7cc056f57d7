package watchdog

import "time"

// Hung begins the cause of every verdict on a process that has stopped doing anything.
const Hung = "hung"

// A Glance knows of no work, and an honest request can wait behind a burst of others, or a collection.
const (
	// glanceCPU is the least unexplained CPU time that it takes for a spin, or collectionCPU for each MiB if that is more.
	glanceCPU, collectionCPU = 30 * time.Millisecond, time.Millisecond
	// glanceGrowth is the least growth that it takes for a runaway, or half of what there was if that is more.
	glanceGrowth = 64 << 20
)

// Glance is a quick and rough look at a process that is under suspicion. It is for one goroutine.
type Glance struct {
	pid   int
	gauge gauge
	first reading
}

// NewGlance takes the reading that later ones are compared with.
func NewGlance(pid int) *Glance {
	g := &Glance{pid: pid}
	g.first = g.gauge.read(pid)
	return g
}

// Again reports whether the process is stopped, and whether it has spun or grown since the first reading.
func (g *Glance) Again() (isStopped, astray bool) {
	r := g.gauge.read(g.pid)
	return r.state == stopped, strayed(g.first, r)
}

func strayed(first, r reading) bool {
	since := dossier{last: first, countsWork: true}
	since.addGrowth(r)
	return since.unexplainedCPU(r) >= max(glanceCPU, time.Duration(first.memory>>20)*collectionCPU) ||
		since.growth.bytes >= max(glanceGrowth, first.memory/2)
}
