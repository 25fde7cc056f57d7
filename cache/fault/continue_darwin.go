package fault

import "time"

// continueAfter does nothing: macOS has no timer that wakes a stopped process, which stays as it is,
// using nothing, until it is killed.
func continueAfter(time.Duration) {}
