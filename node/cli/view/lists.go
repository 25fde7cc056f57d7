package view

import (
	"cmp"
	"slices"
	"strings"

	"lintel/node/api"
	"lintel/node/cli/screen"
)

// Tenants is a list of them.
func (v View) Tenants(tenants []api.TenantEntry) []screen.Text {
	table := v.Table("NAME", "REVISION", "HOSTS", "LABELS")
	for _, t := range tenants {
		var labels []string
		for key, value := range t.Labels {
			labels = append(labels, key+"="+value)
		}
		slices.Sort(labels)
		table.Row(t.Name, t.Revision, all(t.Hosts), orDash(strings.Join(labels, ",")))
	}
	return table.Lines()
}

// Profiles is a list of them.
func (v View) Profiles(profiles []api.SharedEntry) []screen.Text {
	table := v.Table("NAME", "REVISION", "USERS")
	for _, p := range profiles {
		table.Row(p.Name, p.Revision, p.Users)
	}
	return table.Lines()
}

// Certificates is a list of the shared ones.
func (v View) Certificates(certificates []api.SharedEntry) []screen.Text {
	table := v.Table("NAME", "REVISION", "USERS", "EXPIRES", "FOR")
	for _, c := range certificates {
		table.Row(c.Name, c.Revision, c.Users, moment(c.NotAfter), all(c.Names))
	}
	return table.Lines()
}

// Datasets is a list of them.
func (v View) Datasets(datasets []api.Dataset) []screen.Text {
	table := v.Table("NAME", "REVISION", "USERS", "KIND", "ENTRIES", "BYTES", "CREATED")
	for _, d := range datasets {
		table.Row(d.Name, d.Revision, d.Users, d.Kind, d.Entries, d.Size, moment(d.Created))
	}
	return table.Lines()
}

// Blocks is a list of them.
func (v View) Blocks(blocks []api.BlockEntry) []screen.Text {
	table := v.Table("NAME", "FOR", "EXPIRES", "REFUSES", "REASON")
	for _, b := range blocks {
		expires := screen.Sprintf("%s", orDash(b.Expires))
		if b.Expired {
			expires = v.state("expired")
		}
		table.Row(b.Name, cmp.Or(b.Tenant, "everyone"), expires, all(slices.Concat(b.Lists, b.CIDRs)), orDash(b.Reason))
	}
	return table.Lines()
}

// Checkpoints is a list of them.
func (v View) Checkpoints(checkpoints []api.Checkpoint) []screen.Text {
	table := v.Table("ID", "CREATED", "ROLLOUTS")
	for _, c := range checkpoints {
		table.Row(c.ID, moment(c.Created), all(c.Rollouts))
	}
	return table.Lines()
}

// Tokens is a list of them.
func (v View) Tokens(tokens []api.Token) []screen.Text {
	table := v.Table("NAME", "ROLE", "EXPIRES", "CREATED", "TENANTS")
	for _, t := range tokens {
		expires, tenants := screen.Sprintf("%s", moment(t.Expires)), "*"
		if t.Expired {
			expires = v.state("expired")
		}
		if t.Scope != nil {
			tenants = all(t.Tenants)
		}
		table.Row(t.Name, t.Role, expires, moment(t.Created), tenants)
	}
	return table.Lines()
}

// Event is a line of the audit trail.
func (v View) Event(e api.Event) screen.Text {
	kind := screen.Sprintf("%-11s", e.Type)
	if slices.Contains([]string{"rolled_back", "convicted"}, e.Type) || strings.HasSuffix(e.Type, "failed") {
		kind = v.Paint(screen.Bad, kind)
	}
	var about []string
	if len(e.Tenants) > maxNamed { // an event names only the first, so the rest cannot be counted
		about = append(about, strings.Join(e.Tenants[:maxNamed], ", ")+" and others")
	} else if len(e.Tenants) > 0 {
		about = append(about, all(e.Tenants))
	}
	if e.Rollout != "" {
		about = append(about, "rollout "+e.Rollout)
	}
	if e.Author != "" {
		about = append(about, "by "+e.Author)
	}
	line := screen.Sprintf("%s  %s  %s", moment(e.Time), kind, e.Message)
	if len(about) > 0 {
		line += " " + v.Paint(screen.Faint, "("+strings.Join(about, "; ")+")")
	}
	return line
}
