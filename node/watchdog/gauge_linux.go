package watchdog

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	clockTick = 10 * time.Millisecond // USER_HZ, on every architecture that Go supports
	// maxThreads bounds one look. A process with more is taken to be active.
	maxThreads = 1024
	maxFile    = 8 << 10
)

// Fields of /proc/PID/stat, counted from the one after the command's name.
const (
	statState  = 0
	statUser   = 11
	statKernel = 12
)

// gauge reads /proc into one buffer, since it does so all day long.
type gauge struct {
	buffer [maxFile]byte
	last   reading
	// The threads of this round and of the one before, if they were looked at.
	threads, earlier map[string]thread
}

// thread counts the clock ticks that a thread has run for, and how often it has gone to sleep.
type thread struct{ ticks, naps uint64 }

// restlessSince is true of a thread that runs for a tick or more between naps. Honest Go code seldom
// does so on every thread: it waits for peers, for locks and for the collector.
func (t thread) restlessSince(earlier thread) bool {
	return rise(earlier.ticks, t.ticks) >= max(1, rise(earlier.naps, t.naps))
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// read leaves the state unknown unless the process is stopped or gone.
func (g *gauge) read(pid int) reading {
	g.threads, g.earlier = nil, g.threads
	dir := procDir(pid)
	stat := g.stat(dir)
	var r reading
	switch string(word(stat, statState)) {
	case "", "Z", "X":
		return reading{state: gone}
	case "T":
		r.state = stopped
	}
	r.user, r.kernel = time.Duration(number(stat, statUser))*clockTick, time.Duration(number(stat, statKernel))*clockTick
	if r.user == g.last.user && r.kernel == g.last.kernel && g.last.memory > 0 {
		// A process that has hardly run has hardly changed.
		r.memory, r.bytes, r.countsBytes = g.last.memory, g.last.bytes, g.last.countsBytes
		return r
	}
	statm := g.file(dir + "/statm")
	resident, shared := number(statm, 1), number(statm, 2)
	r.memory = rise(shared, resident) * uint64(os.Getpagesize())
	io := g.file(dir + "/io")
	r.bytes, r.countsBytes = number(after(io, "rchar:"), 0)+number(after(io, "wchar:"), 0), len(io) > 0
	g.last = r
	return r
}

// readThreads settles the state, and counts the restless threads.
func (g *gauge) readThreads(pid int, r *reading) {
	if r.state != unknown {
		return
	}
	r.state = active
	dir, err := os.Open(procDir(pid) + "/task")
	if err != nil {
		return
	}
	defer dir.Close()
	ids, err := dir.Readdirnames(maxThreads)
	if err != nil {
		return
	}
	g.threads = make(map[string]thread, len(ids))
	sleepers := 0
	for _, id := range ids {
		path := dir.Name() + "/" + id
		now := thread{naps: number(after(g.file(path+"/status"), "\nvoluntary_ctxt_switches:"), 0)}
		stat := g.stat(path)
		now.ticks = number(stat, statUser)
		g.threads[id] = now
		switch string(word(stat, statState)) {
		case "S":
			sleepers++
		case "R":
			if earlier, seen := g.earlier[id]; seen && now.restlessSince(earlier) {
				r.restless++
			}
		}
	}
	if sleepers == len(ids) && sleepers < maxThreads {
		r.state = asleep
	}
}

// stat skips the command's name, which may have spaces in it.
func (g *gauge) stat(dir string) []byte {
	stat := g.file(dir + "/stat")
	return stat[bytes.LastIndexByte(stat, ')')+1:]
}

// file returns the start of a file, until the next call, or nothing if it cannot be read.
func (g *gauge) file(path string) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }() // nothing was written
	n, err := unix.Read(fd, g.buffer[:])
	if err != nil {
		return nil
	}
	return g.buffer[:n]
}

func after(text []byte, label string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(label))
	return rest
}

func word(text []byte, index int) []byte {
	for w := range bytes.FieldsSeq(text) {
		if index == 0 {
			return w
		}
		index--
	}
	return nil
}

// number is 0 for a word that is missing.
func number(text []byte, index int) uint64 {
	n, _ := strconv.ParseUint(string(word(text, index)), 10, 64)
	return n
}
