package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

const profileUsers = 6

func userHost(i int) string { return fmt.Sprintf("u%d.test", i) }

func profileAt(url string) string { return fmt.Sprintf(`{"origins": [%q]}`, url) }

// addUsers has tenants use the profile saas, which is served by the origin that it returns.
func addUsers(t *testing.T, n *harness.Node) *harness.Origin {
	t.Helper()
	good := harness.NewOrigin(t, "good", http.StatusOK)
	n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", profileAt(good.URL)).Expect(t, http.StatusOK)
	var lines strings.Builder
	for i := range profileUsers {
		fmt.Fprintf(&lines, `{"name": "u%d", "hosts": [%q], "profile": "saas"}`+"\n", i, userHost(i))
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=true", lines.String()).Expect(t, http.StatusOK)
	return good
}

func changeProfile(t *testing.T, n *harness.Node, document string) harness.Rollout {
	t.Helper()
	return harness.Decode[harness.Rollout](t, n.Do(http.MethodPut, "/v1/profiles/saas", document).Expect(t, http.StatusAccepted))
}

// expectTakenBack checks that the profile's change has failed, and none of its users' with it.
func expectTakenBack(t *testing.T, n *harness.Node, r harness.Rollout, good *harness.Origin, reason string) {
	t.Helper()
	r = n.AwaitRollout(r.ID, harness.Rollout.Ended)
	expect(t, "state", r.State, "rolled_back")
	expectText(t, r.Reason, reason)
	for i := range profileUsers {
		n.AwaitAnswer(userHost(i), good.Answer())
	}
	if output := n.Output(); regexp.MustCompile(`vetoed a revision.* tenant=u`).MatchString(output) {
		t.Errorf("a user was vetoed:\n%s", output)
	}
}

func TestAProfileChangeReachesItsUsersWithOneTranslation(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(4))
	good, next := addUsers(t, n), harness.NewOrigin(t, "next", http.StatusOK)
	traffic := harness.StartTraffic(t, userHost(0), n)
	traffic.Await(n, good.Answer(), 5)
	before := n.Info().Cache.Translations

	n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", profileAt(next.URL)).Expect(t, http.StatusOK)
	for i := range profileUsers {
		expect(t, userHost(i), n.Visit(userHost(i)), next.Answer())
	}
	expect(t, "translations", n.Info().Cache.Translations-before, 1)
	if tally := traffic.Stop()[n]; !tally.Only(good.Answer(), next.Answer()) {
		t.Errorf("a user got %v", tally)
	}
}

func TestAProfileWhoseOriginFailsStopsAtTheCanary(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(4))
	n, canary := c.Leader(), c.Canary()
	good, broken := addUsers(t, n), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	setPolicy(t, n, `{"canary_bake": "10m"}`)
	var traffic []*harness.Traffic
	for i := range 3 {
		traffic = append(traffic, harness.StartTraffic(t, userHost(i), c.Nodes...))
	}
	expectTakenBack(t, canary, changeProfile(t, n, profileAt(broken.URL)), good, "served in turn")
	for _, user := range traffic {
		if tally := user.Stop()[c.Running(canary)[0]]; !tally.Only(good.Answer()) {
			t.Errorf("the other node answered %v", tally)
		}
	}
}

func TestAProfileWhoseOriginIsDeadIsStoppedWithoutTraffic(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	good := addUsers(t, n)
	setPolicy(t, n, `{"canary_bake": "10m"}`)
	expectTakenBack(t, n, changeProfile(t, n, profileAt(refusingOrigin(t))), good, "can be reached")
}

// refusingOrigin has a port that is held, by a connected socket, but where nothing listens.
func refusingOrigin(t *testing.T) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", strings.TrimPrefix(originServing(t, http.NotFound), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func TestAFaultInAProfileCondemnsItAndNoUser(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ when, after, reason string }{
		"load":                 {"load", "", "while"},
		"request":              {"request", "", "while running it"},
		"some time after load": {"load", "500ms", "crashed"},
		"later than a request": {"request", "200ms", "crashed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := oneNode(t, harness.Flags("--allow-faults"))
			good, bad := addUsers(t, n), harness.NewOrigin(t, "bad", http.StatusOK)
			setPolicy(t, n, `{"canary_bake": "10m"}`)
			rollout := changeProfile(t, n, harness.WithFault(profileAt(bad.URL), "crash", c.when, c.after))
			harness.Eventually(t, "there is a veto", func() error {
				if harness.Visit(n.HTTP, userHost(0), "/fault"); !strings.Contains(n.Output(), "vetoed a revision") {
					return fmt.Errorf("the node logged:\n%s", n.Output())
				}
				return nil
			})
			expectTakenBack(t, n, rollout, good, c.reason)
		})
	}
}

func TestAFaultInAUserDoesNotCondemnItsProfile(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Flags("--allow-faults"))
	good := addUsers(t, n)
	n.Deploy("u0", harness.WithFault(fmt.Sprintf(`{"hosts": [%q], "profile": "saas"}`, userHost(0)), "crash", "request", ""))
	harness.Visit(n.HTTP, userHost(0), "/fault")
	n.AwaitOutput("tenant=u0 revision=2")
	n.AwaitAnswer(userHost(0), good.Answer())
	n.AwaitAnswer(userHost(1), good.Answer())
	expect(t, "vetoes", strings.Count(n.Output(), "vetoed a revision"), 1)
}

func TestARotatedCertificateIsServedAtTheNextHandshake(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t), harness.NewOrigin(t, "good", http.StatusOK)
	for round := range 2 {
		ca := harness.NewCA(t) // so a handshake succeeds only with this round's certificate
		n.Do(http.MethodPut, "/v1/certificates/both?wait=true", ca.Issue(userHost(0), userHost(1)).JSON()).Expect(t, http.StatusOK)
		if round == 0 {
			const uses = `"tls": {"certificate_ref": "both"}`
			n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", fmt.Sprintf(`{"origins": [%q], %s}`, origin.URL, uses)).Expect(t, http.StatusOK)
			n.Deploy("u0", fmt.Sprintf(`{"hosts": [%q], "profile": "saas"}`, userHost(0)))
			n.Deploy("u1", fmt.Sprintf(`{"hosts": [%q], "origins": [%q], %s}`, userHost(1), origin.URL, uses))
		}
		for i := range 2 {
			conn, err := tls.Dial("tcp", n.HTTPS, ca.TLSConfig(userHost(i)))
			if err != nil {
				t.Fatalf("round %d, %s: %v", round, userHost(i), err)
			}
			conn.Close()
		}
	}
}
