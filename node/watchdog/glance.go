package watchdog

import "time"

// Hung begins the cause of every verdict on a process that has stopped doing anything.
const Hung = "hung"

// glanceCPU is the least unexplained CPU time that a Glance takes for a spin.
const glanceCPU = 30 * time.Millisecond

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
	since := dossier{last: g.first, countsWork: true}
	since.addGrowth(r)
	return r.state == stopped, since.unexplainedCPU(r) >= glanceCPU || since.growth.rounds > 0
}
