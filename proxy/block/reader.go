package block

import (
	"errors"
	"log/slog"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/cidrset"
	"lintel/cache/dataset"
	"lintel/cache/store"
)

// retryPause follows a failure to write the table, or to load it.
const retryPause = time.Second

// Table is the blocks in force at one version. It never changes. A nil Table refuses nobody.
type Table struct {
	version  uint64
	flawed   bool // something could not be loaded
	everyone refusal
	tenants  map[string]*refusal
	lists    map[string]*list // by digest
}

// refusal is all the blocks of one tenant, or those for everyone.
type refusal struct {
	networks cidrset.Set
	lists    []*list
}

// list is unmapped by the garbage collector, which knows when the last lookup has left.
type list struct{ data *dataset.Data }

func (r *refusal) has(a netip.Addr) bool {
	for _, l := range r.lists {
		found := l.data.Contains(a)
		if runtime.KeepAlive(l); found {
			return true
		}
	}
	return r.networks.Contains(a)
}

// Version tells tables apart. It is never 0.
func (t *Table) Version() uint64 { return t.version }

// Bars reports whether an address is refused everywhere.
func (t *Table) Bars(a netip.Addr) bool { return t != nil && t.everyone.has(a) }

// Refuses reports whether an address is refused everywhere, or for a tenant.
func (t *Table) Refuses(tenant string, a netip.Addr) bool {
	if t == nil {
		return false
	}
	own := t.tenants[tenant]
	return own != nil && own.has(a) || t.everyone.has(a)
}

// Reader follows a node's table. A nil Reader has none.
type Reader struct {
	paths Paths
	words *words
	log   *slog.Logger
	table atomic.Pointer[Table]

	loading sync.Mutex
}

// NewReader needs no Keeper to have run.
func NewReader(paths Paths, log *slog.Logger) (*Reader, error) {
	words, err := paths.words()
	if err != nil {
		return nil, err
	}
	return &Reader{paths: paths, words: words, log: log}, nil
}

// Current returns nil while no block is in force.
func (r *Reader) Current() *Table {
	if r == nil {
		return nil
	}
	version := r.words.version.Load()
	if version == 0 {
		return nil
	}
	if t := r.table.Load(); t != nil && t.version == version {
		return t
	}
	return r.follow()
}

// Tidy lets go of the last table once no block is in force.
func (r *Reader) Tidy() {
	if r != nil && r.words.version.Load() == 0 {
		r.table.Store(nil)
	}
}

func (r *Reader) follow() *Table {
	r.loading.Lock()
	defer r.loading.Unlock()
	// The word is read before the file, which is therefore at least as new.
	version, last := r.words.version.Load(), r.table.Load()
	switch {
	case version == 0:
		return nil
	case last == nil:
		last = new(Table)
	case last.version == version:
		return last
	}
	t, err := r.load(last)
	if t.version, t.flawed = version, err != nil; t.flawed {
		r.words.missed.Store(1) // which brings another version, and so another try
		if !last.flawed {
			r.log.Error("cannot load all the blocks", "error", err)
		}
	}
	r.table.Store(t)
	return t
}

// load returns as good a table as it can, even with an error.
func (r *Reader) load(last *Table) (*Table, error) {
	all, err := readFile[merged](r.paths.table())
	if err != nil {
		return new(*last), err
	}
	t := &Table{tenants: make(map[string]*refusal, len(all)), lists: map[string]*list{}}
	var failures []error
	for _, m := range all {
		own := &t.everyone
		if m.Tenant != "" {
			own = new(refusal)
			t.tenants[m.Tenant] = own
		}
		own.networks, err = cidrset.Open(m.Networks)
		failures = append(failures, err)
		for _, digest := range m.Lists {
			l, err := r.list(digest, t, last)
			if err != nil {
				failures = append(failures, err)
				continue
			}
			t.lists[digest], own.lists = l, append(own.lists, l)
		}
	}
	return t, errors.Join(failures...)
}

// list maps a dataset, unless one of the tables has it.
func (r *Reader) list(digest string, tables ...*Table) (*list, error) {
	for _, t := range tables {
		if l := t.lists[digest]; l != nil && l.data.Err() == nil {
			return l, nil
		}
	}
	data, err := dataset.Map(store.DatasetPath(r.paths.Cache, digest))
	if err != nil {
		return nil, err
	}
	l := &list{data}
	runtime.AddCleanup(l, (*dataset.Data).Close, data)
	return l, nil
}

// Count notes an act, for the whole node.
func (r *Reader) Count(act Act) { r.words.acts[act].Add(1) }

// Counts returns the node's.
func (r *Reader) Counts() (c Counts) {
	if r == nil {
		return c
	}
	c.InForce = r.words.inForce.Load()
	for act := range c.Acts {
		c.Acts[act] = r.words.acts[act].Load()
	}
	return c
}
