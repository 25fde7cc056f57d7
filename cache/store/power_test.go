package store

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

var powerSeeds = flag.Int("seeds", 2, "how many histories the test of power cuts plays")

// platter stands at every sync, and so knows what a power cut just before it could leave.
type platter struct {
	t       *testing.T
	dir     string
	random  *rand.Rand
	names   map[string]uint64 // inodes, as of the directory's last sync
	synced  map[uint64][]byte // by inode
	examine func(snapshot)
}

func (p *platter) inodes() map[string]uint64 {
	files, err := os.ReadDir(p.dir)
	check(p.t, err)
	names := map[string]uint64{}
	for _, file := range files {
		names[file.Name()] = p.inode(filepath.Join(p.dir, file.Name()))
	}
	return names
}

func (p *platter) inode(path string) uint64 {
	inode := stat(p.t, path).Sys().(*syscall.Stat_t).Ino
	if _, known := p.synced[inode]; !known {
		held, err := os.Open(path) // so that the number is not used again
		check(p.t, err)
		p.t.Cleanup(func() { check(p.t, held.Close()) })
		p.synced[inode] = nil
	}
	return inode
}

func (p *platter) sync(file *os.File) error {
	for _, share := range []float64{0, 0.5, 1} {
		p.examine(p.cut(share))
	}
	if file.Name() == p.dir {
		p.names = p.inodes()
	} else {
		p.synced[p.inode(file.Name())] = readFile(p.t, file.Name())
	}
	return nil
}

// cut lets a share of the unsynced names, sizes and sectors reach the disk.
func (p *platter) cut(share float64) snapshot {
	lands := func() bool { return p.random.Float64() < share }
	left, now := snapshot{}, p.inodes()
	for _, name := range slices.Sorted(maps.Keys(p.names)) {
		if _, there := now[name]; there || !lands() {
			left[name] = p.synced[p.names[name]]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != p.names[name] && !lands() {
			continue
		}
		old, written := p.synced[now[name]], readFile(p.t, filepath.Join(p.dir, name))
		data := make([]byte, len(written))
		copy(data, old)
		for at := 0; at < len(data); at += disk.MaxFrameSize {
			if lands() {
				copy(data[at:], written[at:min(at+disk.MaxFrameSize, len(data))])
			}
		}
		if grown := len(data) - len(old); grown > 0 && !lands() {
			data = data[:len(old)+p.random.IntN(grown)]
		}
		left[name] = data
	}
	return left
}

// view is all that a node can tell of a cache.
type view struct {
	serving, mark string
	rebuilt       bool
}

func viewOf(s *Store, r *Reader) view {
	v := view{serving: fmt.Sprint(s.Tenants(), " tenants:"), mark: string(s.Mark())}
	for n := range 4 {
		v.serving += fmt.Sprint(" ", served(r, hostOf(n)), s.Previous(nameOf(n)))
	}
	return v
}

// viewsAfter opens what a power cut left: as it is, and then with nothing but the log.
func viewsAfter(t *testing.T, left snapshot, dir string) (views []view) {
	for _, rebuilt := range []bool{false, true} {
		left.restore(t, dir)
		s, r := mustOpen(t, dir), mustRead(t, dir)
		check(t, s.Scrub(t.Context()))
		v := viewOf(s, r)
		v.rebuilt = rebuilt
		views = append(views, v)
		crash(t, s)
		check(t, r.Close())
		delete(left, hostmap.FileName)
	}
	return views
}

func TestPowerCutAtEveryWriteLeavesACommittedState(t *testing.T) {
	for seed := range uint64(*powerSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			dir, scratch, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(seed, 0))
			var found []view
			p := &platter{t: t, dir: dir, random: random, synced: map[uint64][]byte{}}
			p.examine = func(left snapshot) { found = append(found, viewsAfter(t, left, scratch)...) }
			tuned := testTuning()
			tuned.segmentSize, tuned.maxTail, tuned.sync = 2000, 1500, p.sync
			s, r := mustOpenTuned(t, dir, tuned), mustRead(t, dir)
			for step := range uint64(24) {
				before, n := viewOf(s, r), random.IntN(4)
				switch {
				case step%8 == 7:
					compactAll(t, s)
				case random.IntN(3) == 0 && served(r, hostOf(n)) != "miss":
					check(t, s.Commit([]Swap{{Name: nameOf(n)}}, fmt.Append(nil, step)))
				default:
					put(t, s, nameOf(n), step, slices.Repeat([]string{hostOf(n)}, 1+random.IntN(30))...)
				}
				after := viewOf(s, r)
				wantOneOf(t, found, before, after)
				wantOneOf(t, viewsAfter(t, p.cut(0), scratch), after)
				found = nil
			}
		})
	}
}

// wantOneOf lets a rebuild forget the mark: without the index, a torn write looks like a loss.
func wantOneOf(t *testing.T, found []view, allowed ...view) {
	t.Helper()
	for _, got := range found {
		if !slices.ContainsFunc(allowed, func(want view) bool {
			return got.serving == want.serving && (got.mark == want.mark || got.rebuilt && got.mark == "")
		}) {
			t.Fatalf("a power cut left %+v, want one of %+v", got, allowed)
		}
	}
}
