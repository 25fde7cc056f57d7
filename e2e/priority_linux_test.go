package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"lintel/e2e/harness"
	"lintel/proxy/shard"
)

// nicenessOf undoes the kernel's way of keeping the result positive.
func nicenessOf(t *testing.T, pid int) int {
	t.Helper()
	priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, pid)
	if err != nil {
		t.Fatal(err)
	}
	return 20 - priority
}

func TestATenantInQuarantineByHandKeepsASuspectsPriority(t *testing.T) {
	t.Parallel()
	const suspects = 5
	if nicenessOf(t, 0) > suspects {
		t.Skip("the test itself runs at a lower priority")
	}
	n, origin := oneNode(t), harness.NewOrigin(t, "good", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	n.Do(http.MethodPost, "/v1/tenants/shop/quarantine", "").Expect(t, http.StatusOK)
	n.AwaitAnswer(shop, origin.Answer())
	seat, _ := shard.Ordered.Seats()
	harness.Eventually(t, "its worker has a suspect's niceness", func() error {
		if nice := nicenessOf(t, n.PID("quarantine", seat)); nice != suspects {
			return fmt.Errorf("it is %d", nice)
		}
		return nil
	})
}
