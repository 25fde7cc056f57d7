package purge

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// bootID changes when the machine restarts. If that cannot be known, it changes always.
func bootID() uint64 {
	id, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil {
		return rand.Uint64()
	}
	return xxhash.Sum64String(id)
}
