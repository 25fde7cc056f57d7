package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"lintel/cache/warm"
	"lintel/e2e/harness"
	"lintel/node/rundir"
)

func TestABusyTenantIsLoadedWithNoRequest(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("busy", origin.Document("busy.test"))
	n.Deploy("idle", origin.Document("idle.test"))

	n.KillProcess("node", 0) // the master learns alone
	harness.Eventually(t, "the busy tenant is on the saved list", func() error {
		n.AwaitAnswer("busy.test", origin.Answer())
		list, err := warm.Load(rundir.WarmListOf(n.DataDir), warm.Size)
		if hottest := list.Hottest(0); !slices.Equal(hottest, []string{"busy"}) {
			return fmt.Errorf("it has %v (%w)", hottest, err)
		}
		return nil
	})
	awaitWarmth := func() {
		t.Helper()
		harness.Eventually(t, "the busy tenant is loaded", func() error {
			if !n.Placement("busy").Loaded {
				return errors.New("it is not")
			}
			return nil
		})
		expect(t, "the idle tenant is loaded", n.Placement("idle").Loaded, false)
	}
	n.Kill()
	n.Restart()
	awaitWarmth()
	n.AwaitReplacement("worker", 0, n.KillProcess("worker", 0))
	awaitWarmth()
}
