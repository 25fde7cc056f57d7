package metrics

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"lintel/node/master"
)

const psTimeout = time.Second

// usagesOf asks ps, because macOS has no supported way to measure another process without cgo.
func usagesOf(processes []master.Process) map[int]usage {
	pids := make([]string, len(processes))
	for i, p := range processes {
		pids[i] = strconv.Itoa(p.PID)
	}
	ctx, cancel := context.WithTimeout(context.Background(), psTimeout)
	defer cancel()
	ps := exec.CommandContext(ctx, "/bin/ps", "-o", "pid=", "-o", "rss=", "-o", "time=", "-p", strings.Join(pids, ","))
	ps.Env = []string{"LC_ALL=C"}
	table, _ := ps.Output() // whatever it printed is still true

	usages := map[int]usage{}
	for line := range strings.Lines(string(table)) {
		var pid, kibibytes, minutes int
		var seconds float64
		if _, err := fmt.Sscanf(line, "%d %d %d:%f", &pid, &kibibytes, &minutes, &seconds); err == nil {
			usages[pid] = usage{cpuSeconds: float64(60*minutes) + seconds, residentBytes: kibibytes << 10}
		}
	}
	return usages
}
