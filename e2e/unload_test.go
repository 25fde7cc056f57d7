package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

func TestEveryTenantAnswersUnderASmallBudget(t *testing.T) {
	t.Parallel()
	const tenants, room = 200, 32 // 64 KiB is for 27 of the smallest
	n, origin := oneNode(t, harness.Flags("--tenant-memory", "64KiB")), harness.NewOrigin(t, "good", http.StatusOK)
	var lines strings.Builder
	for i := range tenants {
		fmt.Fprintf(&lines, `{"name": "u%d", %s`+"\n", i, origin.Document(userHost(i))[1:])
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=true", lines.String()).Expect(t, http.StatusOK)
	for i := range tenants {
		expect(t, userHost(i), n.Visit(userHost(i)), origin.Answer())
	}
	harness.Eventually(t, "the import's trials are let go, and the budget is kept", func() error {
		if loaded := n.Info().Cache.Loaded; loaded == 0 || loaded > room {
			return fmt.Errorf("%d tenants are loaded", loaded)
		}
		return nil
	})
	expect(t, "one that was unloaded", n.Visit(userHost(0)), origin.Answer())
}
