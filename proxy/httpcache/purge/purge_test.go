package purge

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/tenant/urlpath"
)

const shop uint64 = 0x1234_5678_9abc_def0

// node is a writer and a reader of one directory, with a clock that only the test moves.
type node struct {
	*Writer
	t      testing.TB
	reader *Reader
	now    time.Time
}

func newNode(t testing.TB) *node {
	dir := t.TempDir()
	n := &node{Writer: NewWriter(dir), t: t, reader: NewReader(dir), now: time.Now()}
	n.check("ours")
	n.must(n.RenewForever())
	return n
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) check(owner string) bool {
	wiped, err := n.Check(owner)
	n.must(err)
	return wiped
}

func (n *node) purge(p Purge) {
	n.must(errors.Join(n.Write(shop, 0, []Purge{p}), n.Advance(p.Index)))
}

func (n *node) stamp() Stamp { return ReadStamp(n.reader.Stamp(n.now).AppendTo(nil)) }

func (n *node) expect(what string, tenant uint64, path string, since Stamp, void bool) {
	n.t.Helper()
	if got := n.reader.Voids(Object{Tenant: tenant, Host: []byte("a.test"), Path: []byte(path)}, since, n.now); got != void {
		n.t.Errorf("%s: void is %v", what, got)
	}
}

func TestWhatAPurgeCovers(t *testing.T) {
	paths := func(paths ...string) Purge { return Purge{Paths: paths} }
	on := func(host string) Purge { return Purge{Hosts: []string{host}, Paths: []string{"/*"}} }
	long := "/" + strings.Repeat("x", 600)
	for _, c := range []struct {
		purge Purge
		path  string
		want  bool
	}{
		{paths("/a.css"), "/a.css", true},
		{paths("/a.css"), "/A.%63ss?v=2", true},
		{paths("/x/../a.css?v=1"), "/a.css?v=2", true},
		{paths("/a.css"), "/a.css.map", false},
		{paths("/a.css"), "/a.cs", false},
		{paths("/"), "/a", false},
		{paths("/é b"), "/%c3%A9%20b", true},
		{paths("/img/*"), "/img/", true},
		{paths("/b", "/img/*"), "/IMG/x/y.png", true},
		{paths("/img/*"), "/img", false},
		{paths("/img/*"), "/x?/img/", false},
		{paths("/img*"), "/imgs", true},
		{paths("/a%2A"), "/ab", false},
		{paths("/a%2A"), "/a*", true},
		{paths(long), long, true},
		{paths(long[:comparedPath]), long[:comparedPath], true},
		{paths(long[:comparedPath]), long, false},
		{Purge{Tags: []string{"blue"}}, "/", true},
		{Purge{Tags: []string{"RED"}}, "/", true},
		{Purge{Tags: []string{"last"}}, "/", true},
		{Purge{Tags: []string{"blu", "/"}}, "/", false},
		{on("www.a.test"), "/", true},
		{on("*.a.test"), "/", true},
		{on("a.test"), "/", false},
		{Purge{Hosts: []string{"b.test"}, Tags: []string{"blue"}}, "/", false},
	} {
		c.purge.Index = 7
		l := makeList(0, []Purge{c.purge})
		o := Object{Host: []byte("www.a.test"), Path: []byte(c.path), Tags: []byte("red, blue\tlast")}
		if got := l.covers(o, 6); got != c.want || l.covers(o, 7) {
			t.Errorf("%.60v covers %.60s: %v, and what came after it: %v", c.purge, c.path, got, l.covers(o, 7))
		}
	}
}

func TestAPathCoversEverySpellingThatRoutesTakeForIt(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "A", "%41", "%2f", "/", "%", "%25", "4", "1", "é", "%C3", " "}), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		path := "/" + strings.Join(pieces.Draw(t, "path"), "")
		routed := string(urlpath.Fold(nil, urlpath.Normalize(nil, []byte(path), comparedPath)))
		for purged, asked := range map[string]string{path: routed, routed: path} {
			if !makeList(0, []Purge{{Index: 1, Paths: []string{purged}}}).covers(Object{Path: []byte(asked)}, 0) {
				t.Fatalf("%q does not cover %q", purged, asked)
			}
		}
	})
}

