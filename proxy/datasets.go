package proxy

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"lintel/cache/dataset"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/rules"
)

var errWrongKind = errors.New("is of another kind than its use needs")

// loadDataset maps a dataset's file, for as long as the revision is loaded.
func (s *Server) loadDataset(l store.Location, t *fb.Tenant) (*revision, error) {
	r := &revision{tenant: string(t.Name()), number: t.Revision(), shared: true, cost: revisionCost}
	var err error
	if r.data, err = dataset.Map(s.config.Cache.DatasetPath(string(t.Dataset(nil).Digest()))); err != nil {
		return nil, asDamage(l, err)
	}
	return r, nil
}

// asDamage has the cache repaired for a dataset's file, as it is for an entry.
func asDamage(l store.Location, err error) error {
	if errors.Is(err, dataset.ErrDamaged) {
		return &store.EntryError{Location: l, Err: fmt.Errorf("%w: %w", store.ErrDamaged, err)}
	}
	return err
}

// consulted is the datasets that one request has read. It takes each when a rule first asks, and keeps
// that revision to its end. It implements rules.Datasets.
type consulted struct {
	server  *Server
	passage *passage
	held    []heldDataset
}

type heldDataset struct {
	slot  *slot
	tally *tally
}

// datasetsOf returns nil in a rehearsal or a replay, whose made-up client is in no country and on no list.
func (s *Server) datasetsOf(p *passage) rules.Datasets {
	if p.assembly.own == nil {
		return nil
	}
	p.datasets.server, p.datasets.passage = s, p
	return &p.datasets
}

func (c *consulted) Country(name string, of netip.Addr) (code [2]byte, ok bool) {
	if held := c.holdAs(dataset.GeoIP, name); held != nil {
		code, ok = held.revision.data.Country(of)
		c.checkSound(held)
	}
	return code, ok
}

func (c *consulted) Lists(name string, address netip.Addr) (listed bool) {
	if held := c.holdAs(dataset.List, name); held != nil {
		listed = held.revision.data.Contains(address)
		c.checkSound(held)
	}
	return listed
}

func (c *consulted) HasCountries(name string) bool {
	if _, exists := c.server.config.Cache.Find(name); !exists {
		return false
	}
	held := c.hold(name)
	return held != nil && held.revision.data.Kind() == dataset.GeoIP
}

func (c *consulted) holdAs(kind, name string) *slot {
	held := c.hold(name)
	if held != nil && held.revision.data.Kind() != kind {
		c.fail(&sharedError{name, errWrongKind})
		return nil
	}
	return held
}

// hold returns nil if it has failed the request.
func (c *consulted) hold(name string) *slot {
	for _, d := range c.held {
		if d.slot.revision.tenant == name {
			return d.slot
		}
	}
	held, tally, err := c.server.holdShared(name)
	if err == nil && held.revision.data.Changed(time.Now()) {
		c.drop(held)
		held.release()
		held, tally, err = c.server.holdShared(name)
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	c.held = append(c.held, heldDataset{held, tally})
	return held
}

// checkSound gives up a mapping that has faulted, so that the file is mapped anew once it has been repaired.
func (c *consulted) checkSound(held *slot) {
	if err := held.revision.data.Err(); err != nil {
		c.drop(held)
		c.fail(&sharedError{held.revision.tenant, asDamage(held.location, err)})
	}
}

func (c *consulted) drop(held *slot) {
	t := &c.server.revisions
	t.edit(func(gone *leavers) { t.remove(held, gone) })
}

func (c *consulted) fail(err error) {
	c.server.noteDamage(err)
	c.passage.Fail(unloadable(err))
}

func (c *consulted) release() {
	for _, d := range c.held {
		d.slot.release()
	}
	clear(c.held)
	c.held = c.held[:0]
}
