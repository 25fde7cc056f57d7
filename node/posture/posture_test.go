package posture

import (
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

var today = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// sound has a healthy voter in each place, such as "eu/a", and meets every part but the fallback if they are far enough apart.
func sound(goal pipeline.Goal, places ...string) Facts {
	f := Facts{
		Now: today, Goal: goal, Access: Access{URL: "http://edge:7400"},
		Backups: raftfsm.Backups{Last: &raftfsm.Backup{Time: today.Add(-time.Hour), Node: "n1"}},
		Drill:   &raftfsm.Drill{Name: "zone", Passed: true, Time: today.Add(-day)},
	}
	for i, place := range places {
		region, zone, _ := strings.Cut(place, "/")
		name := fmt.Sprint("n", i+1)
		f.Nodes = append(f.Nodes, Node{
			Node:   raftfsm.Node{ID: name, Name: name, Region: region, Zone: zone, Version: "1", Cluster: name + ":7401", Ring: ring.Canary + ring.Ring(min(i, 1))},
			Status: gossip.Alive, Votes: true, Vitals: cluster.Vitals{Serving: true, Cores: 4, Load: 1, DiskFree: 10 << 30},
		})
	}
	return f
}

func partOf(r Report, name string) Part {
	return r.Parts[slices.IndexFunc(r.Parts, func(p Part) bool { return p.Name == name })]
}

func TestEachPartIsJudged(t *testing.T) {
	const node, zone, region = pipeline.SurviveNode, pipeline.SurviveZone, pipeline.SurviveRegion
	const zones, regions = "eu/a eu/b eu/c", "eu/a us/a ap/a"
	down := func(i ...int) func(*Facts) {
		return func(f *Facts) {
			for _, i := range i {
				f.Nodes[i].Status, f.Nodes[i].Vitals = gossip.Dead, cluster.Vitals{}
			}
		}
	}
	silent := func(f *Facts) { f.Nodes[2].Silence, f.Nodes[2].Vitals = "it did not answer", cluster.Vitals{} }
	cut := func(f *Facts) { f.Tenants.Cut, f.Tenants.Read, f.Tenants.Total = true, 7, 9 }
	shop := Tally{Count: 8, First: []Finding{{Name: "shop", Holder: "profiles/p", Group: "api"}}}
	placed := func(regions ...string) func(*Facts) {
		return func(f *Facts) { f.Tenants.Placements = []Placement{{regions, shop}} }
	}
	answering := func(i ...int) func(*Facts) {
		return func(f *Facts) {
			f.Named = true
			for _, i := range i {
				f.Nodes[i].DNS = ":53"
			}
		}
	}
	public := func(f *Facts) { f.Nodes[0].PublicIPs = []netip.Addr{netip.MustParseAddr("192.0.2.1")} }
	expiring := func(name string, left time.Duration) func(*Facts) {
		return func(f *Facts) { f.Tenants.Expiring.add(Finding{Name: name, Expires: today.Add(left)}) }
	}
	for name, c := range map[string]struct {
		goal   pipeline.Goal
		places string
		change func(*Facts)
		want   Status
		says   string
	}{
		"voters: three":                 {node, "/ / /", nil, Met, "Losing the node n1 leaves 2, and a quorum is 2"},
		"voters: one":                   {node, "/", nil, NotMet, "Add 2 nodes"},
		"voters: one of three is down":  {node, zones, down(1), NotMet, "--name n2"},
		"voters: no quorum":             {node, zones, down(1, 2), NotMet, "lost already"},
		"voters: none known":            {node, "", nil, NotEvaluated, "Ask another"},
		"voters: stale":                 {node, zones, func(f *Facts) { f.Stale = true }, NotEvaluated, "cannot reach a leader"},
		"voters: yet to move":           {node, zones, func(f *Facts) { f.Nodes[1].Votes, f.Nodes[2].Votes = false, false }, NotMet, "A wait"},
		"voters: three zones":           {zone, zones, nil, Met, "n2 in the zone eu/b"},
		"voters: two zones":             {zone, "eu/a eu/b eu/b", nil, NotMet, "--region <REGION> --zone <OTHER_ZONE>"},
		"voters: zones of one name":     {zone, regions, nil, Met, "us/a"},
		"voters: five in three zones":   {zone, "/a /a /b /b /c", nil, Met, "leaves 3, and a quorum is 3"},
		"voters: five, one down":        {zone, "/a /a /b /b /c", down(4), NotMet, "Start n5"},
		"voters: no zones":              {zone, "/ / /", nil, NotEvaluated, "--name n3 --zone <ZONE>"},
		"voters: bad in the best case":  {zone, "/a /a /", nil, NotMet, "n3 with no zone"},
		"voters: one region":            {region, zones, nil, NotMet, "Add 2 nodes, so that there are nodes in three regions"},
		"voters: three regions":         {region, regions, nil, Met, "Losing the region ap"},
		"capacity: enough":              {zone, zones, nil, Met, "3.00 of 12 cores on 3 nodes. Losing the zone eu/a leaves 8 cores, 38% busy"},
		"capacity: just enough":         {node, zones, func(f *Facts) { f.Nodes[0].Load = 3.5 }, Met, "69% busy"},
		"capacity: just too little":     {node, zones, func(f *Facts) { f.Nodes[0].Load = 3.7 }, NotMet, "Add 1 node of 4 cores."},
		"capacity: the largest is lost": {zone, zones, func(f *Facts) { f.Nodes[1].Cores, f.Nodes[1].Load = 32, 12 }, NotMet, "Add 3 nodes of 4 cores outside the zone eu/b"},
		"capacity: alone and idle":      {node, "/", func(f *Facts) { f.Nodes[0].Load = 0 }, NotMet, "leaves none"},
		"capacity: a witness has none":  {node, "/ /", func(f *Facts) { f.Nodes[1].Witness = true }, NotMet, "leaves none"},
		"capacity: nor has a fallback":  {node, "/ /", func(f *Facts) { f.Nodes[1].Pool = "fallback" }, NotMet, "leaves none"},
		"capacity: drained":             {node, "/ /", func(f *Facts) { f.Nodes[1].Drained = true }, NotMet, "-X DELETE http://edge:7400/v1/cluster/nodes/n2/drain"},
		"capacity: not ready":           {node, "/ /", func(f *Facts) { f.Nodes[1].Serving = false }, NotMet, "Wait for n2"},
		"capacity: down":                {node, "/ /", down(1), NotMet, "Start n2"},
		"capacity: silent":              {node, zones, silent, NotEvaluated, "n3: it did not answer"},
		"capacity: no zones":            {zone, "/ / /", nil, NotEvaluated, "No --zone"},
		"placements: none":              {region, regions, nil, Met, "No tenant"},
		"placements: two regions":       {region, regions, placed("eu", "us"), Met, "placement: 8"},
		"placements: one region":        {region, regions, placed("eu", "empty"), NotMet, "/v1/tenants/shop | jq"},
		"placements: one zone":          {zone, "eu/a eu/a us/b", placed("eu"), NotMet, "--region eu --zone <OTHER_ZONE>"},
		"placements: silent":            {zone, "us/a eu/a eu/b", func(f *Facts) { placed("eu")(f); silent(f) }, NotEvaluated, "n3"},
		"placements: cut short":         {node, zones, cut, NotEvaluated, "Only 7 of 9 tenants"},
		"placements: too many":          {node, zones, func(f *Facts) { f.Tenants.TooManyPlacements = true }, NotEvaluated, "1000"},
		"disk: of the living":           {node, zones, down(0), Met, "10.0 GiB free, and needs 1.0 GiB"},
		"disk: a large state":           {node, zones, func(f *Facts) { f.Nodes[1].StateSize = 6 << 30 }, NotMet, "n2: it has 10.0 GiB free, and needs 12.0 GiB"},
		"disk: silent":                  {node, zones, silent, NotEvaluated, "n3"},
		"disk: full and silent":         {node, zones, func(f *Facts) { silent(f); f.Nodes[0].DiskFree = 0 }, NotMet, "Short of disk: n1."},
		"canaries: a stand-in":          {zone, zones, nil, Met, "n1 in the zone eu/a"},
		"canaries: no stand-in":         {zone, "/a /a", nil, NotMet, "no node to stand in"},
		"canaries: crowded":             {node, "/a /a /b", func(f *Facts) { f.Nodes[1].Ring = ring.Canary }, NotMet, "only 1 of 2 zones"},
		"canaries: down":                {node, zones, down(0), NotMet, "No canary"},
		"fallback: none":                {node, zones, nil, NotMet, "--pool fallback"},
		"fallback: ready":               {node, zones, func(f *Facts) { f.Nodes[2].Pool = "fallback" }, Met, "n3, with 4 cores"},
		"fallback: down":                {node, zones, func(f *Facts) { f.Nodes[2].Pool = "fallback"; down(2)(f) }, NotMet, "Start n3"},
		"fallback: silent":              {node, zones, func(f *Facts) { f.Nodes[2].Pool = "fallback"; silent(f) }, NotEvaluated, "n3"},
		"dns: unused":                   {node, zones, nil, Met, "no dns"},
		"dns: two zones":                {zone, zones, answering(0, 1), Met, "n2 in the zone eu/b"},
		"dns: nobody answers":           {node, zones, answering(), NotMet, "--name n1 --dns"},
		"dns: one zone":                 {zone, "/a /a /a /b", answering(0, 1), NotMet, "--name n4 --dns"},
		"dns: no other zone":            {zone, "/a /a", func(f *Facts) { answering(0, 1)(f); public(f) }, NotMet, "<HTTPS_ADDRESS> --public-ip"},
		"dns: down":                     {zone, zones, func(f *Facts) { answering(0, 1)(f); down(1)(f) }, NotMet, "Start n2"},
		"dns: no zones":                 {zone, "/ / /", answering(0, 1), NotEvaluated, "No --zone"},
		"dns: no address":               {zone, zones, func(f *Facts) { answering(0, 1)(f); public(f) }, NotMet, "--name n3 --public-ip"},
		"origins: single":               {node, zones, func(f *Facts) { f.Tenants.SingleOrigin = shop }, NotMet, "shop (api) and 7 more"},
		"origins: single so far":        {node, zones, func(f *Facts) { cut(f); f.Tenants.SingleOrigin = shop }, NotMet, "Only 7 of 9"},
		"origins: cut short":            {node, zones, cut, NotEvaluated, "Only 7 of 9"},
		"origins: no outline":           {node, zones, func(f *Facts) { f.Tenants.Unknown = shop }, NotEvaluated, "no outline"},
		"probes: lacking":               {node, zones, func(f *Facts) { f.Tenants.Unprobed = shop }, NotMet, `.origin_groups["api"].probe`},
		"probes: cut short":             {node, zones, cut, NotEvaluated, "Only 7 of 9"},
		"certificates: own":             {node, zones, expiring("shop", 3*day), NotMet, "shop (3 days left)"},
		"certificates: shared":          {node, zones, expiring("certificates/w", -5*time.Hour), NotMet, "w (expired 5 hours ago)"},
		"certificates: issued":          {node, zones, expiring("issued/a.example", day), NotMet, "{acme}"},
		"certificates: failing":         {node, zones, func(f *Facts) { f.Tenants.FailingOrders.add(Finding{Name: "issued/a", Error: "no"}) }, NotMet, "failing: 1: a (no)"},
		"certificates: cut short":       {node, zones, cut, NotEvaluated, "Only 7 of 9"},
		"backup: fresh":                 {node, zones, nil, Met, "60 minutes ago"},
		"backup: none":                  {node, zones, func(f *Facts) { f.Backups.Last = nil }, NotMet, "backup keygen"},
		"backup: old, keeping the policy": {node, zones, func(f *Facts) {
			f.Now, f.BackupPolicy = today.Add(2*day), &pipeline.BackupPolicy{Directory: "/b", Recipients: []string{"age1"}}
		}, NotMet, `{"backup":{"directory":"/b","recipients":["age1"],"every":"1h"}}`},
		"backup: failing": {node, zones, func(f *Facts) {
			f.Backups.Failure, f.BackupPolicy = &raftfsm.Backup{Error: "no room"}, &pipeline.BackupPolicy{Directory: "/b", Every: proposedEvery}
		}, NotMet, "POST http://edge:7400/v1/backups"},
		"drill: recent":       {node, zones, nil, Met, "passed 24 hours ago"},
		"drill: none":         {node, zones, func(f *Facts) { f.Drill = nil }, NotMet, "lintel drill --all --record"},
		"drill: failed":       {node, zones, func(f *Facts) { f.Drill.Passed = false }, NotMet, "failed"},
		"drill: old":          {node, zones, func(f *Facts) { f.Now = today.Add(90 * day) }, NotMet, "91 days ago"},
		"versions: one":       {node, zones, nil, Met, "runs 1"},
		"versions: two":       {node, zones, func(f *Facts) { f.Nodes[2].Version = "2" }, NotMet, "1 on n1, n2; 2 on n3"},
		"versions: upgrading": {node, zones, func(f *Facts) { f.Nodes[2].Version, f.Upgrading = "2", true }, NotMet, "--follow"},
	} {
		f := sound(c.goal, strings.Fields(c.places)...)
		if c.change != nil {
			c.change(&f)
		}
		part, _, _ := strings.Cut(name, ":")
		if got := partOf(Judge(f), part); got.Status != c.want || !strings.Contains(fmt.Sprint(got), c.says) {
			t.Errorf("%s: got %+v, want %s and %q", name, got, c.want, c.says)
		}
	}
}

func TestOnlyRequiredPartsDecide(t *testing.T) {
	f := sound(pipeline.SurviveNode, "/", "/", "/")
	for _, step := range []struct {
		change func()
		want   Status
	}{
		{func() { f.Drill, f.Backups.Last, f.Nodes[0].Version = nil, nil, "0" }, Met},
		{func() { f.Nodes[0].DiskError = "no answer" }, NotEvaluated},
		{func() { f.Nodes[0].Load = 100 }, NotMet},
	} {
		if step.change(); Judge(f).Status != step.want {
			t.Errorf("got %+v, want %s", Judge(f), step.want)
		}
	}
}

func TestAGoalThatIsMetIsSurvived(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		goal := rapid.SampledFrom([]pipeline.Goal{pipeline.SurviveNode, pipeline.SurviveZone, pipeline.SurviveRegion}).Draw(t, "goal")
		f := sound(goal, rapid.SliceOfN(rapid.SampledFrom([]string{"eu/a", "eu/b", "us/a", "ap/a", "af/a", "eu/", "/"}), 0, 7).Draw(t, "places")...)
		for i := range f.Nodes {
			switch n := &f.Nodes[i]; rapid.IntRange(0, 9).Draw(t, "state") {
			case 9:
				n.Status, n.Vitals = gossip.Dead, cluster.Vitals{}
			case 8:
				n.Drained = true
			case 7:
				n.Votes = false
			case 6:
				n.Load = 4
			}
		}
		report := Judge(f)
		for _, p := range report.Parts {
			if p.Status != Met && (p.Fix == "" || p.Cost == "" || len(p.Commands) == 0) {
				t.Fatalf("no way out of %+v", p)
			}
		}
		for _, lost := range f.Nodes {
			votes, voters, cores, load := afterLosing(f.Nodes, lost, goal)
			if report.Status == Met && lost.Status == gossip.Alive && (2*votes <= voters || cores < load || cores == 0) {
				t.Fatalf("met, but losing %s leaves %v of %v votes, and %v cores for %v", lost.Name, votes, voters, cores, load)
			}
		}
	})
}

func afterLosing(nodes []Node, lost Node, goal pipeline.Goal) (votes, voters, cores, load float64) {
	for _, n := range nodes {
		// A node without a label may be anywhere.
		together := n.ID == lost.ID || goal != pipeline.SurviveNode && (n.Region == "" || n.Region == lost.Region) &&
			(goal == pipeline.SurviveRegion || n.Zone == "" || n.Zone == lost.Zone)
		survives := n.Status == gossip.Alive && !together
		if load += n.Load; survives && !n.Drained {
			cores += float64(n.Cores)
		}
		if n.Votes {
			if voters++; survives {
				votes++
			}
		}
	}
	return votes, voters, cores, load
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"", "plain", "a b", "it's", `"$HOME" \`, "`echo a`", "a;b", "http://[::1]:7400/?a=*", "a\nb", "~"}
	script := "printf '%s|'"
	for _, word := range words {
		script += " " + quote(word)
	}
	if got, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output(); err != nil || string(got) != strings.Join(words, "|")+"|" {
		t.Errorf("%s gave %q, %v", script, got, err)
	}
}
