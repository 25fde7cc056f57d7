package view

import (
	"slices"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/plural"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// maxRevisions is how many a status shows.
const maxRevisions = 10

// TenantStatus is the API's status of a tenant or a shared thing, with its history.
type TenantStatus struct {
	api.TenantStatus
	api.RevisionList
}

// Tenant is one screen for a tenant or a shared thing.
func (v View) Tenant(name string, s TenantStatus) []screen.Text {
	lines := append([]screen.Text{screen.Sprintf("%s %s", v.Paint(screen.Strong, name), v.standing(s))}, indent(v.troubles(s.TenantStatus))...)
	if s.Users != nil {
		lines = append(lines, screen.Sprintf("  it has %s", plural.Of(*s.Users, "user")))
	}
	if r := s.Rollout; r != nil && (r.State != pipeline.Complete || r.Soaking) {
		lines = append(append(lines, ""), v.Rollout(*r)...)
	}
	var origins, hosts screen.Table
	for _, o := range s.Origins {
		switch {
		case !o.Enabled:
			origins.Row(o.Group, o.URL, v.state("disabled"))
		case !o.Healthy:
			origins.Row(o.Group, o.URL, v.state("unhealthy"), o.Reason)
		case o.Latency > 0:
			origins.Row(o.Group, o.URL, v.state("healthy"), o.Latency)
		default:
			origins.Row(o.Group, o.URL, v.state("healthy"))
		}
	}
	for _, h := range s.Hosts {
		hosts.Row(h.Host, v.certificate(h))
	}
	if s.MoreHosts > 0 {
		hosts.Row(screen.Sprintf("and %d more", s.MoreHosts))
	}
	return slices.Concat(lines, v.section("Origins", origins.Lines()), v.section("Hosts", hosts.Lines()), v.Revisions(s.Revisions))
}

func (v View) standing(s TenantStatus) screen.Text {
	var latest raftfsm.RevisionState
	if len(s.Revisions) > 0 {
		latest = s.Revisions[0].State
	}
	switch {
	case s.Quarantined:
		return screen.Sprintf("is %s, at revision %d", v.state("quarantined"), s.Revision)
	case s.Deleting:
		return screen.Sprintf("is %s", v.state("being_deleted"))
	case latest == raftfsm.Pending:
		return screen.Sprintf("is %s to revision %d", v.state("on_its_way"), s.Revision)
	case latest == raftfsm.RolledBack:
		return screen.Sprintf("is at revision %d, since revision %d was %s", s.Revision, s.Revisions[0].Revision, v.state("rolled_back"))
	case s.Revision == s.LastKnownGood:
		return screen.Sprintf("is at revision %d, which is known %s", s.Revision, v.state("good"))
	default:
		return screen.Sprintf("is at revision %d, which is %s", s.Revision, v.state("complete"))
	}
}

func (v View) troubles(s api.TenantStatus) (lines []screen.Text) {
	for _, c := range s.Cases {
		lines = append(lines, screen.Sprintf("%s on %s: %s", v.state(c.State), c.Node, c.Reason))
	}
	for _, g := range s.Signatures {
		lines = append(lines, screen.Sprintf("%s refuses requests like those that crashed it, until %s: method %s, path %s, client %s",
			g.Node, moment(g.Until), orAny(g.Method), orAny(g.Path), orAny(g.Client)))
	}
	for _, b := range s.Breakers {
		lines = append(lines, screen.Sprintf("the breaker for %s is %s: %s", b.Feature, v.state("open"), b.Reason))
	}
	if down := len(slices.DeleteFunc(slices.Clone(s.Origins), func(o api.Origin) bool { return o.Healthy || !o.Enabled })); down > 0 {
		lines = append(lines, screen.Sprintf("%s: %d of %s", v.state("unhealthy"), down, plural.Of(len(s.Origins), "origin")))
	}
	return lines
}

func orAny(text string) string {
	if text == "" {
		return "any"
	}
	return text
}

func (v View) certificate(h api.HostCertificate) screen.Text {
	var text screen.Text
	switch h.Source {
	case "":
		text = "no certificate yet"
	case "cluster":
		text = "certificate from the cluster's own CA"
	case "tenant":
		text = "its own certificate"
	case "acme":
		text = "automatic certificate"
	default:
		text = screen.Sprintf("certificate from %s", h.Source)
	}
	if !h.NotAfter.IsZero() {
		text += screen.Sprintf(", until %s", moment(h.NotAfter))
	}
	if h.State != "" && h.State != "off" && h.State != raftfsm.Issued {
		text += "; ACME " + v.state(string(h.State))
	}
	if h.Error != "" {
		text += screen.Sprintf(": %s", h.Error)
	}
	return text
}

// Revisions is the latest of them, as a section.
func (v View) Revisions(revisions []api.Revision) []screen.Text {
	var table screen.Table
	for _, r := range revisions[:min(len(revisions), maxRevisions)] {
		state := v.state(string(r.State))
		if r.Deleted {
			state += " (a deletion)"
		}
		table.Row(r.Revision, state, moment(r.Created), r.Rollout, r.Author)
	}
	if more := len(revisions) - maxRevisions; more > 0 {
		table.Row(screen.Sprintf("and %d more", more))
	}
	return v.section("Revisions", table.Lines())
}
