package block

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"lintel/cache/cidrset"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/store/disk"
	"lintel/cache/tenant"
)

// Keeper keeps a node's table in step with its cache and its clock.
//
// The cache cannot list its blocks without reading every tenant's name, so a roster of them is kept on
// disk. A name is put there before its block is committed, and only a lost roster costs a scan.
type Keeper struct {
	paths   Paths
	words   *words
	entries *store.Reader
	log     *slog.Logger
	woken   chan struct{}

	mu      sync.Mutex
	roster  map[string]*known
	digests map[string]listed // by the dataset's name
	stale   bool              // the table is not what the roster comes to
	written time.Time
	failing bool
}

// known is a block as it was last read. Its location is 0 if it was not live.
type known struct {
	spec
	location store.Location
	inForce  bool
}

type listed struct {
	location store.Location
	digest   string
}

// NewKeeper puts the cache's blocks in force. It calls scan for their names if the roster is lost.
func NewKeeper(paths Paths, entries *store.Reader, scan func() ([]string, error), log *slog.Logger) (*Keeper, error) {
	words, err := paths.words()
	if err != nil {
		return nil, err
	}
	k := &Keeper{paths: paths, words: words, entries: entries, log: log, woken: make(chan struct{}, 1), roster: map[string]*known{}, stale: true}
	names, err := readFile[string](paths.roster())
	if err != nil {
		if names, err = scan(); err != nil {
			return nil, err
		}
		if err := writeFile(paths.roster(), names); err != nil {
			log.Warn("the next start will look for blocks again", "error", err)
		}
	}
	for _, name := range names {
		k.roster[name] = new(known)
	}
	k.refresh(time.Now())
	return k, nil
}

// Commit runs commit, which changes the names given in the cache, and then brings the table up to date.
// Only one may run at a time.
func (k *Keeper) Commit(names []string, commit func() error) error {
	var blocks []string
	concerned := false
	for _, name := range names {
		folder := tenant.Folder(name)
		if concerned = concerned || folder == tenant.Blocks || folder == tenant.Datasets; folder == tenant.Blocks {
			blocks = append(blocks, name)
		}
	}
	if !concerned {
		return commit()
	}
	if err := k.enrol(blocks); err != nil {
		return fmt.Errorf("note a block: %w", err)
	}
	err := commit()
	k.refresh(time.Now())
	select {
	case k.woken <- struct{}{}:
	default:
	}
	return err
}

// enrol adds names to the roster, and takes the occasion to drop those that are gone.
func (k *Keeper) enrol(names []string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.ContainsFunc(names, func(name string) bool { return k.roster[name] == nil }) {
		return nil
	}
	next := maps.Clone(k.roster)
	maps.DeleteFunc(next, func(name string, b *known) bool {
		_, live := k.entries.Find(name)
		return !live && !b.inForce
	})
	for _, name := range names {
		if next[name] == nil {
			next[name] = new(known)
		}
	}
	if err := writeDurably(k.paths.roster(), slices.Collect(maps.Keys(next))); err != nil {
		return err
	}
	k.roster = next
	return nil
}

// Run lifts blocks as they expire, and mends the table, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var due <-chan time.Time
		if pause := k.refresh(time.Now()); pause > 0 {
			due = time.After(pause)
		}
		select {
		case <-due:
		case <-k.woken:
		case <-ctx.Done():
		}
	}
}

// refresh returns when it is due again, or 0 if only a commit can change anything. The wait is never
// long, since the clock may be set.
func (k *Keeper) refresh(now time.Time) (pause time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var failures []error
	pause = retryPause
	for name, b := range k.roster {
		failures = append(failures, k.reread(name, b))
		left := time.UnixMilli(b.expires).Sub(now)
		inForce := b.location != 0 && (b.expires == 0 || left > 0)
		if k.stale, b.inForce = k.stale || inForce != b.inForce, inForce; inForce && left > 0 {
			pause = min(pause, left)
		}
	}
	failures = append(failures, k.rereadLists())
	if k.stale || now.Sub(k.written) >= retryPause && k.words.missed.Load() != 0 {
		err := k.publish()
		k.stale, k.written, failures = err != nil, now, append(failures, err)
	}
	err := errors.Join(failures...)
	if err != nil && !k.failing {
		k.log.Error("cannot bring the blocks up to date", "error", err)
	}
	if k.failing = err != nil; len(k.roster) == 0 && !k.failing {
		return 0
	}
	return pause
}

// reread leaves a block as it was if its new entry cannot be read.
func (k *Keeper) reread(name string, b *known) error {
	live, _ := k.entries.Find(name)
	if live.Location == b.location {
		return nil
	}
	var s spec
	if live.Location != 0 {
		if err := k.read(live.Location, func(flat []byte) (err error) { s, err = specOf(flat); return err }); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	b.spec, b.location, k.stale = s, live.Location, true
	return nil
}

func (k *Keeper) rereadLists() (failure error) {
	digests := map[string]listed{}
	for _, b := range k.roster {
		for _, name := range b.lists {
			if _, seen := digests[name]; seen {
				continue
			}
			l := k.digests[name]
			if live, ok := k.entries.Find(name); ok && live.Location != l.location {
				failure = errors.Join(failure, k.read(live.Location, func(flat []byte) error {
					d := fb.GetRootAsTenant(flat, 0).Dataset(nil)
					if d == nil {
						return fmt.Errorf("%s has no file", name)
					}
					l, k.stale = listed{live.Location, string(d.Digest())}, true
					return nil
				}))
			}
			digests[name] = l
		}
	}
	k.digests = digests
	return failure
}

func (k *Keeper) read(l store.Location, use func(flat []byte) error) (err error) {
	entry, err := k.entries.Open(l)
	if err != nil {
		return err
	}
	defer entry.Release()
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	return use(entry.Bytes())
}

func (k *Keeper) publish() error {
	var (
		networks         = map[string][]netip.Prefix{}
		lists            = map[string][]string{}
		inForce, version uint64
	)
	for _, b := range k.roster {
		if !b.inForce {
			continue
		}
		inForce++
		networks[b.tenant] = append(networks[b.tenant], b.networks...)
		for _, name := range b.lists {
			if digest := k.digests[name].digest; digest != "" && !slices.Contains(lists[b.tenant], digest) {
				lists[b.tenant] = append(lists[b.tenant], digest)
			}
		}
	}
	if inForce > 0 {
		all := make([]merged, 0, len(networks))
		for owner, own := range networks {
			all = append(all, merged{Tenant: owner, Networks: cidrset.Build(own), Lists: lists[owner]})
		}
		if err := writeFile(k.paths.table(), all); err != nil {
			return err
		}
		version = rand.Uint64() | 1 // a count would begin again after each time that there were none
	}
	k.words.missed.Store(0)
	k.words.inForce.Store(inForce)
	k.words.version.Store(version)
	return nil
}
