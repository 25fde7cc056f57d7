package conformance

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/fault"
	"lintel/cache/tenant/tenanttest"
	"lintel/node/taster"
)

// tasterVariable makes the test binary a taster.
const tasterVariable = "LINTEL_TEST_TASTER"

const maxChanges = 6

func TestMain(m *testing.M) {
	if os.Getenv(tasterVariable) == "" {
		os.Exit(m.Run())
	}
	check(taster.Run(os.Stdin, os.Stdout, fault.Injector{}))
}

func TestContract(t *testing.T) {
	w := newWorld(t)
	rapid.Check(t, w.holdsContract)
	t.Logf("%d changes were accepted and %d refused; the answers were %v", w.accepted, w.refused, w.statuses)
	if w.accepted == 0 || w.statuses[http.StatusOK] == 0 {
		t.Error("nothing was served, so nothing was shown")
	}
}

func FuzzContract(f *testing.F) {
	for seed := range byte(4) {
		choices := make([]byte, 16<<10)
		must(rand.NewChaCha8([32]byte{seed}).Read(choices))
		f.Add(choices)
	}
	f.Fuzz(rapid.MakeFuzz(newWorld(f).holdsContract))
}

// world is what all runs share.
type world struct {
	dir     string
	tasters *taster.Pool
	origins [][]string // by colour
	pairs   []tenanttest.Pair

	accepted, refused int
	statuses          map[int]int
}

func newWorld(t testing.TB) *world {
	w := &world{dir: t.TempDir(), statuses: map[int]int{}}
	w.tasters = taster.NewPool(func() *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), tasterVariable+"=1")
		return cmd
	}, nil, slog.New(slog.DiscardHandler))
	t.Cleanup(w.tasters.Close)
	for _, colour := range []string{"blue", "green"} {
		w.origins = append(w.origins, []string{newOrigin(t, colour), newOrigin(t, colour)})
	}
	for _, hosts := range [][]string{hostPool, hostPool, hostPool[:2]} {
		w.pairs = append(w.pairs, tenanttest.NewPair(t, time.Now(), hosts...))
	}
	return w
}

func newOrigin(t testing.TB, colour string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Stamp", r.Host)
		w.Header().Set("Route", colour+" "+r.RequestURI)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (w *world) holdsContract(t *rapid.T) {
	stepwise := newPlane(w.dir)
	defer stepwise.close()
	a, live, flats := &author{T: t, world: w}, map[string]draft{}, map[uint64][]byte{}
	for range rapid.IntRange(1, maxChanges).Draw(t, "changes") {
		c := a.change(live)
		if !w.admit(t, c, flats) {
			w.refused++
			continue
		}
		w.accepted++
		stepwise.apply(c, flats)
		for _, d := range c {
			if live[d.name] = d; d.document == nil {
				delete(live, d.name)
			}
		}
		w.expectOwnersAnswer(t, stepwise.survey(), live)
	}

	names := slices.Sorted(maps.Keys(live))
	if got := stepwise.Loaded(); !slices.Equal(got, names) || stepwise.store.Tenants() != len(names) {
		t.Fatalf("%v are loaded and %d cached, but %v are live", got, stepwise.store.Tenants(), names)
	}
	w.expectAsFromScratch(t, stepwise, slices.SortedFunc(maps.Values(live), byName), flats)

	var deletions change
	for _, name := range names {
		deletions = append(deletions, draft{name: name})
	}
	stepwise.apply(deletions, nil)
	if got := stepwise.Loaded(); len(got) > 0 {
		t.Fatalf("%v were never released", got)
	}
}

func byName(a, b draft) int { return strings.Compare(a.name, b.name) }

// admit tastes each document as the cluster does, and then its canonical form as every node does.
func (w *world) admit(t *rapid.T, c change, flats map[uint64][]byte) bool {
	drafts := slices.DeleteFunc(slices.Clone(c), func(d draft) bool { return d.document == nil })
	samples := make([]taster.Sample, len(drafts))
	for i, d := range drafts {
		samples[i] = taster.Sample{Name: d.name, Document: d.document}
	}
	admitted := must(w.tasters.Taste(context.Background(), samples, taster.Admission))
	for i, v := range admitted {
		if v.Errors != nil {
			if v.Errors[0].Path == "" {
				t.Fatalf("a document passed its checks and failed later: %v\n%s", v.Errors, drafts[i].document)
			}
			return false
		}
		samples[i].Revision, samples[i].Document = drafts[i].revision, v.Document
	}
	for i, v := range must(w.tasters.Taste(context.Background(), samples, taster.Rollout)) {
		if v.Errors != nil || !bytes.Equal(v.Document, admitted[i].Document) {
			t.Fatalf("a node does not take what was admitted: %v\n%s\n%s", v.Errors, admitted[i].Document, v.Document)
		}
		flats[drafts[i].revision] = v.Flat
	}
	return true
}

// expectOwnersAnswer checks that nothing fails, and that only a host's own live revision reaches an origin.
func (w *world) expectOwnersAnswer(t *rapid.T, answers map[question]answer, live map[string]draft) {
	owners := map[string]draft{}
	for _, d := range live {
		for _, host := range d.hosts {
			owners[host] = d
		}
	}
	for q, a := range answers {
		w.statuses[a.status]++
		owner, owned := owners[q.host]
		if _, parent, _ := strings.Cut(q.host, "."); !owned {
			owner, owned = owners["*."+parent]
		}
		has := func(field string) bool { return bytes.Contains(owner.document, []byte(`"`+field+`":`)) }
		var right bool
		switch a.status {
		case 0:
			right = !has("certificate")
		case http.StatusOK:
			right = owned && a.stamp == owner.stamp()
		case http.StatusPermanentRedirect:
			right = !q.tls && has("https_redirect")
		case http.StatusNotFound:
			right = !owned || has("routes")
		}
		if !right {
			t.Fatalf("%+v got %d from %q; its owner is %s", q, a.status, a.stamp, owner.document)
		}
	}
}

func (w *world) expectAsFromScratch(t *rapid.T, stepwise *plane, all change, flats map[uint64][]byte) {
	scratch := newPlane(w.dir)
	defer scratch.close()
	scratch.apply(all, flats)
	got, want := stepwise.survey(), scratch.survey()
	for q := range want {
		if got[q] != want[q] {
			t.Fatalf("%+v: step by step %#v, but from scratch %#v", q, got[q], want[q])
		}
	}
	for _, d := range all {
		if revision, _, ok := stepwise.store.Live(d.name); !ok || revision != d.revision {
			t.Fatalf("%s is at revision %d, not %d", d.name, revision, d.revision)
		}
	}
}
