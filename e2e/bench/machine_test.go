//go:build bench && linux

package bench

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lintel/e2e/harness"
)

var (
	rounds   = flag.Int("rounds", 5, "how often each contender does each piece of work")
	duration = flag.Duration("duration", 2*time.Second, "how long one round lasts")
	only     = flag.String("only", "", "the contenders to measure, with commas; all if empty")
)

const (
	measuredCore = 0
	loadCore     = 1
	anyCore      = -1
	clockTick    = 10 * time.Millisecond // of /proc/PID/stat
)

func TestMain(m *testing.M) {
	if order := os.Getenv(orderVariable); order != "" {
		os.Exit(obey(order))
	}
	harness.Main(m)
}

func require(t *testing.T, tools ...string) {
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			t.Fatalf("%s is not on the PATH; docs/performance.md says where to get it", tool)
		}
	}
}

// prepare moves this process to the load's core, and checks that the tools are there.
func prepare(t *testing.T, tools ...string) {
	require(t, tools...)
	var before unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Fatal(err)
	}
	pinAll := func(cores unix.CPUSet) {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			pin(t, id, cores)
		}
	}
	pinAll(just(loadCore))
	t.Cleanup(func() { pinAll(before) })
}

func just(core int) (cores unix.CPUSet) {
	cores.Set(core)
	return cores
}

func pin(t *testing.T, thread int, cores unix.CPUSet) {
	if err := unix.SchedSetaffinity(thread, &cores); err != nil && !errors.Is(err, unix.ESRCH) {
		t.Fatalf("cannot choose a core; the benchmark needs two: %v", err)
	}
}

// onCore makes the processes that start starts inherit a core.
func onCore(t *testing.T, core int, start func()) {
	if core == anyCore {
		start()
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pin(t, 0, just(core))
	defer pin(t, 0, just(loadCore))
	start()
}

// group is a process group: a server and all that it has started.
type group int

func write(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// launch runs a program in dir, with its files, until the test ends.
func launch(t *testing.T, core int, dir string, files map[string]string, args ...string) group {
	write(t, dir, files)
	log, err := os.Create(filepath.Join(dir, args[0]+".log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	onCore(t, core, func() { err = cmd.Start() })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		if said, _ := os.ReadFile(log.Name()); cmd.ProcessState.Exited() {
			t.Logf("%s ended by itself:\n%s", args[0], said)
		}
	})
	return group(cmd.Process.Pid)
}

// each calls visit with the directory and the stat fields, from the state on, of each process.
func (g group) each(visit func(dir string, stat []string)) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		line, _ := os.ReadFile(dir + "/stat")
		stat := strings.Fields(string(line[strings.LastIndexByte(string(line), ')')+1:]))
		if len(stat) > 14 && stat[2] == fmt.Sprint(g) {
			visit(dir, stat)
		}
	}
}

// cpu is the user and system time of all its processes, those that have ended too.
func (g group) cpu() (total time.Duration) {
	g.each(func(_ string, stat []string) {
		for _, field := range stat[11:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * clockTick
		}
	})
	return total
}

// memory is their proportional set size, in KiB.
func (g group) memory() float64 { return g.sum("smaps_rollup", "Pss:") }

// anonymous is their resident memory that no file backs, in KiB. It is cheap to read.
func (g group) anonymous() float64 { return g.sum("status", "RssAnon:") }

func (g group) sum(file, field string) (total float64) {
	g.each(func(dir string, _ []string) {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		if fields := strings.Fields(string(text)); slices.Contains(fields, field) {
			kib, _ := strconv.ParseFloat(fields[slices.Index(fields, field)+1], 64)
			total += kib
		}
	})
	return total
}

func (g group) mappings() (total float64) {
	g.each(func(dir string, _ []string) {
		maps, _ := os.ReadFile(dir + "/maps")
		total += float64(strings.Count(string(maps), "\n"))
	})
	return total
}

func (g group) descriptors() (total float64) {
	g.each(func(dir string, _ []string) {
		open, _ := os.ReadDir(dir + "/fd")
		total += float64(len(open))
	})
	return total
}

// idleMemory waits until they have little to do, and some seconds more. It returns their PSS in MiB.
func (g group) idleMemory(t *testing.T) float64 {
	const quiet, rest, limit = 100 * time.Millisecond, 5 * time.Second, 5 * time.Minute
	for began := time.Now(); ; {
		before := g.cpu()
		time.Sleep(time.Second)
		used := g.cpu() - before
		if used <= quiet {
			break
		}
		if time.Since(began) > limit {
			t.Errorf("after %v with nothing asked of it, it still uses %v of CPU time a second", limit, used)
			break
		}
	}
	time.Sleep(rest)
	return g.memory() / 1024
}

// disk is the space that the files under dir take, in MiB, but for those in some folders.
func disk(dir string, except ...string) (total float64) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if slices.Contains(except, path) {
			return filepath.SkipDir
		}
		if err == nil { // files come and go meanwhile
			total += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / (1 << 20)
		}
		return nil
	})
	return total
}

// timeUntil returns the milliseconds from began until check passes. It looks far more often than harness.Eventually.
func timeUntil(t *testing.T, began time.Time, limit time.Duration, check func() error) float64 {
	t.Helper()
	for {
		err, took := check(), time.Since(began)
		if err == nil {
			return milliseconds(took)
		}
		if took > limit {
			t.Fatalf("gave up after %v: %v", limit, err)
		}
		time.Sleep(max(time.Millisecond, took/200))
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
