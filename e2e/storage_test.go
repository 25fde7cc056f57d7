package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lintel/e2e/harness"
)

func TestStoredResponsesAreBoundedAndOutliveTheNode(t *testing.T) {
	t.Parallel()
	const room = 64 // files of one block
	n, origin := oneNode(t, harness.Workers(1), harness.Flags("--response-cache-disk", "256KiB")), newPrinter(t)
	n.Deploy("shop", origin.document)
	folder := filepath.Join(n.DataDir, "responses")
	for i := range 2 * room {
		origin.copyAt(n, fmt.Sprint("/flood/", i))
	}
	harness.Eventually(t, "the metrics match the folder, with room to spare", func() error {
		files, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
		metrics := scrape(t, n)
		counted, evicted := metrics[`lintel_response_cache_records{tier="disk"}`], metrics[`lintel_response_cache_evictions_total{tier="disk"}`]
		if len(files) < room/2 || len(files) >= room-1 || int(counted) != len(files) || evicted == 0 {
			return fmt.Errorf("%d files, %v counted and %v evicted", len(files), counted, evicted)
		}
		return nil
	})

	stock := origin.stock(n, "/kept")
	n.Restart()
	origin.expectKept(n, stock, "/kept", true)

	if err := os.Rename(folder, folder+".lost"); err != nil {
		t.Fatal(err)
	}
	origin.stock(n, "/after")
}
