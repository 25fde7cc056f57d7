package store

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lintel/cache/store/disk"
)

var (
	modelNames = []string{"a", "b", "c", "x.test"}
	modelHosts = []string{"x.test", "y.test", "*.test", "p.x.test", "*.x.test", "test"}
	modelAsks  = []string{"x.test", "y.test", "z.test", "p.x.test", "q.x.test", "p.q.x.test", "test", "a"}
)

type revision struct {
	name   string
	number uint64
	hosts  []string
	at     Location
}

// machine runs a store beside plain maps. Its one Reader outlives every writer.
type machine struct {
	dir                  string
	segmentSize, maxTail int
	store                *Store
	reader               *Reader

	staged   []revision
	live     map[string]revision
	owner    map[string]string
	before   map[string][]Kept
	numbered uint64
	extra    int      // tenants that are there only to make the index grow
	marks    [][]byte // the current one last; after a crash, any of them
	images   [][]byte // of the index, since it was last synced
}

func TestStoreAgreesWithModel(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		check(t, err)
		m := &machine{
			dir:         dir,
			segmentSize: rapid.SampledFrom([]int{1000, segmentTarget}).Draw(t, "segmentSize"),
			maxTail:     rapid.SampledFrom([]int{700, checkpointInterval}).Draw(t, "maxTail"),
			live:        map[string]revision{}, owner: map[string]string{}, before: map[string][]Kept{}, marks: [][]byte{nil},
		}
		m.open(t)
		m.reader = mustRead(t, dir)
		t.Repeat(map[string]func(*rapid.T){
			"stage": m.stage, "commit": m.commit, "commit again": m.commit, "grow": m.grow,
			"reopen": m.reopen, "kill": m.kill, "power cut": m.powerCut, "rebuild": m.rebuild, "compact": m.compact, "": m.compare,
		})
	})
}

func (m *machine) open(t *rapid.T) { m.store = mustOpenWith(t, m.dir, m.segmentSize, m.maxTail) }

func (m *machine) stage(t *rapid.T) {
	var flats [][]byte
	first := len(m.staged)
	for range rapid.IntRange(1, 4).Draw(t, "count") {
		r := revision{
			name:   rapid.SampledFrom(modelNames).Draw(t, "name"),
			number: m.next(),
			hosts:  rapid.SliceOfN(rapid.SampledFrom(modelHosts), 0, 4).Draw(t, "hosts"),
		}
		m.staged, flats = append(m.staged, r), append(flats, flatOf(r.name, r.number, r.hosts...))
	}
	locations, err := m.store.Stage(flats)
	check(t, err)
	for i, at := range locations {
		if first+i > 0 && at <= m.staged[first+i-1].at {
			t.Fatalf("location %#x does not rise", at)
		}
		m.staged[first+i].at = at
	}
}

func (m *machine) commit(t *rapid.T) {
	candidates := slices.Clone(m.staged)
	slices.Reverse(candidates)
	for _, name := range modelNames {
		candidates = append(candidates, revision{name: name})
	}
	chosen := rapid.SliceOfN(rapid.SampledFrom(candidates), 0, 3).Draw(t, "swaps")
	var swaps []Swap
	liveBefore := maps.Clone(m.live)
	for i, r := range chosen {
		swaps = append(swaps, Swap{Name: r.name, Location: r.at})
		if !slices.ContainsFunc(chosen[i+1:], func(later revision) bool { return later.name == r.name }) {
			m.swap(r)
		}
	}
	var mark []byte
	if rapid.Bool().Draw(t, "marked") {
		mark = rapid.SliceOfN(rapid.Byte(), 1, MaxMarkSize).Draw(t, "mark")
		m.marks = append(m.marks, mark)
	}
	check(t, m.store.Commit(swaps, mark))
	if !maps.EqualFunc(liveBefore, m.live, func(a, b revision) bool { return a.at == b.at }) {
		m.marks = m.marks[len(m.marks)-1:]
	}
}

func (m *machine) next() uint64 {
	m.numbered++
	return m.numbered
}

// compact forgets the revisions that the store need not keep.
func (m *machine) compact(t *rapid.T) {
	var needed []Location
	m.staged = slices.DeleteFunc(m.staged, func(r revision) bool {
		if m.inService(r) {
			return false
		}
		wanted := rapid.Bool().Draw(t, "needed")
		if wanted {
			needed = append(needed, r.at)
		}
		return !wanted
	})
	compactAll(t, m.store, needed...)
	m.marks, m.images = m.marks[len(m.marks)-1:], nil
}

func (m *machine) inService(r revision) bool {
	return m.live[r.name].at == r.at || slices.Contains(m.before[r.name], Kept{r.number, r.at})
}

