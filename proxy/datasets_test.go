package proxy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lintel/cache/dataset"
	"lintel/cache/dataset/datasettest"
	"lintel/cache/store"
)

const (
	// The rig's clients are on the one list, and not on the other.
	withClient, withoutClient = "127.0.0.0/8\n", "192.0.2.0/24\n"
	refuseListed              = `{when: [{field: client_ip, op: in_list, values: [bad]}], then: [{respond: {status: 403}}]}, {then: [{respond: {body: ok}}]}`
)

// putDataset does what the node does: the file first, and then its entry.
func (r *rig) putDataset(name, content string) (l store.Location, path string) {
	digest, source := fmt.Sprintf("%x", sha256.Sum256([]byte(content))), filepath.Join(r.t.TempDir(), "source")
	path = store.DatasetPath(r.dir, digest)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(r.t, os.WriteFile(source, []byte(content), 0o600))
	summary := must(dataset.Compile(source, path+".new"))
	check(r.t, os.Rename(path+".new", path))
	return r.deploy("datasets/"+name, fmt.Sprintf("{kind: %s, size: %d, sha256: %q}", summary.Kind, len(content), digest)), path
}

func TestConditionsAndVariablesOfDatasets(t *testing.T) {
	r := newRig(t, 1)
	r.putDataset("geoip", string(datasettest.GeoIP(map[string]string{"127.0.0.0/8": "NO"})))
	r.putDataset("other", string(datasettest.GeoIP(map[string]string{"192.0.2.0/24": "FR"})))
	r.putDataset("near", withClient)
	r.putDataset("far", withoutClient)
	client := r.dial(0)
	for condition, want := range map[string]int{
		`{field: country, op: equals, values: [de, no]}`:             403,
		`{field: country, op: equals, values: [DE]}`:                 200,
		`{field: country, name: other, op: exists}`:                  200,
		`{field: country, name: other, op: exists, negate: true}`:    403,
		`{field: client_ip, op: in_list, values: [far]}`:             200,
		`{field: socket_ip, op: in_list, values: [far, near]}`:       403,
		`{field: header, name: X-From, op: in_list, values: [far]}`:  403,
		`{field: header, name: X-From, op: in_list, values: [near]}`: 200,
	} {
		r.putRules("", `{when: [`+condition+`], then: [{respond: {status: 403}}]}, {then: [{respond: {body: ok}}]}`)
		equal(t, condition, client.ask(request("GET", "/", "X-From: 192.0.2.1")).status, want)
	}
	r.putRules("", `{then: [{respond: {body: "{country} [{country.other}] {in_list.near} {in_list.far}"}}]}`)
	equal(t, "the variables", client.ask(get("shop")).body, "NO [] true false")
}

func TestADatasetIsSwappedUnderItsUsers(t *testing.T) {
	r := newRig(t, 1)
	s := r.workers[0]
	first, _ := r.putDataset("bad", withClient)
	r.putRules("", refuseListed)
	equal(t, "mapped before its first use", s.revisions.find(first) != nil, false)
	equal(t, "listed", r.dial(0).ask(get("shop")).status, 403)
	user, old := r.slot("shop"), s.revisions.find(first)

	var running sync.WaitGroup
	for range 4 {
		client := r.dial(0)
		running.Go(func() {
			for range 200 {
				if status := client.ask(get("shop")).status; status != 200 && status != 403 {
					t.Errorf("during a swap: %d", status)
				}
			}
		})
	}
	for i := range 20 {
		l, _ := r.putDataset("bad", []string{withClient, withoutClient}[i%2])
		check(t, s.Load(l))
		s.Sweep()
	}
	running.Wait()
	equal(t, "listed no longer", r.dial(0).ask(get("shop")).status, 200)
	equal(t, "the user's slot", r.slot("shop") == user, true)
	eventually(t, "the first is let go", func() bool { return old.holders.Load() == 0 })
}

func TestARequestFailsClosedWithoutItsDataset(t *testing.T) {
	r := newRig(t, 1)
	var reported atomic.Uint64
	r.workers[0].config.Damaged = func(err error) {
		if entry, ok := errors.AsType[*store.EntryError](err); ok {
			reported.Store(uint64(entry.Location))
		}
	}
	r.putRules("", `{when: [{field: path, op: equals, values: [/free]}], then: [{respond: {body: free}}]}, `+refuseListed)
	ref, _ := r.workers[0].config.Cache.Find("shop")
	check(t, r.workers[0].Load(ref.Location)) // a rehearsal reads no dataset
	client := r.dial(0)
	wantRefusal := func(why string) {
		t.Helper()
		got := client.ask(get("shop"))
		wantFailure(t, got, 503, "proxy_configuration_error")
		if status := got.header.Get("Proxy-Status"); !strings.Contains(status, "datasets/bad, which the tenant uses, "+why) {
			t.Errorf("Proxy-Status: %s", status)
		}
		equal(t, "a request that needs none", client.ask(request("GET", "/free")).body, "free")
	}
	wantRefusal("is not on this node")
	r.putDataset("bad", string(datasettest.GeoIP(map[string]string{"127.0.0.0/8": "NO"})))
	wantRefusal("is of another kind")

	l, path := r.putDataset("bad", withClient)
	sound := must(os.ReadFile(path))
	equal(t, "sound", client.ask(get("shop")).status, 403)
	check(t, os.Truncate(path, 0))
	for range 2 { // the mapping faults, and then cannot be made
		wantRefusal("cannot be loaded")
		equal(t, "what is reported", store.Location(reported.Swap(0)), l)
	}
	check(t, os.WriteFile(path, sound, 0o600))
	equal(t, "repaired", client.ask(get("shop")).status, 403)

	file := must(os.OpenFile(path, os.O_WRONLY, 0)) // zeros that no lookup faults on
	must(file.Write(make([]byte, len(sound))))
	check(t, file.Close())
	check(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute))) // the file system's clock is coarse
	eventually(t, "an overwritten file is noticed", func() bool { return client.ask(get("shop")).status == 503 })
}

func TestADividedDatasetIsTalliedByRevision(t *testing.T) {
	r := newRig(t, 1)
	old, _ := r.putDataset("bad", withoutClient)
	live, _ := r.putDataset("bad", withClient)
	r.putRules("", `{then: [{response_header: {op: set, name: X-Listed, value: "{in_list.bad}"}}]}, `+refuseListed)
	s, client := r.workers[0], r.dial(0)
	served := map[int]uint64{}
	for range 100 {
		s.Divide([]Division{{Succession: Succession{Live: live, Predecessor: old}}})
		got := client.ask(get("shop"))
		served[got.status]++
		equal(t, "one revision for the whole request", got.header.Get("X-Listed"), fmt.Sprint(got.status == 403))
	}
	client.Close()
	eventually(t, "the connection closes", func() bool { return s.Connections() == 0 })
	var requests, misses [3]uint64
	for _, tally := range s.DrainTallies() {
		if tally.Tenant == "datasets/bad" && tally.Paired {
			requests[tally.Revision] += tally.Requests
			misses[tally.Revision] += tally.Misses
		}
	}
	equal(t, "both are served", served[200] > 0 && served[403] > 0, true)
	equal(t, "requests", requests, [3]uint64{0, served[200], served[403]})
	equal(t, "misses", misses, [3]uint64{0, 0, served[403]})
}
