package reconcile

import (
	"lintel/cache/tenant"
	"lintel/node/master"
	"lintel/raftfsm"
)

// signpost is the change for a revision that this node's region may not load.
func (b *batch) signpost(v raftfsm.View, name string, revision raftfsm.Revision) master.Change {
	for _, host := range revision.Hosts {
		b.size += len(host)
	}
	return master.Change{
		Tenant: name, Revision: revision.Number, Digest: revision.Digest,
		Signpost: &master.Signpost{Hosts: revision.Hosts, Regions: v.RegionsFor(name, revision)},
	}
}

// isIssuedElsewhere reports whether name is the automatic certificate of a tenant that this node does not
// serve. That gets no trial here, for which workers would load its key.
func (b *batch) isIssuedElsewhere(v raftfsm.View, name string) bool {
	if tenant.Folder(name) != tenant.Issued {
		return false
	}
	owner := v.HostOwner(tenant.ShortName(name))
	return owner != "" && v.Excludes(owner, v.Target(owner, b.ring).Serve, b.region)
}

// followRegion goes through every tenant again if the node is not in the region that its cache was made for.
func (p *puller) followRegion(b batch) (moved bool) {
	if b.region == p.mark.Region {
		return false
	}
	p.startFrom(mark{Node: p.mark.Node, Region: b.region, Whole: p.mark.Whole})
	return true
}