func TestAPurgeVoidsOnlyWhatItsTenantFetchedBefore(t *testing.T) {
	const neighbour = shop ^ 1 // in both of its slots
	n := newNode(t)
	before := n.stamp()
	n.purge(Purge{Index: 5, Paths: []string{"/a"}})
	n.expect("the path", shop, "/a", before, true)
	n.expect("another path", shop, "/b", before, false)
	n.expect("a later fetch", shop, "/a", n.stamp(), false)
	n.expect("a neighbour's", neighbour, "/a", before, false)
	n.must(n.Write(neighbour, 6, nil))
	n.expect("once the neighbour has purged all", neighbour, "/b", before, true)
	n.expect("the path, then", shop, "/a", before, true)
	n.expect("another path, then", shop, "/b", before, false)
	n.purge(Purge{Index: 7, Paths: []string{"/b"}})
	n.expect("a second purge", shop, "/b", before, true)
}

func TestALapsedLease(t *testing.T) {
	n := newNode(t)
	n.must(n.Renew(n.now))
	n.now = n.now.Add(Lease - time.Millisecond)
	old := n.stamp()
	n.expect("under the lease", shop, "/", old, false)
	n.now = n.now.Add(2 * time.Millisecond)
	n.expect("from before the lapse", shop, "/", old, true)
	recent := n.stamp()
	n.now = n.now.Add(shelter)
	n.expect("sheltered", shop, "/", recent, false)
	n.now = n.now.Add(time.Millisecond)
	n.expect("no longer sheltered", shop, "/", recent, true)
	n.must(n.Renew(n.now))
	n.expect("renewed", shop, "/", old, false)
	n.now = n.now.Add(-time.Hour)
	n.expect("with the clock set back", shop, "/", old, true)
}

func TestMishaps(t *testing.T) {
	for name, c := range map[string]struct {
		mishap     func(*node) error
		keepStamps bool
	}{
		"a reboot":         {func(n *node) error { n.boot++; return nil }, true},
		"a damaged slot":   {func(n *node) error { n.table.slots(shop)[0].Store(0); return nil }, true},
		"another owner":    {func(n *node) error { n.table.owner.Add(1); return nil }, false},
		"a cut table":      {func(n *node) error { return os.Truncate(tablePath(n.dir), 0) }, false},
		"a lost directory": {func(n *node) error { return os.RemoveAll(n.dir) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			n, purge := newNode(t), Purge{Index: 5, Paths: []string{"/a"}}
			n.now = n.now.Add(-time.Minute)
			before := n.stamp()
			n.purge(purge)
			if n.Writer = NewWriter(n.dir); n.check("ours") {
				t.Fatal("a mere restart wiped the table")
			}
			n.must(c.mishap(n))
			if !c.keepStamps {
				n.expect("before the writer has noticed", shop, "/a", before, true)
			}
			if !n.check("ours") {
				t.Fatal("it was not noticed")
			}
			n.now = time.Now()
			n.expect("while the table is empty", shop, "/a", before, true)
			n.purge(purge)
			n.must(n.RenewForever())
			n.expect("what was purged", shop, "/a", before, true)
			n.expect("what was not", shop, "/b", before, !c.keepStamps)
			n.expect("a new fetch", shop, "/a", n.stamp(), false)
		})
	}
}

func TestALostOrDamagedListVoidsAllThatIsOlder(t *testing.T) {
	for _, harm := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, entriesAt) }} {
		n := newNode(t)
		before := n.stamp()
		n.purge(Purge{Index: 5, Paths: []string{"/a"}})
		n.must(harm(listPath(n.dir, shop)))
		n.expect("older", shop, "/b", before, true)
		n.expect("newer", shop, "/b", n.stamp(), false)
	}
}

func TestAReadersMemoryIsBounded(t *testing.T) {
	r, large := NewReader(""), make(list, keptBytes/10)
	for tenant := range uint64(100) {
		r.keep(tenant, keptList{list: large})
	}
	if len(r.lists) != 9 || r.bytes != 9*(len(large)+keptOverhead) {
		t.Errorf("it keeps %d lists, counted as %d bytes", len(r.lists), r.bytes)
	}
}

func BenchmarkVoids(b *testing.B) {
	n := newNode(b)
	before := n.stamp()
	n.purge(Purge{Index: 5, Paths: []string{"/a", "/img/*"}, Tags: []string{"red"}})
	o := Object{Tenant: shop, Host: []byte("www.a.test"), Path: []byte("/assets/app.js?v=1"), Tags: []byte("blue")}
	for name, since := range map[string]Stamp{"no purge since": n.stamp(), "others purged since": before} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				n.reader.Voids(o, since, n.now)
			}
		})
	}
}
