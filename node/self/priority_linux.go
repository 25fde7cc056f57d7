package self

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

// BeNice sets the priority of the process, thread by thread. New ones inherit it, so a
// second pass finds those that were born during the first.
func BeNice(nice int) error {
	for range 2 {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name()) // they are all numbers
			if err := syscall.Setpriority(syscall.PRIO_PROCESS, id, nice); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
	}
	return nil
}
