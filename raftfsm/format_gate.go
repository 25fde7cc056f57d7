package raftfsm

import (
	"context"
	"fmt"
)

const firstFormat = 1

// The codes of the gate between builds.
const (
	OlderMembers Code = "older_members"
	BuildTooOld  Code = "build_too_old"
)

// Format returns what a build must read to hold this state: the newest that any entry has needed.
func (v View) Format() int { return max(firstFormat, int(v.counter(formatKey))) }

// Gate refuses a command that some member could not read.
func (s *State) Gate(c Command) (result Result, err error) {
	if needed := c.format(); needed > firstFormat {
		err = s.Read(func(v View) { result = v.gate(needed) })
	}
	return result, err
}

func (v View) gate(needed int) Result {
	if needed <= v.Format() {
		return Result{}
	}
	for _, node := range v.Nodes() {
		if node.Format < needed {
			return refusal(OlderMembers, fmt.Sprintf("this change needs format %d, and the node %s (lintel %s) reads up to %d: upgrade or remove it first",
				needed, node.Name, node.Version, node.Format))
		}
	}
	if v.Upgrade().Active() {
		return refusal(OlderMembers, fmt.Sprintf("this change needs format %d, which would close the way back from the running upgrade: wait for its end", needed))
	}
	return Result{}
}

// passGate is Gate at the leader. Until done is called, no older node can enrol behind its back.
func (r *Replica) passGate(ctx context.Context, c Command) (_ Result, done func(), err error) {
	if c.format() == firstFormat && c.Enrol == nil {
		return Result{}, func() {}, nil
	}
	r.gate.Lock()
	if c.Enrol == nil {
		if _, err := r.ReadIndex(ctx); err != nil {
			return Result{}, r.gate.Unlock, err
		}
	}
	result, err := r.state.Gate(c)
	return result, r.gate.Unlock, err
}

// refusalOfBuild turns away a node that could not read the state.
func (v View) refusalOfBuild(node Node) Result {
	if reads := max(node.Format, firstFormat); reads < v.Format() {
		return refusal(BuildTooOld, fmt.Sprintf("the cluster's state has format %d, and lintel %s reads up to %d: run a newer lintel", v.Format(), node.Version, reads))
	}
	return Result{}
}
