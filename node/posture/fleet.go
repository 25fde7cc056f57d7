package posture

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lintel/node/plural"
	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// minDiskFree is the least that any node should have left.
const minDiskFree = 1 << 30

// diskNeeded allows for a snapshot from the leader, which is written beside the state, and for growth.
func (n Node) diskNeeded() int64 { return max(minDiskFree, 2*n.StateSize) }

// disk judges whether every living node has the room to go on voting and taking changes.
func (f Facts) disk() Part {
	why := func(n Node) string { return cmp.Or(n.Silence, n.DiskError) }
	measured := f.nodes(func(n Node) bool { return !n.gone() && why(n) == "" })
	full := those(measured, func(n Node) bool { return n.DiskFree < n.diskNeeded() })
	if p, lacking := f.unmeasured("disk", why); lacking && len(full) == 0 {
		return p
	}
	if len(measured) == 0 {
		return Part{Status: NotEvaluated, Found: "This node knows of no living member.", Fix: "Ask another node.", Cost: "None.", Commands: elsewhere(f)}
	}
	tightest := slices.MinFunc(measured, func(a, b Node) int { return cmp.Compare(a.DiskFree-a.diskNeeded(), b.DiskFree-b.diskNeeded()) })
	found := fmt.Sprintf("The node with the least room is %s: it has %s free, and needs %s.", tightest.Name, gibibytes(tightest.DiskFree), gibibytes(tightest.diskNeeded()))
	if len(full) == 0 {
		return Part{Status: Met, Found: found}
	}
	return blaming(full, Part{
		Status: NotMet, Found: fmt.Sprintf("Short of disk: %s. %s", list(full), found),
		Fix:  "Give each a larger disk, or a smaller --response-cache-disk. Meanwhile, delete its stored responses.",
		Cost: "Disk. Origins are asked again for what was deleted.", Commands: []string{"rm -rf <DATA_DIR>/responses"},
	})
}

// canaries judges whether a change would still meet a canary after the worst loss, and meets several zones if it can.
func (f Facts) canaries() Part {
	if p, lacking := f.unmeasured("readiness", func(n Node) string { return n.Silence }); lacking {
		return p
	}
	carriers := f.nodes(Node.carries)
	canaries := those(carriers, func(n Node) bool { return n.Ring == ring.Canary })
	if len(canaries) == 0 {
		return f.moreCapacity(Part{Status: NotMet, Found: "No canary takes traffic."}, 1, "")
	}
	zoned := func(n Node) bool { return n.labelled(pipeline.SurviveZone) }
	zones := func(nodes []Node) int { return len(domainsOf(those(nodes, zoned), pipeline.SurviveZone)) }
	found := fmt.Sprintf("Canaries: %s.", spread(canaries, pipeline.SurviveZone))
	if zones(carriers) == 0 {
		found = fmt.Sprintf("Canaries: %s.", list(canaries))
	}
	switch domains := domainsOf(carriers, f.Goal); {
	case len(domains) < 2:
		return f.moreCapacity(Part{Status: NotMet, Found: fmt.Sprintf("%s Losing %s leaves no node to stand in.", found, domains[0].name)}, 1, "")
	case len(those(canaries, zoned)) > 1 && zones(canaries) == 1 && zones(carriers) > 1:
		moved := those(canaries, zoned)[0]
		return blaming(canaries, Part{
			Status: NotMet, Found: fmt.Sprintf("%s A change is first tried in only 1 of %d zones.", found, zones(carriers)),
			Fix: fmt.Sprintf("Drain %s for a moment, and a node of another zone takes its place.", moved.Name), Cost: "Its traffic moves to other nodes, and back.",
			Commands: []string{f.drain("POST", moved) + " && sleep 10 && " + f.drain("DELETE", moved)},
		})
	}
	return f.ifLabelled(carriers, fmt.Sprintf("%s After the loss of any %s, a node is left to be the canary.", found, f.Goal))
}

// fallback judges whether anything would serve after a change had destroyed the primary pool.
func (f Facts) fallback() Part {
	pool := f.nodes(func(n Node) bool { return n.Fallback() && !n.Leaving })
	if ready := those(pool, func(n Node) bool { return n.alive() && n.Serving && !n.Drained }); len(ready) > 0 {
		return Part{Status: Met, Found: fmt.Sprintf("Ready in the fallback pool: %s, with %s.", list(ready), plural.Of(coresOf(ready), "core"))}
	}
	if p, lacking := f.unmeasured("readiness", func(n Node) string {
		if n.Fallback() {
			return n.Silence
		}
		return ""
	}); lacking {
		return p
	}
	p := Part{Status: NotMet, Found: "There is no fallback pool, so every change reaches every node."}
	if len(pool) > 0 {
		p.Found = fmt.Sprintf("None of the fallback pool is ready: %s.", list(pool))
	}
	if down := those(pool, Node.gone); len(down) > 0 {
		return f.revive(p, down)
	}
	p.Fix, p.Cost, p.Commands = "Add a node that runs only what has long been good.", "1 machine, mostly idle.", []string{f.join("--pool", "fallback")}
	return p
}

// versions counts the nodes that are down too, since they come back with the build that they had.
func (f Facts) versions() Part {
	byVersion := map[string][]Node{}
	for _, n := range f.Nodes {
		byVersion[n.Version] = append(byVersion[n.Version], n)
	}
	var builds []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		builds = append(builds, version+" on "+list(byVersion[version]))
	}
	switch len(builds) {
	case 0:
		return Part{Status: NotEvaluated, Found: "This node knows of no member.", Fix: "Ask another node.", Cost: "None.", Commands: elsewhere(f)}
	case 1:
		return Part{Status: Met, Found: fmt.Sprintf("Every node runs %s.", f.Nodes[0].Version)}
	}
	p := Part{Status: NotMet, Found: fmt.Sprintf("The nodes run %d builds: %s.", len(builds), strings.Join(first(builds), "; "))}
	if f.Upgrading {
		p.Fix, p.Cost, p.Commands = "An upgrade is running: let it end.", "A wait.", []string{f.lintel("upgrade --cluster --follow")}
		return p
	}
	p.Fix = "Put one build on every machine, at the path that its node was started from, and upgrade while all are up."
	p.Cost, p.Commands = "A bake for each ring. Requests that stay open for 30 s are cut.", []string{f.lintel("upgrade --cluster --binary <BINARY>")}
	return p
}
