package sandbox

import (
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

const descriptorsDir = "/proc/self/fd"

// MaxGrowth bounds the memory that the process may add to what it has when it enters.
const MaxGrowth = 384 << 20

func confine() error {
	size, err := dataSize()
	if err != nil {
		return fmt.Errorf("measure the process: %w", err)
	}
	if err := limit(unix.RLIMIT_DATA, size+MaxGrowth); err != nil {
		return err
	}
	// A second fence, as high as the kernel has it. The filter alone refuses all that this does.
	if err := landlock.V6.BestEffort().Restrict(); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	if err := install(filter(uint32(os.Getpid()))); err != nil {
		return fmt.Errorf("apply the seccomp filter: %w", err)
	}
	return nil
}

func dataSize() (uint64, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var other, pages uint64
	_, err = fmt.Sscan(string(text), &other, &other, &other, &other, &other, &pages)
	return pages * uint64(os.Getpagesize()), err
}
