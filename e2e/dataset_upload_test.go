package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lintel/cache/dataset"
	"lintel/cache/dataset/datasettest"
	"lintel/e2e/harness"
)

const dropPath = "/v1/datasets/drop"

type datasetDescription struct {
	Name, Kind, SHA256             string
	Size, Entries, Revision, Users int
}

// dropList is another file for each edition, with or without the tests' own address.
func dropList(edition int, listed bool) string {
	return fmt.Sprintf("# edition %d\r\n192.0.2.0/24\r\n%s", edition, map[bool]string{true: "127.0.0.0/8\r\n"}[listed])
}

func dropUser(origin *harness.Origin) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "routes": [{"rule_sets": ["s"]}], "rule_sets": {"s": [
		{"when": [{"field": "client_ip", "op": "in_list", "values": ["drop"]}], "then": [{"respond": {"status": 403}}]}]}}`, shop, origin.URL)
}

func hexDigest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func awaitFileCount(t *testing.T, dir string, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(dir, " has ", want, " files"), func() error {
		if files, err := os.ReadDir(dir); err != nil || len(files) != want {
			return fmt.Errorf("it has %v (%w)", files, err)
		}
		return nil
	})
}

func TestADatasetReachesEveryNodeAndOutlivesBadOnes(t *testing.T) {
	t.Parallel()
	origin, dropped := harness.NewOrigin(t, "shop", http.StatusOK), harness.Answer{Status: http.StatusForbidden}
	c := harness.NewCluster(t, 2, harness.Workers(1))
	witness := c.Add(harness.Flags("--witness"))
	n, serving := c.Nodes[0], c.Running(witness)

	// Several parts, through the witness.
	first := dropList(0, true) + strings.Repeat("# padding\n", 60_000)
	deployShared(t, witness.API, "datasets/drop", first)
	n.Deploy("shop", dropUser(origin))
	expectServed(t, serving, shop, dropped)
	expect(t, "the description", harness.Decode[datasetDescription](t, n.Do("GET", dropPath, "")), datasetDescription{"drop", "list", hexDigest(first), len(first), 2, 1, 1})
	expect(t, "the file", hexDigest(n.Do("GET", dropPath+"/file", "").Body), hexDigest(first))
	expectText(t, n.Do("GET", "/v1/datasets", "").Body, hexDigest(first))
	expectText(t, n.Do("GET", dropPath+"/status", "").Expect(t, http.StatusOK).Body, `"users": 1`)
	expectText(t, n.Do("PUT", dropPath, first).Expect(t, http.StatusOK).Body, `"changed": false`)
	expectText(t, n.Do("PUT", dropPath+"?dry_run=true", dropList(1, false)).Expect(t, http.StatusOK).Body, `"bake": "600ms"`, `"entries"`)
	expectProblem(t, n.Do("PUT", dropPath, dropList(1, false), `If-Match: "7"`), http.StatusPreconditionFailed, "precondition_failed")
	expectProblem(t, n.Do("DELETE", dropPath, ""), http.StatusConflict, "in_use")
	database := string(datasettest.GeoIP(map[string]string{"127.0.0.0/8": "NO"}))
	expectProblem(t, n.Do("PUT", dropPath, database), http.StatusUnprocessableEntity, "breaks_tenants")

	// A feed that alternates between a good file and ones that are too large or damaged.
	setPolicy(t, n, `{"dataset_bake": "200ms"}`)
	want := dropped
	for edition := 1; edition <= 3; edition++ {
		at := c.Nodes[edition-1]
		wire := harness.DialWire(t, at.Admin)
		wire.Send(fmt.Sprintf("PUT %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", dropPath, dataset.MaxSize+1))
		expectText(t, fmt.Sprint(wire.Reply()), "too_large", "128 MiB")
		expectText(t, at.Do("PUT", dropPath, "192.0.2.1\n192.0.2.\n").Expect(t, http.StatusUnprocessableEntity).Body, "line 2")
		expectProblem(t, at.Do("PUT", dropPath, ""), http.StatusUnprocessableEntity, "invalid_document")
		expectServed(t, serving, shop, want)

		deployShared(t, at.API, "datasets/drop", dropList(edition, edition%2 == 0))
		want = map[bool]harness.Answer{true: dropped, false: origin.Answer()}[edition%2 == 0]
		expectServed(t, serving, shop, want)
	}

	expectProblem(t, n.Do("POST", dropPath+"/rollback", `{"revision": 1}`), http.StatusConflict, "file_gone")
	n.Do("POST", dropPath+"/rollback?wait=true", "").Expect(t, http.StatusOK)
	expectServed(t, serving, shop, dropped)
	for _, each := range c.Nodes {
		awaitFileCount(t, filepath.Join(each.DataDir, "uploads"), 0)
	}
	awaitFileCount(t, filepath.Join(n.DataDir, "cache", "datasets"), 2)

	late := c.Add()
	late.AwaitReady()
	expectServed(t, []*harness.Node{late}, shop, dropped)

	// Without a quorum, a node starts from its files, and makes a lost one again.
	for _, each := range c.Running() {
		each.Kill()
	}
	n.Start()
	n.AwaitAnswer(shop, dropped)
	mustWork(t, os.Truncate(filepath.Join(n.DataDir, "cache", "datasets", hexDigest(dropList(2, true))), 10))
	harness.Eventually(t, "the file is made again", func() error {
		data, err := dataset.Map(filepath.Join(n.DataDir, "cache", "datasets", hexDigest(dropList(2, true))))
		if err == nil {
			data.Close()
		}
		return err
	})
	n.AwaitAnswer(shop, dropped)
}

func TestDatasetsAreBackedUpAndScoped(t *testing.T) {
	t.Parallel()
	origin, dropped := harness.NewOrigin(t, "shop", http.StatusOK), harness.Answer{Status: http.StatusForbidden}
	from, to := oneNode(t, harness.Workers(1), harness.Token(operatorToken)), oneNode(t, harness.Workers(1))
	list := dropList(0, true) + strings.Repeat("# padding\n", 60_000)
	deployShared(t, from.API, "datasets/drop", list)
	deployShared(t, from.API, "datasets/geoip", string(datasettest.GeoIP(map[string]string{"127.0.0.0/8": "NO"})))

	const scope = `"role": "write", "tenants": ["shop"], "origins": ["127.0.0.0/8"]`
	without, with := from.As(grant(t, from, "without", scope)), from.As(grant(t, from, "with", scope+`, "datasets": ["dr*"]`))
	expectProblem(t, without.Do("PUT", "/v1/tenants/shop", dropUser(origin)), http.StatusForbidden, "out_of_scope")
	with.Do("PUT", dropPath, list).Expect(t, http.StatusForbidden)
	with.Deploy("shop", dropUser(origin))

	backup := from.Do("GET", "/v1/backup", "").Expect(t, http.StatusOK).Body
	expectProblem(t, to.Do("POST", "/v1/restore", backup[:len(backup)/2]), http.StatusUnprocessableEntity, "invalid_backup")
	to.Do("POST", "/v1/restore?dry_run=true", backup).Expect(t, http.StatusOK)
	to.Do("POST", "/v1/restore?tenant=shop&wait=true", backup).Expect(t, http.StatusOK)
	expect(t, "the answer", to.Visit(shop), dropped)
	to.Do("GET", "/v1/datasets/geoip", "").Expect(t, http.StatusNotFound)
	to.Do("POST", "/v1/restore?wait=true", backup).Expect(t, http.StatusOK)
	for _, path := range []string{dropPath + "/file", "/v1/datasets/geoip/file"} {
		expect(t, path, hexDigest(to.Do("GET", path, "").Expect(t, http.StatusOK).Body), hexDigest(from.Do("GET", path, "").Body))
	}

	setPolicy(t, to, `{"soak": "0s"}`)
	to.Do("DELETE", "/v1/datasets/geoip?wait=good", "").Expect(t, http.StatusOK)
	awaitFileCount(t, filepath.Join(to.DataDir, "cache", "datasets"), 1)
}
