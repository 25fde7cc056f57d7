package e2e

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"lintel/e2e/harness"
	"lintel/node/api"
)

var consolePictures = flag.String("console-pictures", "", "write a picture of each page of the console to this folder")

// TestConsolePictures stages a day in the life of five nodes. Its rollouts-light.png is docs/console.png.
func TestConsolePictures(t *testing.T) {
	if *consolePictures == "" {
		t.Skip("it only takes pictures, when given -console-pictures FOLDER")
	}
	b := newBrowser(t)
	cluster := harness.NewCluster(t, 5, harness.Workers(2), harness.Token(consoleToken))
	n := cluster.Leader()
	b.open(n)
	b.see("Sign in")
	b.photograph("sign-in")
	b.signIn(consoleToken)
	b.see("Nothing has been rolled out yet")
	b.photograph("first")

	document := stageADay(t, cluster)
	b.until(`document.querySelectorAll(".gates").length === 2 && /of \d{3}/.test(document.querySelector(".rings > .busy").innerText)`)
	b.photograph("rollouts")
	b.visit("#/rollouts/"+harness.Decode[api.TenantStatus](t, n.Do("GET", "/v1/tenants/checkout/status", "")).Rollout.ID, "rolled back")
	b.photograph("rolled-back")
	n.Do("POST", "/v1/tenants/blog/quarantine", `{"reason": "its new action leaks memory"}`).Expect(t, http.StatusOK)
	cluster.Canary().Visit("blog.example.com")
	for _, page := range []struct{ name, address, text string }{
		{"tenants", "tenants", "Next page"}, {"revisions", "tenants/shop/revisions", "What it changed"}, {"purge", "tenants/shop/purge", "shop.example.com"},
		{"shards", "shards?tenant=shop", "leaks memory"}, {"checkpoints", "checkpoints", "Plan a restore"}, {"events", "events", "leaks memory"},
		{"posture", "posture?goal=zone", "To mend"}, {"new", "new", "No plan yet"}, {"tenant", "tenants/shop", "a second"},
	} {
		b.visit("#/"+page.address, page.text)
		b.photograph(page.name)
	}
	b.press("Edit")
	b.see("No plan yet")
	b.photograph("edit")
	b.fill("#document", strings.Replace(document, "paths:", "path:", 1))
	b.press("Plan")
	b.see("Nothing was stored")
	b.photograph("mistakes")
	b.fill("#document", strings.Replace(document, `"/*"`, `"/store/*"`, 1))
	b.press("Plan")
	b.see("1 to update")
	b.photograph("plan")

	checkpoints := harness.Decode[api.CheckpointPage](t, n.Do("GET", "/v1/checkpoints", "")).Checkpoints
	b.visit("#/checkpoints/"+checkpoints[len(checkpoints)-1].ID, "to delete")
	b.press("Restore…")
	b.see("to confirm")
	b.photograph("restore")
}

// stageADay leaves a change of the tenant "shop" baking in its second ring, and returns its document.
func stageADay(t *testing.T, cluster *harness.Cluster) string {
	n, origin, broken := cluster.Leader(), unevenOrigin(t), harness.NewOrigin(t, "broken", http.StatusBadGateway).URL
	as := func(name string) harness.API {
		return n.As(harness.Decode[api.Token](t, n.Do("POST", "/v1/tokens", fmt.Sprintf(`{"name": %q, "role": "write"}`, name))).Secret)
	}
	ci, onCall := as("deploy-ci"), as("on-call")
	pace := func(policy string) { n.Do("PATCH", "/v1/policy", policy).Expect(t, http.StatusOK) }
	document := func(name, origin, release string) string {
		return fmt.Sprintf("hosts: [%s.example.com]\nlabels: {team: web, release: %s}\norigins: [%s]\nroutes:\n  - name: site\n    paths: [\"/*\"]\n", name, release, origin)
	}
	pace(`{"soak": "0s"}`)
	for _, name := range []string{"shop", "checkout", "blog"} {
		onCall.Deploy(name, document(name, origin, "v41"))
	}
	var lines strings.Builder
	for i := range 120 {
		fmt.Fprintf(&lines, `{"name": "store-%03d", "hosts": ["store-%03[1]d.example.net"], "origins": [%q], "labels": {"plan": %q}}`+"\n", i, origin, []string{"free", "team", "business"}[i%3])
	}
	ci.Do("POST", "/v1/tenants?wait=good", lines.String()).Expect(t, http.StatusOK)

	var visitors sync.WaitGroup
	t.Cleanup(visitors.Wait)
	visit := func(node *harness.Node, host string) {
		visitors.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(time.Duration(110+40*math.Sin(float64(time.Now().Unix())/5)) * time.Millisecond) {
				node.Visit(host)
			}
		})
	}
	for _, node := range cluster.Nodes {
		visit(node, "shop.example.com")
	}
	visit(cluster.Canary(), "checkout.example.com")
	pace(`{"canary_bake": "15s", "wave_bake": "45s"}`)
	n.AwaitRollout(ci.Put("checkout", document("checkout", broken, "v42")).ID, harness.Rollout.Ended)
	next := document("shop", origin, "v42")
	n.AwaitRollout(onCall.Put("shop", next).ID, reached("wave-1"))
	return next
}

// unevenOrigin is now and then slow, and now and then fails, as real ones do.
func unevenOrigin(t *testing.T) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(20*time.Millisecond)))
		if rand.IntN(120) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(origin.Close)
	return origin.URL
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 1100}, {"dark", "dark", 1280, 830}, {"light", "light", 1280, 830}} {
		b.prefer(look.scheme)
		b.resize(look.width, look.height)
		if err := os.WriteFile(filepath.Join(*consolePictures, name+"-"+look.name+".png"), inBrowser(b, chromedp.CaptureScreenshot()), 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
}
