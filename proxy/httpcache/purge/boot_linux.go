package purge

import (
	"math/rand/v2"
	"os"

	"github.com/cespare/xxhash/v2"
)

// bootID changes when the machine restarts. If that cannot be known, it changes always.
func bootID() uint64 {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return rand.Uint64()
	}
	return xxhash.Sum64(id)
}
