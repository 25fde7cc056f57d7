package harness

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// Fields of /proc/PID/stat, counted from the one after the command's name.
const (
	statState   = 0
	statGroup   = 2
	statThreads = 17
)

// livingMembers describes the processes of a group. Signal 0 would count
// zombies too, which a container's first process may never reap.
func livingMembers(group int) (living []string, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid := entry.Name()
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		fields := statOf(pid)
		if len(fields) <= statThreads || fields[statGroup] != strconv.Itoa(group) {
			continue
		}
		// Descriptors stay open until the last thread has gone.
		if fields[statState] != "Z" || fields[statThreads] != "1" {
			args, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			living = append(living, pid+" "+strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " ")))
		}
	}
	return living, err
}

// Running reports whether a process is neither stopped nor gone. SIGSTOP takes effect some time after it is sent.
func Running(pid int) bool {
	fields := statOf(strconv.Itoa(pid))
	return len(fields) > statState && fields[statState] != "T" && fields[statState] != "Z"
}

func statOf(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}
