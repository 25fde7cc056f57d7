//go:build variant

package build

// release is that of the second build, which the tests of upgrades move to.
const release = "0.2.0-variant"
