package engine

import (
	"testing"
	"time"

	"lintel/proxy/action/script"
)

func TestTimeOffTheCPUCountsOnlyAgainstTheLargerBound(t *testing.T) {
	t.Parallel()
	vm, err := newVM()
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	const timeout = script.DefaultTimeout
	for away, want := range map[time.Duration]bool{5 * timeout: false, WallTime(timeout) + time.Second: true} {
		if used, late := new(Engine).timed(vm, timeout, func() { time.Sleep(away) }); late != want {
			t.Errorf("after %v away and %v used, late is %v", away, used, late)
		}
	}
}
