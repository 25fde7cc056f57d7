package runner

// yield does nothing, as Go offers no such call here.
func yield() {}
