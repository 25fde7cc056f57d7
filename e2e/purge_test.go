package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

// printer is an origin whose every answer may be stored, and has a number of its own.
type printer struct {
	t        *testing.T
	document string
}

func newPrinter(t *testing.T) printer {
	var printed atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Peek") != "" { // a miss that is not to replace the stored copy
			w.WriteHeader(http.StatusTeapot)
			return
		}
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Cache-Tag", r.URL.Query().Get("tags"))
		w.Header().Set("Test-Origin", strconv.FormatInt(printed.Add(1), 10))
	}))
	t.Cleanup(server.Close)
	return printer{t, fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "routes": [{"paths": ["/*"], "cache": {"enabled": true}}]}`, shop, server.URL)}
}

func (p printer) copyAt(n *harness.Node, path string) string {
	p.t.Helper()
	answer := harness.Visit(n.HTTP, shop, path)
	expect(p.t, "the status of "+path, answer.Status, http.StatusOK)
	return answer.Origin
}

// stock returns the copy of each path that a node has stored.
func (p printer) stock(n *harness.Node, paths ...string) map[string]string {
	p.t.Helper()
	copies := map[string]string{}
	for _, path := range paths {
		harness.Eventually(p.t, path+" is stored", func() error {
			if copies[path] = p.copyAt(n, path); p.copyAt(n, path) != copies[path] {
				return fmt.Errorf("%v fetched it again", n)
			}
			return nil
		})
	}
	return copies
}

func (p printer) expectKept(n *harness.Node, stock map[string]string, path string, kept bool) {
	p.t.Helper()
	expect(p.t, fmt.Sprintf("%v serves its old copy of %s", n, path), p.copyAt(n, path) == stock[path], kept)
}

func awaitPurged(t *testing.T, n *harness.Node, path string) {
	t.Helper()
	harness.Eventually(t, path+" is purged", func() error {
		if reply := harness.DialWire(t, n.HTTP).Ask(wireRequest(shop, "GET", path, "Peek: 1")); reply.Status != http.StatusTeapot {
			return fmt.Errorf("it answers %v", reply)
		}
		return nil
	})
}

type purgeOutcome struct{ Purged, Lapsed []string }

func purgeShop(t *testing.T, at harness.API, body string) purgeOutcome {
	t.Helper()
	return harness.Decode[purgeOutcome](t, at.Do("POST", "/v1/tenants/shop/purge", body).Expect(t, 200))
}

func TestPurgingACluster(t *testing.T) {
	t.Parallel()
	c, origin := harness.NewCluster(t, 3, harness.Workers(1)), newPrinter(t)
	leader := c.Leader()
	leader.Deploy("shop", origin.document)
	asked, absent := c.Running(leader)[0], c.Running(leader)[1]

	stocks := map[*harness.Node]map[string]string{}
	for _, n := range c.Nodes {
		stocks[n] = origin.stock(n, "/A.css?v=1", "/img/x", "/t?tags=red,blue", "/later", "/kept")
	}
	outcome := purgeShop(t, asked.API, `{"paths": ["/a.css", "/img/*"], "tags": ["blue"]}`)
	expect(t, "the nodes that purged", len(outcome.Purged), 3)
	for n, stock := range stocks {
		for path := range stock {
			origin.expectKept(n, stock, path, path == "/later" || path == "/kept")
		}
	}

	// Its workers serve on, and hear of nothing.
	if err := syscall.Kill(absent.ProcessID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	absent.Wait()
	outcome = purgeShop(t, asked.API, `{"paths": ["/later"]}`)
	expect(t, "the nodes that lapsed", fmt.Sprint(outcome.Lapsed), "["+absent.Name+"]")
	origin.expectKept(absent, stocks[absent], "/later", false)
	origin.expectKept(leader, stocks[leader], "/kept", true)

	missed := origin.stock(absent, "/missed")
	purgeShop(t, asked.API, `{"paths": ["/missed"]}`)
	absent.Start()
	c.AwaitSettled()
	harness.Eventually(t, "it serves again what it stored long ago", func() error {
		wire := harness.DialWire(t, absent.HTTP)
		reply := wire.Ask("GET /kept HTTP/1.1\r\nHost: " + shop + "\r\nPeek: 1\r\n\r\n")
		if reply.Header.Get("Test-Origin") != stocks[absent]["/kept"] {
			return fmt.Errorf("it answers %v", reply)
		}
		return nil
	})
	origin.expectKept(absent, missed, "/missed", false)
}

func TestPurgingTheOnlyNode(t *testing.T) {
	t.Parallel()
	n, origin := harness.NewCluster(t, 1, harness.Workers(1), harness.Token("a-token-that-is-long-enough-to-pass")).Nodes[0], newPrinter(t)
	n.Deploy("shop", origin.document)
	stock := origin.stock(n, "/a", "/b", "/c")

	const route = "/v1/tenants/shop/purge"
	scoped := func(name string) harness.API {
		return n.As(grant(t, n, name, fmt.Sprintf(`"role": "write", "tenants": [%q]`, name)))
	}
	expectProblem(t, n.Do("POST", route, ""), 422, "invalid_document")
	expectProblem(t, n.Do("POST", route, `{"all": true, "hosts": ["other.test"]}`), 422, "invalid_document")
	expectProblem(t, n.Do("POST", "/v1/tenants/nobody/purge", `{"all": true}`), 404, "not_found")
	expectProblem(t, n.As(grant(t, n, "reader", `"role": "read"`)).Do("POST", route, `{"all": true}`), 403, "forbidden")
	expectProblem(t, scoped("rival").Do("POST", route, `{"all": true}`), 403, "out_of_scope")
	purgeShop(t, scoped("shop"), fmt.Sprintf(`{"paths": ["/a"], "hosts": [%q]}`, shop))

	n.Restart()
	origin.expectKept(n, stock, "/b", true)
	origin.expectKept(n, stock, "/a", false)

	n.Do("DELETE", "/v1/tenants/shop?wait=true", "").Expect(t, 200)
	n.Deploy("shop", origin.document)
	origin.expectKept(n, stock, "/c", false)

	stock = origin.stock(n, "/good")
	wrong := newPrinter(t)
	n.Deploy("shop", wrong.document)
	wrong.stock(n, "/wrong")
	n.Do("POST", "/v1/tenants/shop/rollback?wait=true", `{"revision": 3}`).Expect(t, 200)
	awaitPurged(t, n, "/wrong")
	origin.expectKept(n, stock, "/good", true)

	hostless := func(p printer) string { return strings.Replace(p.document, fmt.Sprintf(`"hosts": [%q],`, shop), "", 1) }
	deployShared(t, n.API, "profiles/cdn", hostless(origin))
	n.Deploy("shop", fmt.Sprintf(`{"hosts": [%q], "profile": "cdn"}`, shop))
	stock = origin.stock(n, "/good")
	change := harness.Decode[struct{ ID string }](t, n.Do("PUT", "/v1/profiles/cdn?wait=true", hostless(wrong)).Expect(t, 200))
	wrong.stock(n, "/profile")
	n.Do("POST", "/v1/rollouts/"+change.ID+"/abort", "").Expect(t, 200)
	awaitPurged(t, n, "/profile")
	origin.expectKept(n, stock, "/good", true)

	stock = origin.stock(n, "/a")
	if err := os.RemoveAll(filepath.Join(n.DataDir, "purges")); err != nil {
		t.Fatal(err)
	}
	purgeShop(t, n.API, `{"paths": ["/a"]}`)
	origin.expectKept(n, stock, "/a", false)
	origin.stock(n, "/a")
}
