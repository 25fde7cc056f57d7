package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lintel/cache/store/disk"
	"lintel/e2e/harness"
)

type harm struct {
	name       string
	do         func(estate)
	translated int
}

func harms() []harm {
	return []harm{
		{"a bit of an entry", estate.flipEntry, 1},
		{"a bit of every commit", func(e estate) { e.flip("*.seg", `{"node":`); e.remove("hostmap") }, 0},
		{"a bit of the hostmap", func(e estate) { e.flip("hostmap", victimHost) }, 0},
		{"the hostmap truncated", func(e estate) { e.truncate("hostmap") }, 0},
		{"the hostmap missing", func(e estate) { e.remove("hostmap") }, 0},
		{"the log truncated", func(e estate) { e.truncate("*.seg") }, estateSize},
		{"the log missing", func(e estate) { e.remove("*.seg") }, estateSize},
		{"the cache missing", estate.removeCache, estateSize},
	}
}

func TestDamageToAStoppedNodesCacheIsMended(t *testing.T) {
	t.Parallel()
	e := newEstate(t, oneNode(t))
	for _, h := range harms() {
		t.Log(h.name)
		e.Stop()
		h.do(e)
		e.Restart()
		e.awaitServed()
		e.awaitTranslations(h.translated)
		expect(t, "deaths after "+h.name, strings.Contains(e.Output(), "died"), false)
	}
	e.expectWhole()
}

func TestDamageToARunningNodesCacheIsMended(t *testing.T) {
	t.Parallel()
	e := newEstate(t, oneNode(t))
	e.Restart() // so that no tenant is loaded, and the first requests meet the damage
	for _, h := range harms() {
		t.Log(h.name)
		processes := pids(e.Node, "master", "ingress", "worker")
		h.do(e)
		e.awaitServed()
		e.awaitTranslations(h.translated)
		expect(t, "processes after "+h.name, pids(e.Node, "master", "ingress", "worker"), processes)
		e.Restart()
		e.awaitTranslations(0)
	}
	e.Deploy("blog", e.origins[victimHost].Document("blog.test"))
	e.expectWhole()
}

func TestOneNodeOfThreeServesAndMendsWithNoQuorum(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	e := newEstate(t, c.Nodes[2])
	for _, n := range c.Nodes {
		n.Kill()
	}
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(0)

	t.Log("an entry is damaged")
	e.Kill()
	e.flipEntry()
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(1)

	t.Log("the cache is deleted while it is down")
	e.Kill()
	e.removeCache()
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(estateSize)

	t.Log("and while it runs")
	e.removeCache()
	e.awaitTranslations(2 * estateSize)
	e.awaitServed()

	t.Log("it is rebuilt")
	e.Do(http.MethodPost, "/v1/node/cache/rebuild?wait=true", "").Expect(t, http.StatusOK)
	e.awaitTranslations(3 * estateSize)
	e.expectWhole()
}

func TestARepairNeverGoesBackToAnOlderState(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	e := estate{Node: c.Running(c.Leader(), c.Canary())[0], t: t}
	stateFile := filepath.Join(e.DataDir, "raft", "state.db")
	e.Deploy("shop", old.Document(shop))
	e.Stop()
	backup, err := os.ReadFile(stateFile)
	e.check(err)
	e.Restart()
	c.AwaitSettled()
	e.Deploy("shop", next.Document(shop))
	for _, n := range c.Nodes {
		n.Kill()
	}

	e.check(os.WriteFile(stateFile, backup, 0o600))
	e.removeCache()
	e.Start()
	e.AwaitAnswer(shop, unknownHost)
	e.PID("master", 0)
	expectProblem(t, e.Do(http.MethodPut, "/v1/tenants/blog", old.Document("blog.test")), http.StatusServiceUnavailable, "no_quorum")
	expectProblem(t, e.Do(http.MethodGet, "/readyz", ""), http.StatusServiceUnavailable, "not_ready")
	expect(t, "with only the old state", e.Visit(shop), unknownHost)
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	e.AwaitReady()
	expect(t, "with a leader", e.Visit(shop), next.Answer())
}

func TestACacheFromANewerBuildIsSetAside(t *testing.T) {
	t.Parallel()
	e := newEstate(t, oneNode(t))
	e.Stop()
	newer := disk.Format{Magic: "LINTELHM", Version: 1000}.Seal(nil)
	e.check(os.WriteFile(e.files("hostmap")[0], newer, 0o600))
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(estateSize)
	e.AwaitOutput("hostmap has format 1000")
	kept, err := os.ReadFile(filepath.Join(e.DataDir, "cache.newer", "hostmap"))
	e.check(err)
	expect(t, "the newer file", string(kept), string(newer))
}

