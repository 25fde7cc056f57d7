package admin

import (
	"slices"
	"time"

	"lintel/node/liaison"
	"lintel/node/master"
	"lintel/raftfsm"
)

// maxRecentCrashes bounds those of all nodes together.
const maxRecentCrashes = 200

type quarantineBody struct {
	Cases      []caseBody      `json:"cases"`
	Signatures []signatureBody `json:"signatures"`
	Orders     []raftfsm.Order `json:"orders"`
	Crashes    []crashBody     `json:"crashes"`
	Unanswered []silenceBody   `json:"unanswered"`
}

type standingBody struct {
	Quarantined bool            `json:"quarantined"`
	Cases       []caseBody      `json:"cases"`
	Signatures  []signatureBody `json:"signatures"`
}

type rulingBody struct {
	Name        string        `json:"name"`
	Quarantined bool          `json:"quarantined"`
	Unanswered  []silenceBody `json:"unanswered"`
}

type caseBody struct {
	Tenant   string      `json:"tenant"`
	Node     string      `json:"node"`
	Revision uint64      `json:"revision"`
	State    string      `json:"state"`
	ByHand   bool        `json:"by_hand"`
	Reason   string      `json:"reason"`
	Since    time.Time   `json:"since"`
	Until    time.Time   `json:"until,omitzero"`
	Worker   int         `json:"worker"`
	Evidence []crashBody `json:"evidence"`
}

type crashBody struct {
	Time      time.Time `json:"time"`
	Node      string    `json:"node"`
	Role      string    `json:"role"`
	Index     int       `json:"index"`
	Cause     string    `json:"cause"`
	Running   []string  `json:"running"`
	Held      []string  `json:"held"`
	HeldCount int       `json:"held_count"`
}

type signatureBody struct {
	Tenant   string    `json:"tenant"`
	Node     string    `json:"node"`
	Revision uint64    `json:"revision"`
	Client   string    `json:"client,omitempty"`
	Method   string    `json:"method,omitempty"`
	Path     string    `json:"path,omitempty"`
	Failures int       `json:"failures"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
}

type silenceBody struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

func describeCases(answers []liaison.Answer) []caseBody {
	cases := []caseBody{}
	for _, a := range answers {
		for _, c := range a.Cases {
			cases = append(cases, caseBody{
				Tenant: c.Tenant, Node: a.Node, Revision: c.Revision, State: liaison.StateOf(c), ByHand: c.ByHand, Reason: c.Reason,
				Since: c.Since.UTC(), Until: c.Until.UTC(), Worker: c.Worker, Evidence: describeCrashes(a.Node, c.Evidence),
			})
		}
	}
	return cases
}

func describeCrashes(node string, crashes []master.Crash) []crashBody {
	bodies := []crashBody{}
	for _, c := range crashes {
		bodies = append(bodies, crashBody{
			Time: c.At.UTC(), Node: node, Role: c.Role, Index: c.Index, Cause: c.Cause,
			Running: append([]string{}, c.Running...), Held: append([]string{}, c.Held...), HeldCount: c.HeldCount,
		})
	}
	return bodies
}

// describeRecentCrashes puts the newest first.
func describeRecentCrashes(answers []liaison.Answer) []crashBody {
	crashes := []crashBody{}
	for _, a := range answers {
		crashes = append(crashes, describeCrashes(a.Node, a.Crashes)...)
	}
	slices.SortStableFunc(crashes, func(a, b crashBody) int { return b.Time.Compare(a.Time) })
	return crashes[:min(len(crashes), maxRecentCrashes)]
}

func describeSignatures(answers []liaison.Answer) []signatureBody {
	signatures := []signatureBody{}
	for _, a := range answers {
		for _, s := range a.Signatures {
			client, _ := s.Client.MarshalText() // empty for none, and it cannot fail
			signatures = append(signatures, signatureBody{
				Tenant: s.Tenant, Node: a.Node, Revision: s.Revision, Client: string(client), Method: s.Method, Path: s.Path,
				Failures: s.Failures, Since: s.Since.UTC(), Until: s.Until.UTC(),
			})
		}
	}
	return signatures
}

func describeSilence(answers []liaison.Answer) []silenceBody {
	silent := []silenceBody{}
	for _, a := range answers {
		if a.Err != nil {
			silent = append(silent, silenceBody{a.Node, a.Err.Error()})
		}
	}
	return silent
}
