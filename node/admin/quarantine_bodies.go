package admin

import (
	"slices"

	"lintel/node/api"
	"lintel/node/liaison"
	"lintel/node/master"
)

// maxRecentCrashes bounds those of all nodes together.
const maxRecentCrashes = 200

func describeCases(answers []liaison.Answer) []api.Case {
	cases := []api.Case{}
	for _, a := range answers {
		for _, c := range a.Cases {
			cases = append(cases, api.Case{
				Tenant: c.Tenant, Node: a.Node, Revision: c.Revision, State: liaison.StateOf(c), ByHand: c.ByHand, Reason: c.Reason,
				Since: c.Since.UTC(), Until: c.Until.UTC(), Worker: c.Worker, Evidence: describeCrashes(a.Node, c.Evidence),
			})
		}
	}
	return cases
}

func describeCrashes(node string, crashes []master.Crash) []api.Crash {
	bodies := []api.Crash{}
	for _, c := range crashes {
		bodies = append(bodies, api.Crash{
			Time: c.At.UTC(), Node: node, Role: c.Role, Index: c.Index, Cause: c.Cause,
			Running: append([]string{}, c.Running...), Held: append([]string{}, c.Held...), HeldCount: c.HeldCount,
		})
	}
	return bodies
}

// describeRecentCrashes puts the newest first.
func describeRecentCrashes(answers []liaison.Answer) []api.Crash {
	crashes := []api.Crash{}
	for _, a := range answers {
		crashes = append(crashes, describeCrashes(a.Node, a.Crashes)...)
	}
	slices.SortStableFunc(crashes, func(a, b api.Crash) int { return b.Time.Compare(a.Time) })
	return crashes[:min(len(crashes), maxRecentCrashes)]
}

func describeSignatures(answers []liaison.Answer) []api.Signature {
	signatures := []api.Signature{}
	for _, a := range answers {
		for _, s := range a.Signatures {
			client, _ := s.Client.MarshalText() // empty for none, and it cannot fail
			signatures = append(signatures, api.Signature{
				Tenant: s.Tenant, Node: a.Node, Revision: s.Revision, Client: string(client), Method: s.Method, Path: s.Path,
				Failures: s.Failures, Since: s.Since.UTC(), Until: s.Until.UTC(),
			})
		}
	}
	return signatures
}

func describeSilence(answers []liaison.Answer) []api.Silence {
	silent := []api.Silence{}
	for _, a := range answers {
		if a.Err != nil {
			silent = append(silent, api.Silence{Node: a.Node, Reason: a.Err.Error()})
		}
	}
	return silent
}
