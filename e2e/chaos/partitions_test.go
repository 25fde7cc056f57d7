package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func threeBehindRelays(t *testing.T, options ...harness.Option) (*harness.Cluster, *harness.Relays) {
	if !harness.RelaysCut {
		t.Skip("on this system a relay cannot tell who dialled")
	}
	relays := harness.NewRelays(t)
	return harness.NewCluster(t, 3, append(options, harness.Workers(1), harness.Prepare(relays.Attach))...), relays
}

func awaitStatus(t *testing.T, observer, of *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%v finds %v %s", observer, of, want), func() error {
		view, err := harness.Get[harness.Membership](observer.API, "/v1/cluster")
		if got := view.Member(of.Name).Status; err == nil && got != want {
			return errors.New(got)
		}
		return err
	})
}

func TestAPartitionThatOutlastsGossipsMemoryHeals(t *testing.T) {
	t.Parallel()
	const memory = 30 * time.Second // memberlist's, of the dead
	c, relays := threeBehindRelays(t)
	seed, other, lost := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	relays.Cut(harness.Apart(c.Nodes[2:], c.Nodes[:2]))
	awaitStatus(t, other, lost, "dead")
	awaitStatus(t, lost, other, "dead")
	time.Sleep(memory + 3*time.Second)

	// With its --join address still out of reach, only Raft's list of members can help.
	relays.Cut(harness.Apart(c.Nodes[2:], c.Nodes[:1]))
	awaitStatus(t, other, lost, "alive")
	awaitStatus(t, lost, other, "alive")

	relays.Cut(nil)
	c.AwaitSettled()
	origin := harness.NewOrigin(t, "shop", http.StatusOK)
	seed.Deploy("shop", origin.Document("shop.test"))
	lost.AwaitAnswer("shop.test", origin.Answer())
}

func TestALeaderCutOffWithUncommittedWritesCatchesUp(t *testing.T) {
	t.Parallel()
	c, relays := threeBehindRelays(t, harness.Flags("--verbose"))
	origin := harness.NewOrigin(t, "shop", http.StatusOK)
	var old *harness.Node
	var ghost string
	// A leader that is cut off takes writes for only a moment, which a busy machine can miss.
	harness.Eventually(t, "a leader that is cut off has a write in its log", func() error {
		relays.Cut(nil)
		old, ghost = c.Leader(), fmt.Sprint("ghost", time.Now().UnixNano())
		importAfter(t, old, named(ghost, origin.Document(ghost+".test")), func() {
			relays.Cut(harness.Apart([]*harness.Node{old}, c.Running(old)))
		})
		if log, err := os.ReadFile(filepath.Join(old.DataDir, "raft", "log.db")); !bytes.Contains(log, []byte(ghost)) {
			return errors.Join(errors.New("it has not"), err)
		}
		return nil
	})
	state := filepath.Join(old.DataDir, "raft", "state.db")
	before, err := os.Stat(state)
	if err != nil {
		t.Fatal(err)
	}

	rest := c.Running(old)
	cutLogs(t, rest, origin.URL)
	rest[0].Put("shop", origin.Document("shop.test"))
	relays.Cut(nil)

	old.AwaitAnswer("shop.test", origin.Answer())
	if after, err := os.Stat(state); err != nil || os.SameFile(before, after) {
		t.Errorf("%v caught up without a snapshot (%v)", old, err)
	}
	c.AwaitSettled()
	old.Deploy("later", origin.Document("later.test"))
	for _, n := range c.Nodes {
		n.Do(http.MethodGet, "/v1/tenants/"+ghost, "").Expect(t, http.StatusNotFound)
	}
}

func named(name, document string) string {
	return fmt.Sprintf(`{"name": %q, %s`+"\n", name, document[1:])
}

// importAfter calls interrupt once the node has made sure of its quorum and asks for the body.
func importAfter(t *testing.T, n *harness.Node, body string, interrupt func()) {
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: interrupt})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.Admin+"/v1/tenants", strings.NewReader(body))
	request.Header.Set("Expect", "100-continue")
	response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: harness.Patience}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if said, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("with no quorum, %v answered %s %s", n, response.Status, said)
	}
}

// cutLogs makes the nodes drop all that their logs hold now. A log is cut every 16 MiB, to the
// entries that made those up and 64 at least, so that takes two cuts with as many entries between.
func cutLogs(t *testing.T, nodes []*harness.Node, origin string) {
	const entries, lines, cut = 64, 180, "snapshot complete"
	var file strings.Builder
	for i := range lines {
		name := fmt.Sprint("bulk", i)
		file.WriteString(named(name, document(name, origin, name, fullPadding)))
	}
	file.WriteString("{}\n") // refuses the import, once its parts are in the log
	for cuts := 1; cuts <= 2; cuts++ {
		for range entries {
			harness.Eventually(t, "the rest take a write", func() error {
				if r := nodes[0].Do(http.MethodPatch, "/v1/policy", `{"frozen": false}`); r.Status != http.StatusOK {
					return errors.New(r.String())
				}
				return nil
			})
		}
		nodes[0].Do(http.MethodPost, "/v1/tenants", file.String()).Expect(t, http.StatusUnprocessableEntity)
		for _, n := range nodes {
			n.AwaitOutput(fmt.Sprintf("(?s)(%s.*){%d}", cut, cuts))
		}
	}
}
