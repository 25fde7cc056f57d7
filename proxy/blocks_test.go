package proxy

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"testing"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/block"
)

// block puts the rig's one block in force.
func (r *rig) block(document string) {
	const name = "blocks/b"
	r.commit(name, must(r.store.Stage([][]byte{translate.Tenant(must(tenant.ParseAs(name, []byte(document))), 1)}))[0])
	scan := func() ([]string, error) { return r.store.Folder(tenant.Blocks) }
	must(block.NewKeeper(r.blocks, r.workers[0].config.Cache, scan, slog.New(slog.DiscardHandler)))
}

func TestABlocksRefusalsAndCutsCountInNoGate(t *testing.T) {
	r, waiting, _ := scripted(t, get("shop"))
	r.block(`{cidrs: [127.0.0.1], tenant: shop}`)
	waiting.expectEnd()
	client := r.dial(0)
	equal(t, "status", client.ask(get("shop")).status, http.StatusForbidden)
	client.Close()
	r.wantTally(0, 0)
}

func TestABlockReachesWhatIsRelayed(t *testing.T) {
	r, o := newRig(t, 8), newScriptedOrigin(t)
	r.put("shop", o.url)
	r.put("blog", namedOrigin(t, "blog"))
	own := r.shards.Append(nil, store.KeyOf("shop"))
	outsider := slices.IndexFunc([]int{0, 1, 2}, func(worker int) bool { return !slices.Contains(own, worker) })
	downloader, asker := r.dial(outsider), r.dial(outsider)
	equal(t, "body", downloader.ask(get("blog")).body, "blog")
	equal(t, "body", asker.ask(get("blog")).body, "blog")

	downloader.send(get("shop"))
	origin := o.accept()
	origin.head()
	origin.send("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nsome")
	downloader.head()
	downloader.expect("some")
	equal(t, "loaded by the first worker", r.workers[outsider].HasLoaded("shop"), false)

	r.block(`{cidrs: [127.0.0.1], tenant: shop}`)
	if _, err := io.ReadAll(downloader.in); err != nil {
		t.Errorf("the download was not ended: %v", err)
	}
	equal(t, "status", asker.ask(get("shop")).status, http.StatusForbidden)
	equal(t, "another tenant", asker.ask(get("blog")).body, "blog")
}
