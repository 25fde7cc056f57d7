package rundir

import (
	"errors"
	"os"
)

// Retiring is the role of a child that has given its seat to a successor, and finishes its work.
const Retiring = "retiring"

// Retire moves this process from its seat to one for the retiring, where a stop still finds it.
func (d Dir) Retire(seat Seat) error {
	for i := 0; ; i++ {
		if _, err := d.Claim(Seat{Role: Retiring, Index: i}); err == nil {
			break
		} else if !errors.Is(err, ErrTaken) {
			return err
		}
	}
	lock, err := os.Open(d.file(seat.String() + lockSuffix))
	if err != nil {
		return err
	}
	return lock.Close() // which drops the lock
}

// UpgradeSocket is where the node takes calls from `lintel upgrade`.
func (d Dir) UpgradeSocket() string { return d.file("upgrade.sock") }
