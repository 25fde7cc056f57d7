package sandbox

const descriptorsDir = "/dev/fd"

// confine has nothing to work with: macOS has neither Landlock nor seccomp, and enforces no limit on memory.
func confine() error { return nil }
