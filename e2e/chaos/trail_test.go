package chaos

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// trailTurn is how long one node is listened to. It may be paused or cut off.
const trailTurn = time.Second

// entry is a commit or a rollback, as the audit trail tells of it.
type entry struct {
	tenant   string
	revision int
	write    string // the operation that made the revision
	rollback bool
	back     int
	// It took effect between these. Nodes and test share a clock.
	proposed, seen time.Time
}

// trail follows the audit trail, of which a cluster keeps too little for a long run.
type trail struct {
	t     *testing.T
	token string
	last  int

	mu      sync.Mutex
	entries []entry
}

func (tr *trail) follow(ctx context.Context, nodes []*harness.Node) {
	for turn := 0; ctx.Err() == nil; turn++ {
		tr.listen(ctx, nodes[turn%len(nodes)])
		time.Sleep(clientPause)
	}
}

func (tr *trail) listen(ctx context.Context, n *harness.Node) {
	ctx, cancel := context.WithTimeout(ctx, trailTurn)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/v1/events?since=%d", n.Admin, tr.last), nil)
	if tr.token != "" {
		request.Header.Set("Authorization", "Bearer "+tr.token)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	change := regexp.MustCompile(`^(\S+): revision (\d+)(?: goes back to (\d+))?`)
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var event struct {
			ID                    int
			Time                  time.Time
			Type, Author, Message string
		}
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); !ok || json.Unmarshal([]byte(data), &event) != nil {
			continue
		}
		if event.ID != tr.last+1 {
			tr.t.Errorf("the trail of %v goes from event %d to %d", n, tr.last, event.ID)
		}
		tr.last = event.ID
		match := change.FindStringSubmatch(event.Message)
		if match == nil || event.Type != "started" && event.Type != "failed" {
			continue
		}
		e := entry{tenant: match[1], write: idIn(event.Author), rollback: event.Type == "failed", proposed: event.Time, seen: time.Now()}
		e.revision, _ = strconv.Atoi(match[2])
		if e.back, _ = strconv.Atoi(match[3]); e.rollback {
			tr.t.Log("the cluster rolled back ", event.Message)
		}
		tr.mu.Lock()
		tr.entries = append(tr.entries, e)
		tr.mu.Unlock()
	}
}

// upTo waits until the trail has told of a tenant, and returns it.
func (tr *trail) upTo(tenant string) (entries []entry) {
	harness.Eventually(tr.t, "the trail tells of "+tenant, func() error {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if entries = tr.entries; !slices.ContainsFunc(entries, func(e entry) bool { return e.tenant == tenant }) {
			return fmt.Errorf("%d changes", len(entries))
		}
		return nil
	})
	return entries
}
