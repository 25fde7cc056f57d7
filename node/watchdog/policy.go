package watchdog

import (
	"fmt"
	"time"
)

// Hangs, in rounds without an answer.
const (
	stoppedRounds = 3
	asleepRounds  = 4
	// doubtfulRounds is for a process whose state is unknown, or that sleeps while most are late: they
	// may all be waiting for one thing.
	doubtfulRounds = 40
	// maxSilentCPU is what a process may burn without answering. Starving does not add to it.
	maxSilentCPU = 10 * time.Second
	// stall is a gap between rounds in which the machine slept or the watcher was held up.
	stall = 3 * interval
)

// What a process has done explains CPU time and growth, at rates far above the true ones. Bytes
// stand for what is not counted as work: long bodies, and handshakes with the largest keys.
const (
	cpuPerWork    = time.Millisecond
	cpuPerByte    = 4 * time.Microsecond
	cpuPerKernel  = 2 // of time in the kernel, which moves bytes that are not counted
	memoryPerWork = 16 << 10
	memoryPerByte = 32
)

// Spinning.
const (
	// idleCPU is the most that the kernel's coarse clock shows for a round with next to nothing in it.
	idleCPU    = 10 * time.Millisecond
	spinRounds = 5
	minSpinCPU = 600 * time.Millisecond
	// maxUnexplainedCPU is for a spin on only some threads, which a long, honest job looks just like.
	maxUnexplainedCPU = 30 * time.Second
)

// Runaway growth is at least minGrowth in every round, until both of the others are reached.
const (
	minGrowth     = 16 << 20
	runawayRounds = 4
	runawayGrowth = 512 << 20
)

type state int

const (
	unknown state = iota
	gone
	stopped // by a signal
	asleep  // in every thread
	active  // a thread runs, or waits for a processor, a disk or a debugger
)

// reading is one look at a process. Its counters run from the start of the process.
type reading struct {
	answered     bool // since the last reading
	state        state
	user, kernel time.Duration
	work         uint64
	bytes        uint64 // read and written
	countsBytes  bool
	memory       uint64
	restless     int // threads that want a processor, and have hardly slept since the last reading
}

// dossier is the case against one process. It does no I/O and reads no clock.
type dossier struct {
	memoryLimit uint64
	countsWork  bool
	cores       int

	last reading

	silence struct {
		stopped, asleep, unknown int // rounds
		cpu                      time.Duration
	}
	spin struct {
		rounds int // with nearly all threads restless, less those without
		cpu    time.Duration
	}
	growth struct {
		rounds int
		bytes  uint64
	}
}

// add takes in a reading that came gap after the one before.
func (d *dossier) add(r reading, gap time.Duration) {
	if r.state == gone || gap > stall {
		*d = dossier{memoryLimit: d.memoryLimit, countsWork: d.countsWork, cores: d.cores, last: r}
		return
	}
	d.addSilence(r)
	d.addSpin(r)
	d.addGrowth(r)
	d.last = r
}

func (d *dossier) addSilence(r reading) {
	s := &d.silence
	if r.answered {
		s.stopped, s.asleep, s.unknown, s.cpu = 0, 0, 0, 0
		return
	}
	used := r.user + r.kernel - d.last.user - d.last.kernel
	s.cpu += used
	switch {
	case r.state == stopped:
		s.stopped++
	case r.state == unknown:
		s.stopped, s.unknown = 0, s.unknown+1
	case r.state == asleep && used <= idleCPU:
		s.stopped, s.asleep = 0, s.asleep+1
	default:
		s.stopped, s.asleep = 0, max(0, s.asleep-1)
	}
}

// progress is what was done since the last reading, if that can be known.
func (d *dossier) progress(r reading) (work, bytes uint64, known bool) {
	return rise(d.last.work, r.work), rise(d.last.bytes, r.bytes), d.last.countsBytes && r.countsBytes
}

func rise(from, to uint64) uint64 { return to - min(from, to) }

// unexplainedCPU is the time used since the last reading, or 0 if what was done explains it.
func (d *dossier) unexplainedCPU(r reading) time.Duration {
	work, bytes, known := d.progress(r)
	used := r.user - d.last.user
	explained := time.Duration(work)*cpuPerWork + time.Duration(bytes)*cpuPerByte + (r.kernel-d.last.kernel)*cpuPerKernel
	if !known || !d.countsWork || used <= max(idleCPU, explained) {
		return 0
	}
	return used
}

func (d *dossier) addSpin(r reading) {
	s := &d.spin
	used := d.unexplainedCPU(r)
	s.cpu += used
	if used > 0 && 4*r.restless >= 3*d.cores {
		s.rounds++
	} else {
		s.rounds = max(0, s.rounds-1)
	}
	if used == 0 && s.rounds == 0 {
		s.cpu = 0
	}
}

func (d *dossier) addGrowth(r reading) {
	g := &d.growth
	work, bytes, known := d.progress(r)
	grown := rise(d.last.memory, r.memory)
	if known && grown >= minGrowth+work*memoryPerWork+bytes*memoryPerByte {
		g.rounds, g.bytes = g.rounds+1, g.bytes+grown
	} else {
		g.rounds, g.bytes = 0, 0
	}
}

func (d *dossier) doubtful() bool {
	return d.silence.stopped+d.silence.asleep+d.silence.unknown+d.spin.rounds+d.growth.rounds > 0
}

// cause says why the process should end, if it should.
func (d *dossier) cause(mostAreLate bool) string {
	s := d.silence
	switch {
	case d.memoryLimit > 0 && d.last.memory > d.memoryLimit:
		return fmt.Sprintf("used more than %d MiB of memory", d.memoryLimit>>20)
	case d.growth.rounds >= runawayRounds && d.growth.bytes >= runawayGrowth:
		return fmt.Sprintf("took %d MiB more memory in %v", d.growth.bytes>>20, span(d.growth.rounds))
	case d.spin.rounds >= spinRounds && d.spin.cpu >= minSpinCPU, d.spin.cpu >= maxUnexplainedCPU:
		return fmt.Sprintf("spun for %v of CPU time with next to nothing done", d.spin.cpu)
	case s.stopped >= stoppedRounds:
		return fmt.Sprintf("hung for %v", span(s.stopped))
	case s.asleep >= doubtfulRounds, s.asleep >= asleepRounds && !mostAreLate:
		return fmt.Sprintf("hung for %v", span(s.asleep))
	case s.unknown >= doubtfulRounds && !mostAreLate:
		return fmt.Sprintf("hung for %v", span(s.unknown))
	case s.cpu >= maxSilentCPU:
		return fmt.Sprintf("spun for %v of CPU time without answering", s.cpu)
	}
	return ""
}

func span(rounds int) time.Duration { return time.Duration(rounds) * interval }

// judge picks at most one process to end. Without one, the cause is empty.
func judge(files []*dossier) (index int, cause string) {
	late := 0
	for _, d := range files {
		if !d.last.answered && d.last.state != gone {
			late++
		}
	}
	mostAreLate := late > 1 && 2*late > len(files)
	for i, d := range files {
		if cause := d.cause(mostAreLate); cause != "" {
			return i, cause
		}
	}
	return 0, ""
}