// smallDisk returns a directory on a file system of 16 MiB, which only this test has mounted.
func smallDisk(t *testing.T) string {
	dir := harness.Dir(t)
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=16m lintel "$0" && echo mounted && read line`, dir)
	input, _ := holder.StdinPipe()
	output, _ := holder.StdoutPipe()
	holder.Stderr = holder.Stdout
	if err := holder.Start(); err != nil {
		t.Skip("cannot make a mount namespace: ", err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = holder.Wait() // it fails when its input ends
	})
	if said, _ := bufio.NewReader(output).ReadString('\n'); said != "mounted\n" {
		t.Skip("cannot mount a small file system: ", said)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

func TestAFullDiskHoldsUpOnlyChanges(t *testing.T) {
	t.Parallel()
	disk, n := smallDisk(t), harness.NewNode(t, "n1")
	if err := errors.Join(os.MkdirAll(n.DataDir, 0o700), os.Symlink(disk, filepath.Join(n.DataDir, "cache"))); err != nil {
		t.Fatal(err)
	}
	n.Restart()
	setPolicy(t, n, `{"canary_bake": "200ms"}`)
	e := newEstate(t, n)
	ballast := filepath.Join(disk, "ballast")
	fill := func() {
		if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatal("filling the disk: ", err)
		}
	}

	t.Log("it starts, serves, and mends an entry")
	e.Stop()
	fill()
	e.flipEntry()
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(1)

	t.Log("a change waits for space")
	origin := e.origins[victimHost]
	processes, traffic := pids(n, "master", "ingress", "worker"), harness.StartTraffic(t, victimHost, n)
	var lines strings.Builder
	for i := range 500 {
		lines.WriteString(importLine(i, origin))
	}
	change := harness.Decode[harness.Rollout](t, e.Do(http.MethodPost, "/v1/tenants", lines.String()).Expect(t, http.StatusAccepted))
	e.AwaitOutput("cannot take changes.*no space left on device")
	e.check(os.Remove(ballast))
	expect(t, "with space again", e.AwaitRollout(change.ID, harness.Rollout.Ended).State, "complete")
	expect(t, "processes", pids(n, "master", "ingress", "worker"), processes)
	expectNoFailedRequest(t, traffic, n, origin.Answer())

	t.Log("it starts even when the hostmap should be built again, and cannot be")
	e.Do(http.MethodPost, "/v1/node/cache/rebuild?wait=true", "").Expect(t, http.StatusOK)
	e.Kill()
	fill()
	e.flipEntry()
	e.Start()
	e.AwaitAnswer("other.estate.test", e.origins["other.estate.test"].Answer())
	e.check(os.Remove(ballast))
	e.awaitServed()
}

func TestTheCacheIsRebuiltWhileTheNodeServes(t *testing.T) {
	t.Parallel()
	const route, imported = "/v1/node/cache/rebuild", 1500
	e := newEstate(t, oneNode(t))
	origin := e.origins[victimHost]
	var lines strings.Builder
	for i := range imported {
		lines.WriteString(importLine(i, origin))
	}
	e.Do(http.MethodPost, "/v1/tenants?wait=true", lines.String()).Expect(t, http.StatusOK)
	const total = imported + estateSize

	expectProblem(t, e.Do(http.MethodPost, route, "", "Origin: https://elsewhere.test"), http.StatusForbidden, "forbidden_origin")
	expectProblem(t, e.Do(http.MethodPost, route, "", "Host: elsewhere.test"), http.StatusForbidden, "forbidden_host")
	expectProblem(t, e.Do(http.MethodPost, route+"?wait=perhaps", ""), http.StatusBadRequest, "invalid_parameter")
	e.awaitTranslations(total)

	type rebuild struct {
		State       string
		Done, Total int
	}
	traffic := harness.StartTraffic(t, victimHost, e.Node)
	e.Do(http.MethodPost, route, "", "From: ada").Expect(t, http.StatusAccepted)
	harness.Eventually(t, "the rebuild has ended", func() error {
		e.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusOK)
		info, err := harness.Get[struct{ Cache struct{ Rebuild rebuild } }](e.API, "/v1/node")
		if err == nil && info.Cache.Rebuild != (rebuild{"complete", total, total}) {
			return fmt.Errorf("%+v", info)
		}
		return err
	})
	e.awaitTranslations(2 * total)
	e.AwaitOutput("rebuilding the cache.*ada")

	expect(t, "when waited for", harness.Decode[rebuild](t, e.Do(http.MethodPost, route+"?wait=true", "").Expect(t, http.StatusOK)), rebuild{"complete", total, total})
	expect(t, "translations", e.Info().Cache.Translations, 3*total)
	expectNoFailedRequest(t, traffic, e.Node, origin.Answer())
	e.expectWhole()
}
