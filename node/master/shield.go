package master

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/store/disk"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/shield"
	"lintel/proxy/shard"
	"lintel/proxy/witness"
)

// maxCondemned bounds the vetoed revisions that workers are told to abandon. The latest are kept.
const maxCondemned = 256

// defence is the master's part of the local shield, whose decisions are package shield's.
type defence struct {
	entries   *store.Reader
	overrides *shard.Overrides // nil if they cannot be shared
	witness   *witness.Record
	resuming  sync.Once
	replacing sync.Mutex // held while a worker that has abandoned a revision is replaced

	// mu is also held over every commit, so that the journal and the cache change together.
	mu        sync.Mutex
	journal   *shield.Journal
	condemned []shield.Swap
	inquest   *shield.Inquest
	seats     map[uint64]int // by tenants' keys, as the overrides have them
	held      [shard.QuarantineSeats][]store.Location
	staffed   [shard.QuarantineSeats]bool
	reviewing bool
	crashes   []Crash
	untold    int                // how many of the last of them no Observation has had
	evidence  map[string][]Crash // by tenant in quarantine
	retrial   shield.Retrial
}

// raiseShield takes up what the last master left. Nothing that it cannot read stops the node.
func (m *master) raiseShield() (err error) {
	d := &m.defence
	if d.entries, err = store.OpenReader(rundir.CacheOf(m.config.DataDir)); err != nil {
		return err
	}
	m.openWidths(d.entries)
	m.openBlocks(d.entries)
	if d.journal, err = shield.Open(rundir.JournalOf(m.config.DataDir), d.nameAt); err != nil {
		m.log.Warn("cannot read the shield's journal", "error", err)
	}
	if d.overrides, err = shard.OpenOverrides(m.dir.Overrides()); err != nil {
		m.log.Warn("suspects cannot be put in quarantine", "error", err)
	}
	docket, err := shield.ReadDocket(rundir.DocketOf(m.config.DataDir))
	if err != nil {
		m.log.Warn("cannot read who was in quarantine", "error", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inquest, d.evidence = shield.NewInquest(docket), map[string][]Crash{}
	m.inheritQuarantine()
	for _, veto := range d.journal.Vetoes() { // it may have died between a veto and its swap
		if live, _, _ := m.store.Live(veto.Tenant); live == veto.Revision {
			m.enact(d.journal.Page(veto.Tenant))
		}
	}
	m.inherit()
	if m.review(); len(d.seats) == 0 {
		d.overrides.Set(nil) // the last master's suspects go home
	}
	return nil
}

// read calls use with the entry at l, which it must keep nothing of.
func (d *defence) read(l store.Location, use func(*fb.Tenant)) (err error) {
	entry, err := d.entries.Open(l)
	if err != nil {
		return err
	}
	defer entry.Release()
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	use(fb.GetRootAsTenant(entry.Bytes(), 0))
	return nil
}

func (d *defence) nameAt(l store.Location) (name string, ok bool) {
	err := d.read(l, func(t *fb.Tenant) { name = string(t.Name()) })
	return name, err == nil
}

// hostsOf returns none for an entry that cannot be read.
func (d *defence) hostsOf(l store.Location) (hosts []string) {
	_ = d.read(l, func(t *fb.Tenant) {
		for i := range t.HostsLength() {
			hosts = append(hosts, string(t.Hosts(i)))
		}
	})
	return hosts
}

// sound reports whether the cache still has a revision where the journal says.
func (d *defence) sound(s shield.Swap) (sound bool) {
	err := d.read(s.Location, func(t *fb.Tenant) { sound = string(t.Name()) == s.Tenant && t.Revision() == s.Revision })
	return err == nil && sound
}

// usable reports whether a revision could be made live without taking a host from another tenant.
func (d *defence) usable(s shield.Swap) bool {
	return d.sound(s) && !slices.ContainsFunc(d.hostsOf(s.Location), func(host string) bool {
		holder, found := d.entries.Lookup([]byte(host))
		// Another's wildcard may cover the host without owning it.
		return found && holder.Key != store.KeyOf(s.Tenant) && slices.Contains(d.hostsOf(holder.Location), host)
	})
}

// predecessor returns the last revision before the live one that was served off trial, is not vetoed,
// and whose hosts no other tenant has now. A suspect has none: it must be alone with its own faults.
func (m *master) predecessor(tenant string) (store.Location, bool) {
	d := &m.defence
	d.mu.Lock()
	page := d.journal.Page(tenant)
	c, _ := d.inquest.Case(tenant)
	d.mu.Unlock()
	if c.Suspected() || c.Convicted {
		return 0, false
	}
	earlier, ok := page.Predecessor(d.usable)
	return earlier.Location, ok
}

// record needs the lock.
func (m *master) record(pages ...shield.Page) {
	m.recorded(m.defence.journal.Write(time.Now(), pages...))
}

func (m *master) recorded(err error) {
	if err != nil {
		m.log.Warn("cannot write the shield's journal", "error", err)
	}
}

// veto refuses a revision from now on, and takes it out of service. It needs the lock.
func (m *master) veto(guilty shield.Swap, reason string) {
	d := &m.defence
	page := d.journal.Page(guilty.Tenant)
	if _, vetoed := page.Vetoed(guilty.Revision); vetoed {
		return
	}
	m.log.Warn("vetoed a revision", "tenant", guilty.Tenant, "revision", guilty.Revision, "reason", reason)
	page = page.WithVeto(guilty.Revision, reason)
	_, at, _ := m.store.Live(guilty.Tenant)
	live := at == guilty.Location
	if live {
		if page.Live.Location != at {
			page.Live = guilty
		}
		page = page.Revert(d.usable)
	}
	m.record(page)
	if page.Live.Location == guilty.Location {
		return // there is nothing to go back to
	}
	d.condemned = append(d.condemned[max(0, len(d.condemned)+1-maxCondemned):], guilty)
	askAll(m.serving(), observePatience, func(l *link) ipc.None { l.abandon(guilty.Location); return ipc.None{} })
	if live {
		m.enact(page)
	}
	m.review()
	go m.settleAll()
}

// enact makes the cache agree with a page that the shield has changed. It needs the lock.
func (m *master) enact(page shield.Page) {
	if live, _, _ := m.store.Live(page.Tenant); live == page.Live.Revision {
		return
	}
	if err := m.commitToCache([]store.Swap{{Name: page.Tenant, Location: page.Live.Location}}, nil); err != nil {
		m.log.Error("cannot swap a tenant back", "tenant", page.Tenant, "error", err)
		return
	}
	m.widening.widths.Touch()
	m.trials.update([]*step{{Change: Change{Tenant: page.Tenant}}})
}

// refuseVetoed needs the lock.
func (m *master) refuseVetoed(steps []*step) {
	d := &m.defence
	for _, s := range steps {
		reason, vetoed := d.journal.Vetoed(s.Tenant, s.Revision)
		if !vetoed || s.removal() {
			continue
		}
		s.refuse(reason)
		page := d.journal.Page(s.Tenant)
		live, _, _ := m.store.Live(s.Tenant)
		if live == s.Revision { // the disk may have refused the swap back
			m.enact(page)
		} else if !s.Trial && live == page.Live.Revision && page.Live.Standing == shield.Trial {
			// A failed trial is being rolled back to what is vetoed. It must end all the same.
			page = page.Revert(d.usable)
			m.record(page)
			m.enact(page)
			go m.settleAll()
		}
	}
}

func (m *master) condemned() (locations []store.Location) {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.condemned {
		if _, vetoed := d.journal.Vetoed(s.Tenant, s.Revision); vetoed {
			locations = append(locations, s.Location)
		}
	}
	return locations
}

// abandon has a worker never release some revisions, and gets it replaced if it holds one.
func (l *link) abandon(locations ...store.Location) {
	if len(locations) == 0 {
		return
	}
	if held, _ := child.Abandon.Call(context.Background(), l.peer, locations); held && !l.tainted.Swap(true) {
		go l.m.replace(l)
	}
}

// replace drains a worker and waits for the next, so that the other worker of each shard serves on.
func (m *master) replace(l *link) {
	if l.seat.Role != rundir.Worker {
		return // one in quarantine ends with its suspects
	}
	m.defence.replacing.Lock()
	defer m.defence.replacing.Unlock()
	if s := m.workers[l.seat.Index]; s.link.Load() == l {
		s.dismiss(l.pid)
		await(m.duty, workerPatience+lastLoadPatience, func() bool { return closed(l.gone) && s.available() != nil })
	}
}

// verdicts lists the vetoes and the suspects, of which a master's are suspects too.
func (d *defence) verdicts() (vetoes []Veto, suspects []Trial) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, veto := range d.journal.Vetoes() {
		vetoes = append(vetoes, Veto(veto))
	}
	for _, c := range d.inquest.Cases() {
		if c.Suspected() {
			suspects = append(suspects, Trial{c.Tenant, c.Revision})
		}
	}
	for _, s := range slices.Concat(d.retrial.Parts...) {
		suspects = append(suspects, Trial{s.Tenant, s.Revision})
	}
	return vetoes, suspects[:min(len(suspects), maxSuspects)]
}
