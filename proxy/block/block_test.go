package block

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// rig is a node's cache, its Keeper and one Reader.
type rig struct {
	*testing.T
	paths    Paths
	store    *store.Store
	keeper   *Keeper
	reader   *Reader
	revision uint64
	scans    int
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	r := &rig{T: t, paths: Paths{Cache: filepath.Join(dir, "cache"), Dir: filepath.Join(dir, "blocks")}}
	var err error
	r.store, err = store.Open(r.paths.Cache)
	r.must(err)
	t.Cleanup(func() { r.must(r.store.Close()) })
	r.start()
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

// start is a cold one: only what is on disk is kept.
func (r *rig) start() {
	r.paths.Run = r.TempDir()
	entries, err := store.OpenReader(r.paths.Cache)
	r.must(err)
	r.Cleanup(func() { r.must(entries.Close()) })
	log := slog.New(slog.DiscardHandler)
	r.keeper, err = NewKeeper(r.paths, entries, func() ([]string, error) { r.scans++; return r.store.Folder(tenant.Blocks) }, log)
	r.must(err)
	r.reader, err = NewReader(r.paths, log)
	r.must(err)
}

func (r *rig) put(name, text string) store.Location {
	doc, err := tenant.ParseAs(name, []byte(text))
	r.must(err)
	r.revision++
	at, err := r.store.Stage([][]byte{translate.Tenant(doc, r.revision)})
	r.must(err)
	r.swap(name, at[0])
	return at[0]
}

func (r *rig) swap(name string, l store.Location) {
	r.must(r.keeper.Commit([]string{name}, func() error { return r.store.Commit([]store.Swap{{Name: name, Location: l}}, nil) }))
}

func (r *rig) expect(owner, address string, refused bool) {
	if r.Helper(); r.reader.Current().Refuses(owner, netip.MustParseAddr(address)) != refused {
		r.Errorf("%s at %q: refused is not %v", address, owner, refused)
	}
}

func TestTheTableFollowsTheCache(t *testing.T) {
	r := newRig(t)
	first := r.put("blocks/all", `cidrs: [192.0.2.0/24, "2001:db8::/32"]`)
	r.put("blocks/shop", `{cidrs: [198.51.100.7], tenant: shop}`)
	r.expect("", "192.0.2.9", true)
	r.expect("blog", "2001:db8::1", true)
	r.expect("shop", "198.51.100.7", true)
	r.expect("shop", "198.51.100.8", false)
	r.expect("blog", "198.51.100.7", false)

	r.put("blocks/all", `cidrs: [203.0.113.0/24]`)
	r.expect("", "192.0.2.9", false)
	r.swap("blocks/all", first) // as a veto does
	r.expect("", "192.0.2.9", true)
	r.expect("", "203.0.113.1", false)

	r.swap("blocks/all", 0)
	if r.swap("blocks/shop", 0); r.reader.Current() != nil {
		t.Error("there is a table, and no block")
	}
}

func TestAnExpiryLiftsOnlyItsOwnBlock(t *testing.T) {
	r := newRig(t)
	r.put("blocks/brief", `{cidrs: [192.0.2.0/24], expires: "2999-01-01T00:00:00Z"}`)
	r.put("blocks/lasting", `cidrs: [192.0.2.1]`)
	end := time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	if pause := r.keeper.refresh(end.Add(-time.Millisecond)); pause != time.Millisecond {
		t.Errorf("it would look again in %v", pause)
	}
	r.expect("", "192.0.2.2", true)
	r.keeper.refresh(end)
	r.expect("", "192.0.2.2", false)
	r.expect("", "192.0.2.1", true)
}

func TestOnlyALostRosterCostsAScan(t *testing.T) {
	r := newRig(t)
	r.put("blocks/all", `cidrs: [192.0.2.0/24]`)
	r.scans = 0
	r.must(os.Remove(r.paths.table()))
	r.start()
	r.expect("", "192.0.2.9", true)
	r.must(os.WriteFile(r.paths.roster(), []byte("something else"), 0o600))
	r.start()
	r.expect("", "192.0.2.9", true)
	if r.start(); r.scans != 1 {
		t.Errorf("%d scans", r.scans)
	}
}

func TestADamagedTableIsWrittenAgain(t *testing.T) {
	r := newRig(t)
	r.put("blocks/one", `cidrs: [192.0.2.1]`)
	r.expect("", "192.0.2.1", true)
	r.put("blocks/two", `cidrs: [192.0.2.2]`)
	r.must(os.Truncate(r.paths.table(), 20))
	r.expect("", "192.0.2.1", true)
	r.expect("", "192.0.2.2", false)
	r.keeper.refresh(time.Now().Add(retryPause))
	r.expect("", "192.0.2.2", true)
}
