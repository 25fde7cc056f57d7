package master

import (
	"slices"
	"strings"

	"lintel/node/ipc"
	"lintel/node/taster"
	"lintel/proxy"
	"lintel/proxy/telemetry"
)

// The calls from the node to the master.
const (
	// callAttach comes first, and returns once the master has had the time to gather its children.
	callAttach ipc.Method[ipc.None, ipc.None] = "attach"
	// callTaste answers with as many of the first verdicts as fit in a message.
	callTaste   ipc.Method[taster.Parcel, []taster.Verdict] = "taste"
	callStage   ipc.Method[[]Change, outcome]               = "stage"
	callApply   ipc.Method[batch, outcome]                  = "apply"
	callObserve ipc.Method[ipc.None, observation]           = "observe"
	callStatus  ipc.Method[ipc.None, Status]                = "status"
	callTenant  ipc.Method[string, whereabouts]             = "tenant"
	callMeasure ipc.Method[ipc.None, Measurement]           = "measure"
	// These two answer with one or none.
	callDescribe ipc.Method[string, []proxy.Description]       = "describe"
	callFailed   ipc.Method[string, []telemetry.FailedRequest] = "failed"
)

// callFarewell, from the master to the node, says that the master's end will be no death.
const callFarewell ipc.Method[farewell, ipc.None] = "farewell"

type farewell struct {
	Final bool // the children end too, and no other master is wanted
}

type batch struct {
	Changes []Change
	Mark    []byte
	HasMark bool // an empty mark and none look alike on the wire
}

type outcome struct {
	Refusals   []Refusal
	Translated int
}

// observation brings the counts along, so that few are lost with a master however rarely they are measured.
type observation struct {
	Observation
	Since Totals
}

type whereabouts struct {
	Placement Placement
	Found     bool
}

const (
	maxBatchItems = 4096
	// maxBatchBytes leaves room in a message for verdicts, which hold a document several times over.
	maxBatchBytes = ipc.MaxMessageSize / 8
)

// firstBatch returns as many of the first items as make a batch, and one at least if there are any.
func firstBatch[T any](items []T, maxBytes int, size func(T) int) []T {
	total := 0
	for i, item := range items {
		total += size(item)
		if i == maxBatchItems || i > 0 && total > maxBytes {
			return items[:i]
		}
	}
	return items
}

func changeSize(c Change) int {
	return len(c.Tenant) + len(c.Digest) + len(c.Document) + len(strings.Join(c.Fence, " ")) + c.Signpost.size()
}

// verdictSize is an upper bound on what v takes in a message.
func verdictSize(v taster.Verdict) int {
	const perField = 16
	size := len(v.Name) + len(v.Digest) + len(v.Outline) + len(v.Document) + len(v.View) + len(v.Flat) + len(v.SourceFile) + len(v.Trouble) + v.Contrast.Size() + v.Certificate.Size() + 10*perField
	for _, name := range slices.Concat(v.Hosts, v.Uses, v.Needs, v.Regions) {
		size += len(name) + perField
	}
	for key, value := range v.Labels {
		size += len(key) + len(value) + perField
	}
	for _, fault := range v.Errors {
		size += len(fault.Path) + len(fault.Message) + 2*perField
	}
	return size
}