func (m *machine) swap(r revision) {
	if old := m.live[r.name]; r.at == 0 {
		delete(m.before, r.name)
	} else if old.at != 0 {
		before := slices.DeleteFunc(append([]Kept{{old.number, old.at}}, m.before[r.name]...), func(k Kept) bool { return k.Location == r.at })
		m.before[r.name] = before[:min(len(before), 2)]
	}
	maps.DeleteFunc(m.owner, func(_, owner string) bool { return owner == r.name })
	delete(m.live, r.name)
	if r.at != 0 {
		m.live[r.name] = r
	}
	for _, host := range r.hosts {
		m.owner[host] = r.name
	}
}

func (m *machine) grow(t *rapid.T) {
	count := rapid.IntRange(1, 120).Draw(t, "count")
	populate(t, m.store, m.extra, m.extra+count)
	m.extra += count
	m.marks = [][]byte{[]byte("populated")}
}

func (m *machine) reopen(t *rapid.T) {
	check(t, m.store.Close())
	m.openWithoutRebuilding(t)
}

func (m *machine) kill(t *rapid.T) {
	crash(t, m.store)
	m.openWithoutRebuilding(t)
}

// powerCut leaves each sector of the index as it was at some time since the last sync.
func (m *machine) powerCut(t *rapid.T) {
	crash(t, m.store)
	ages := rapid.SliceOfN(rapid.IntRange(0, len(m.images)-1), 7, 7).Draw(t, "ages")
	var mixed []byte
	for offset, size := 0, len(m.images[0]); offset < size; offset += disk.MaxFrameSize {
		image := m.images[ages[offset/disk.MaxFrameSize%len(ages)]]
		mixed = append(mixed, image[offset:min(offset+disk.MaxFrameSize, size)]...)
	}
	overwrite(t, indexPath(m.dir), 0, mixed)
	m.openWithoutRebuilding(t)
	m.acceptEarlierMark(t)
}

func (m *machine) openWithoutRebuilding(t *rapid.T) {
	before := stat(t, indexPath(m.dir))
	m.open(t)
	if !os.SameFile(before, stat(t, indexPath(m.dir))) {
		t.Fatalf("Open built the index again")
	}
}

func (m *machine) rebuild(t *rapid.T) {
	crash(t, m.store)
	check(t, os.Truncate(indexPath(m.dir), int64(rapid.IntRange(0, len(m.images[0])-1).Draw(t, "size"))))
	m.open(t)
	m.images = nil
	m.acceptEarlierMark(t)
}

func (m *machine) acceptEarlierMark(t *rapid.T) {
	got := m.store.Mark()
	if !slices.ContainsFunc(m.marks, func(mark []byte) bool { return sameMark(mark, got) }) {
		t.Fatalf("mark is %q, want one of %q", got, m.marks)
	}
	m.marks = append(m.marks, got)
}

func (m *machine) compare(t *rapid.T) {
	image := readFile(t, indexPath(m.dir))
	const checkpoints = 3 * disk.MaxFrameSize // where they are: they change when the index is synced
	if len(m.images) > 0 && string(image[checkpoints:4096]) != string(m.images[0][checkpoints:4096]) {
		m.images = nil
	}
	if m.images == nil && m.store.tail > 0 {
		check(t, m.store.checkpoint()) // the sync came between two images
		image = readFile(t, indexPath(m.dir))
	}
	m.images = append(m.images, image)

	wantMark(t, m.store, string(m.marks[len(m.marks)-1]))
	if got, want := m.store.Tenants(), len(m.live)+m.extra; got != want {
		t.Fatalf("%d tenants, want %d", got, want)
	}
	for _, host := range modelAsks {
		wantServed(t, m.reader, host, m.serves(host))
	}
	for n := range m.extra {
		if ref, ok := m.reader.Lookup([]byte(hostOf(n))); !ok || ref.Key != KeyOf(nameOf(n)) {
			t.Fatalf("%s is lost", hostOf(n))
		}
	}
	for _, name := range modelNames {
		if got := m.store.Previous(name); !slices.Equal(got, m.before[name]) {
			t.Fatalf("before %s came %v, want %v", name, got, m.before[name])
		}
		want, live := m.live[name]
		number, at, ok := m.store.Live(name)
		ref, found := m.reader.Find(name)
		if ok != live || found != live || number != want.number || at != want.at || ref.Location != want.at {
			t.Fatalf("%s is revision %d at %#x, read at %#x; want %+v", name, number, at, ref.Location, want)
		}
	}
	for _, r := range m.staged {
		if at, ok := cachedIn(m.store, r.name, r.number, digestOf(r.number)); (ok || m.inService(r)) && at != r.at {
			t.Fatalf("%+v is cached at %#x", r, at)
		}
		entry, err := m.reader.Open(r.at)
		check(t, err)
		if !bytes.Equal(entry.Bytes(), flatOf(r.name, r.number, r.hosts...)) {
			t.Fatalf("%+v has changed", r)
		}
	}
}

func (m *machine) serves(host string) string {
	owner, ok := m.owner[host]
	if _, parent, found := strings.Cut(host, "."); found && !ok {
		owner, ok = m.owner["*."+parent]
	}
	if !ok {
		return "miss"
	}
	return fmt.Sprintf("%s@%d", owner, m.live[owner].number)
}
