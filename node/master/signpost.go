package master

import (
	"fmt"
	"strings"
	"time"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// Signpost is all that a node gets of a revision that is served in other regions.
type Signpost struct {
	Hosts, Regions []string
}

func (s *Signpost) size() int {
	if s == nil {
		return 0
	}
	return len(strings.Join(s.Hosts, " ")) + len(strings.Join(s.Regions, " "))
}

// entryDigest tells a signpost from the revision that it stands for, and from one that points elsewhere.
func (c Change) entryDigest() string {
	if c.Signpost == nil {
		return c.Digest
	}
	return tenant.Digest(fmt.Append(nil, c.Digest, c.Signpost.Regions))
}

// putUp writes signposts to the cache. No taster is needed, since no document is read.
func (m *master) putUp(steps []*step) error {
	if len(steps) == 0 {
		return nil
	}
	flats := make([][]byte, len(steps))
	for i, s := range steps {
		post := translate.Signpost{Name: s.Tenant, Revision: s.Revision, Digest: s.entryDigest(), Hosts: s.Signpost.Hosts, Regions: s.Signpost.Regions}
		if live, ok := m.defence.entries.Find(s.Tenant); ok {
			_ = m.defence.read(live.Location, func(t *fb.Tenant) { // a damaged entry could answer nobody
				if earlier := t.Signpost(nil); earlier != nil {
					post.Parting, post.Since = earlier.Parting(), time.Unix(0, earlier.Since())
				} else {
					post.Parting, post.Since = uint64(live.Location), time.Now()
				}
			})
		}
		flats[i] = post.Flat()
	}
	locations, err := m.store.Stage(flats)
	if err != nil {
		return fmt.Errorf("write to the cache: %w", err)
	}
	for i, s := range steps {
		s.location = locations[i]
	}
	return nil
}

// passesTo returns the regions that a tenant's connections are passed on to, or nil if this node serves it.
func (m *master) passesTo(name string) []string {
	if live, ok := m.defence.entries.Find(name); ok {
		if p, _ := m.defence.entries.Placement(live); p.Elsewhere { // the workers report a damaged entry
			return p.Regions
		}
	}
	return nil
}
