package tenant

import (
	"maps"
	"slices"
)

// DefaultGroup is the origin group that a document's `origins` belong to.
const DefaultGroup = "default"

// OriginGroup is a set of origins that serve the same thing. A nil field was left out.
type OriginGroup struct {
	// Origins are the group's servers: URLs, or objects.
	Origins []Origin `json:"origins,omitempty"`
	// Probe has each origin asked for its health. {} turns that on, with the defaults.
	Probe *Probe `json:"probe,omitempty"`
	// LatencyBand keeps requests to the origins that are within this of the fastest. By default, latency is not considered.
	LatencyBand *Duration `json:"latency_band,omitempty"`
	// Affinity keeps a client on one origin, with a cookie.
	Affinity *bool `json:"affinity,omitempty"`
	// Timeout is the longest silence from an origin, never the total. By default, 60s.
	Timeout *Duration `json:"timeout,omitempty"`
}

func (g *OriginGroup) check(r *report, at *place) {
	if g.Origins != nil {
		checkCount(r, at.field("origins"), len(g.Origins), maxOrigins)
	}
	checkRange(r, at, "latency_band", g.LatencyBand, 0, maxLatencyBand)
	checkRange(r, at, "timeout", g.Timeout, minTimeout, maxTimeout)
}

// Probe is a request that is sent to each origin of a group, to learn its health and latency.
type Probe struct {
	// Path is what is asked for, and may have a query. By default, /.
	Path string `json:"path,omitempty"`
	// Interval is the time between probes. By default, 5s.
	Interval *Duration `json:"interval,omitempty"`
	// Timeout is how long one may take. By default, the interval, or 5s if that is shorter.
	Timeout *Duration `json:"timeout,omitempty"`
}

func (p *Probe) check(r *report, at *place) {
	p.Path = respell(r, at, "path", p.Path, canonicalTarget)
	checkRange(r, at, "interval", p.Interval, minProbeInterval, maxProbeInterval)
	checkRange(r, at, "timeout", p.Timeout, minTimeout, maxProbeTimeout)
}

// GroupNames returns the names of the origin groups, sorted.
func (d *Document) GroupNames() []string {
	names := slices.AppendSeq(make([]string, 0, len(d.OriginGroups)+1), maps.Keys(d.OriginGroups))
	if _, listed := d.OriginGroups[DefaultGroup]; d.Origins != nil && !listed {
		names = append(names, DefaultGroup)
	}
	slices.Sort(names)
	return names
}

// Group returns an origin group, with the document's `origins` in it if they are its own.
func (d *Document) Group(name string) OriginGroup {
	group := d.OriginGroups[name]
	if name == DefaultGroup && d.Origins != nil {
		group.Origins = d.Origins
	}
	return group
}

// checkGroups reports whether it is known which groups there are. A document that is not whole has
// yet to be merged with another, which may bring what it lacks.
func (d *Document) checkGroups(r *report, at *place, whole bool) bool {
	short, groups := at.field("origins"), at.field("origin_groups")
	if d.Origins != nil {
		checkCount(r, short, len(d.Origins), maxOrigins)
	}
	known := whole && !r.unread[short.path] && !r.unread[groups.path]
	if len(d.OriginGroups) == 0 {
		lacking := d.Origins == nil && d.needsOrigins()
		if known && lacking {
			r.fault(short, `is required, unless there are origin_groups; write, for example, origins: ["http://127.0.0.1:9000"]`)
		}
		return known && !lacking
	}

	names, total := d.GroupNames(), 0
	if len(names) > maxGroups {
		checkCount(r, groups, len(names), maxGroups)
		return false
	}
	for _, name := range names {
		group := groups.field(name)
		if err := checkPartName(name); err != nil {
			r.fault(group, "%v", err)
		}
		origins := d.Group(name).Origins
		total += len(origins)
		switch {
		case origins == nil && known:
			r.fault(group.field("origins"), "is required")
		case name == DefaultGroup && d.Origins != nil && d.OriginGroups[name].Origins != nil:
			r.fault(short, "is short for origin_groups.default.origins, which is on line %d; keep one of the two", group.field("origins").line)
		}
	}
	if total > maxTenantOrigins {
		r.fault(groups, "has %d origins in all; the limit is %d", total, maxTenantOrigins)
	}
	return known
}
