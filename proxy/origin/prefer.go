package origin

import (
	"strings"
	"time"
)

// Candidate is an enabled origin, as one who would choose it sees it.
type Candidate struct {
	Index            int    // in its group
	Name             string // its host, and its port unless that is the scheme's own
	Weight, Priority int
	// Healthy is also true of one that is due a trial, or it would get none from those who avoid the sick.
	Healthy bool
}

// Candidates lists the group's enabled origins, in the order of the document.
func (g *Group) Candidates(now time.Time) []Candidate {
	all := make([]Candidate, 0, len(g.members))
	for i := range g.members {
		if g.disabled.has(i) {
			continue
		}
		m := &g.members[i]
		scheme, name, _ := strings.Cut(m.url, "://")
		usualPort := ":80"
		if scheme == "https" {
			usualPort = ":443"
		}
		state := m.state(now)
		all = append(all, Candidate{i, strings.TrimSuffix(name, usualPort), int(m.weight), int(m.priority), !state.Down || state.TrialDue(now, true)})
	}
	return all
}

// Preference is the origin that a request is to try first, whatever its priority and weight. The zero value is none.
type Preference struct{ member *member }

// Prefer returns the preference for the Candidate that has an index.
func (g *Group) Prefer(index int) Preference { return Preference{&g.members[index]} }

// URL is the origin's, or "" if there is no preference.
func (p Preference) URL() string {
	if p.member == nil {
		return ""
	}
	return p.member.url
}

// SetPreference may come before Send. If that origin fails, the others are tried as usual.
func (t *Trip) SetPreference(p Preference) { t.preferred = p.member }

// takePreferred returns nil unless there is a preferred origin that is yet to be tried, and is fit for it.
func (c *choice) takePreferred() *member {
	for i := 0; c.preferred != nil && i < len(c.group.members); i++ {
		if m := &c.group.members[i]; m == c.preferred && !c.out.has(i) && c.winsTrial(m, time.Now()) {
			c.out.add(i)
			return m
		}
	}
	return nil
}
