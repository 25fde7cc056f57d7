package raftfsm

// release has nothing to do: macOS does not count a file's clean pages against a process.
func release(uintptr, int64) {}
