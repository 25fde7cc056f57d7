package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"lintel/e2e/harness"
	"lintel/node/datadir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bulkyDocument is near the limit of a document's size, and cheap to taste.
func bulkyDocument(origin *harness.Origin, version int64) string {
	var paths []string
	for i := range 1800 {
		paths = append(paths, fmt.Sprintf(`"/%d-%d%s"`, i, version, strings.Repeat("x", 500)))
	}
	return fmt.Sprintf(`{"hosts": ["bulky.test"], "origins": [%q], "routes": [{"name": "a", "paths": [%s]}, {"name": "b", "paths": [%s]}]}`,
		origin.URL, strings.Join(paths[:900], ","), strings.Join(paths[900:], ","))
}

func TestABurstCostsLaterWritesNothingAndANodeJoinsDuringOne(t *testing.T) {
	t.Parallel()
	founder, origin := oneNode(t, harness.Workers(1), harness.Flags("--verbose")), harness.NewOrigin(t, "origin", http.StatusOK)
	founder.Deploy("shop", origin.Document(shop))
	usual := bytesForAWrite(t, founder)
	var written atomic.Int64
	harness.Eventually(t, "the log has been cut", func() error {
		founder.Put("bulky", bulkyDocument(origin, written.Add(1)))
		if !strings.Contains(founder.Output(), "compacting logs") {
			return fmt.Errorf("%d writes", written.Load())
		}
		return nil
	})

	after := bytesForAWrite(t, founder)
	t.Logf("a write took %d bytes before the burst, and takes %d after it", usual, after)
	if after > 2*usual {
		t.Error("that is more than twice as many")
	}
	expect(t, "the log lists its free pages at each commit", listsFreePages(t, filepath.Join(founder.DataDir, "raft", "log.db")), false)

	pouring, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for pouring.Err() == nil {
			if r, err := founder.Try(http.MethodPut, "/v1/tenants/bulky", bulkyDocument(origin, written.Add(1))); err != nil || r.Status != http.StatusAccepted {
				t.Errorf("a write during the join: %v %v", r, err)
				return
			}
		}
	})
	defer writer.Wait()
	defer stop()
	joiner := harness.NewNode(t, "n2", harness.Workers(1), harness.Flags("--verbose", "--join", founder.Cluster))
	joiner.Restart()
	expect(t, "the joiner", joiner.Visit(shop), origin.Answer())
	expect(t, "snapshots", strings.Count(joiner.Output(), "Installed remote snapshot"), 1)
}

// bytesForAWrite is what `lintel node` writes for a small change, in the middle of many. After a burst
// that would grow with the pages that the burst has freed, if every commit listed them.
func bytesForAWrite(t *testing.T, n *harness.Node) int {
	path := fmt.Sprintf("/proc/%d/io", n.PID("node", 0))
	written := func() (bytes int) {
		counts, err := os.ReadFile(path)
		if err != nil {
			t.Skip("cannot see what a process writes: ", err)
		}
		_, err = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", new(int), &bytes)
		must(t, err)
		return bytes
	}
	costs := make([]int, 21)
	for i := range costs {
		before := written()
		setPolicy(t, n, `{"frozen": false}`)
		costs[i] = written() - before
	}
	slices.Sort(costs)
	return costs[len(costs)/2]
}

// listsFreePages reads the first meta page of a bbolt file, which a running node has locked.
func listsFreePages(t *testing.T, path string) bool {
	const freeListOffset = 48
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	page := make([]byte, 8)
	_, err = file.ReadAt(page, freeListOffset)
	must(t, err)
	return !bytes.Equal(page, bytes.Repeat([]byte{0xff}, 8))
}

func TestDamageToRaftIsExplainedWhileWorkersServeOn(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	traffic, page := harness.StartTraffic(t, shop, n), os.Getpagesize()
	n.KillProcess("node", 0)
	garble := func(file []byte) []byte {
		return append(file[:2*page:2*page], bytes.Repeat([]byte{0xa5}, len(file)-2*page)...)
	}
	cut := func(file []byte) []byte { return file[:3*page] }
	empty := func([]byte) []byte { return nil }
	for i, c := range []struct {
		file   string
		damage func([]byte) []byte
	}{{"state.db", garble}, {"state.db", cut}, {"log.db", garble}, {"log.db", cut}, {"log.db", empty}} {
		path := filepath.Join(n.DataDir, "raft", c.file)
		whole, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, c.damage(whole), 0o600)))
		n.Start()
		harness.Eventually(t, "it says what to do", func() error {
			if output := n.Output(); !strings.Contains(output[max(0, strings.LastIndex(output, "level=")):], c.file+" is damaged") ||
				strings.Count(output, "start it with --join") <= i {
				return errors.New(output)
			}
			return nil
		})
		traffic.Await(n, origin.Answer(), 3)
		expect(t, "it goes on running", n.Running(), true)
		must(t, syscall.Kill(nodePID(t, n), syscall.SIGKILL))
		n.Wait()
		must(t, os.WriteFile(path, whole, 0o600))
	}

	t.Log("with its files whole again it replays its log, and the workers see nothing of that")
	n.Restart()
	n.Deploy("blog", origin.Document("blog.test"))
	expectNoFailedRequest(t, traffic, n, origin.Answer())
	expect(t, "a panic trace", strings.Contains(n.Output(), "goroutine "), false)
}

func TestARestartThatReplaysTheLogShowsWorkersNothingOld(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1))
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	n.Deploy("shop", old.Document(shop))
	n.Deploy("shop", next.Document(shop))
	traffic := harness.StartTraffic(t, shop, n)
	n.KillProcess("node", 0)
	must(t, os.Remove(filepath.Join(n.DataDir, "raft", "state.db")))
	n.Restart()
	n.Deploy("blog", next.Document("blog.test"))
	expectNoFailedRequest(t, traffic, n, next.Answer())
}

func TestRaftHasItsOwnRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk, n, origin := smallDisk(t), harness.NewNode(t, "n1", harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	must(t, errors.Join(os.MkdirAll(n.DataDir, 0o700), os.Symlink(disk, filepath.Join(n.DataDir, "raft"))))
	n.Restart()
	setPolicy(t, n, `{"canary_bake": "200ms"}`)
	n.Deploy("shop", origin.Document(shop))
	traffic, ballast := harness.StartTraffic(t, shop, n), filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("filling the disk: ", err)
	}
	n.Deploy("bulky", bulkyDocument(origin, 0))

	t.Log("when that is spent too, the node says so and leaves the workers serving")
	for version := int64(1); n.Running() && version < 20; version++ {
		_, _ = n.Try(http.MethodPut, "/v1/tenants/bulky", bulkyDocument(origin, version)) // the last ones fail
	}
	expect(t, "exit code", n.Wait().Code, 1)
	expectText(t, n.Output(), "no space left on device", "Traffic is still served")
	expect(t, "a panic trace", strings.Contains(n.Output(), "goroutine "), false)
	must(t, os.Remove(ballast))
	n.Restart()
	n.Deploy("blog", origin.Document("blog.test"))
	expectNoFailedRequest(t, traffic, n, origin.Answer())
}

// nodePID finds `lintel node` without its API.
func nodePID(t *testing.T, n *harness.Node) int {
	t.Helper()
	pid, err := datadir.Holder(n.DataDir)
	if err != nil || pid == 0 {
		t.Fatal("no node holds the data directory: ", err)
	}
	return pid
}
