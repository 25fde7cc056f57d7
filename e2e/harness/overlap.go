package harness

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
)

// Overlap lets so many more tests run at once than there are processors, since a test of real nodes
// spends most of its time waiting for elections, bakes and timeouts. Call it before Main. It gives way
// to -parallel, and does nothing under the race detector, which leaves no processor idle.
func Overlap(extra int) {
	if racing() {
		return
	}
	if err := flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+extra)); err != nil {
		panic(err)
	}
}

func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
