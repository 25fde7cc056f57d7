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
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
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
