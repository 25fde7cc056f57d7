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
	// naps is how often each thread had gone to sleep, if the last round looked at threads.
	naps, earlierNaps map[string]uint64
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// read leaves the state unknown unless the process is stopped or gone.
func (g *gauge) read(pid int) reading {
	g.naps, g.earlierNaps = nil, g.naps
	dir := procDir(pid)
	stat := g.file(dir + "/stat")
	stat = stat[bytes.LastIndexByte(stat, ')')+1:]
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
	threads, err := dir.Readdirnames(maxThreads)
	if err != nil {
		return
	}
	g.naps = make(map[string]uint64, len(threads))
	sleepers := 0
	for _, thread := range threads {
		status := g.file(dir.Name() + "/" + thread + "/status")
		naps := number(after(status, "\nvoluntary_ctxt_switches:"), 0)
		g.naps[thread] = naps
		switch string(word(after(status, "\nState:"), 0)) {
		case "S":
			sleepers++
		case "R":
			if earlier, seen := g.earlierNaps[thread]; seen && earlier == naps {
				r.restless++
			}
		}
	}
	if sleepers == len(threads) && sleepers < maxThreads {
		r.state = asleep
	}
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
