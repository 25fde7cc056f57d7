//go:build variant

package raftfsm

// Format is one ahead in the second build of the tests of upgrades.
const Format = 2

// format treats the policy's soak as if this build had added it.
func (c Command) format() int {
	if c.Policy != nil && c.Policy.Soak != nil {
		return Format
	}
	return firstFormat
}
