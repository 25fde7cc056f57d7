//go:build !variant

package build

// release is the version that this source belongs to.
const release = "0.1.0"
