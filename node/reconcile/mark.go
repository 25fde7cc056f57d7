package reconcile

import "encoding/json"

// mark says how much of the feed the cache reflects. It is stored in the cache
// itself, so a cache that is lost or damaged takes its mark along, and the node
// goes through every tenant again.
type mark struct {
	// Node is whose feed it is. A cache may outlive the Raft state beside it.
	Node  string `json:"node"`
	Index uint64 `json:"index"`
	// Whole is set once the cache has held every tenant.
	Whole bool `json:"whole"`
	// Region is the one whose tenants it holds. It has signposts for the rest.
	Region string `json:"region,omitempty"`
}

func (m mark) encode() []byte {
	encoded, _ := json.Marshal(m) // it has no field that can fail
	return encoded
}

// decodeMark returns the start of the feed for anything but this node's own mark.
func decodeMark(encoded []byte, node string) mark {
	var m mark
	if json.Unmarshal(encoded, &m) != nil || m.Node != node {
		return mark{Node: node}
	}
	return m
}

// HasCaughtUp reports whether the cache has held every tenant, and has lost no
// more than single entries since. The node can then serve, with or without a quorum.
func (a *Agent) HasCaughtUp() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.progress.whole
}
