package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

const (
	firstSecret  = "the first secret, of 32 characters or more"
	secondSecret = "the second secret, of 32 characters or more"
)

func writeSecret(t *testing.T, path, text string, mode fs.FileMode) string {
	t.Helper()
	expect(t, "writing a secret", os.WriteFile(path, []byte(text), mode), nil)
	expect(t, "setting its mode", os.Chmod(path, mode), nil)
	return path
}

func startJoiner(t *testing.T, name string, member *harness.Node, options ...harness.Option) *harness.Node {
	t.Helper()
	n := harness.NewNode(t, name, append(options, harness.Workers(1), harness.Flags("--join", member.Cluster))...)
	n.Start()
	return n
}

// overheard joins a node to member through a relay, and returns what passed while it got a tenant.
func overheard(t *testing.T, member *harness.Node, options ...harness.Option) (joiner *harness.Node, tcp, udp []byte) {
	t.Helper()
	relay := newClusterRelay(t)
	joiner = harness.NewNode(t, "overheard", append(options, harness.Workers(1), harness.Flags("--join", member.Cluster, "--advertise", relay.address))...)
	relay.passTCP(t, joiner.Cluster)
	joiner.Start()
	joiner.AwaitOutput("reaches this node at " + relay.address + " by TCP, but not by UDP.*--advertise")
	relay.passUDP(t, joiner.Cluster)
	joiner.AwaitReady()
	expect(t, "the tenant is known", joiner.Visit(shop) != unknownHost, true)
	harness.Eventually(t, "gossip has passed", func() error {
		if tcp, udp = relay.heard(); len(udp) < 400 {
			return fmt.Errorf("%d bytes", len(udp))
		}
		return nil
	})
	return joiner, tcp, udp
}

func clusterID(t *testing.T, n *harness.Node) string {
	t.Helper()
	identity, err := os.ReadFile(filepath.Join(n.DataDir, "node.json"))
	expect(t, "reading node.json", err, nil)
	return harness.Decode[struct{ Cluster string }](t, harness.Response{Body: string(identity)}).Cluster
}

func TestTheSecretHidesTheClusterAndKeepsStrangersOut(t *testing.T) {
	t.Parallel()
	member := harness.NewNode(t, "member", harness.Workers(1))
	member.Env = []string{"LINTEL_SECRET=" + firstSecret}
	member.Start()
	member.AwaitReady()
	member.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "wave_bake": "200ms"}`).Expect(t, http.StatusOK)
	member.Deploy("shop", harness.NewOrigin(t, "origin", http.StatusOK).Document(shop))
	wrong, missing := startJoiner(t, "wrong", member, harness.Secret(secondSecret)), startJoiner(t, "missing", member)

	file := writeSecret(t, filepath.Join(harness.Dir(t), "secret"), "\uFEFF"+firstSecret+"\r\n", 0o644)
	joiner, tcp, udp := overheard(t, member, harness.Flags("--secret-file", file))
	expectText(t, joiner.Output(), "other users can read")
	for _, text := range []string{shop, clusterID(t, member), "overheard"} {
		expect(t, "the wire shows "+text, bytes.Contains(tcp, []byte(text)) || bytes.Contains(udp, []byte(text)), false)
	}

	wrong.AwaitOutput("has another cluster secret.*--secret")
	missing.AwaitOutput("has a cluster secret, and this one has none.*--secret")
	expect(t, "what they learnt", clusterID(t, wrong)+clusterID(t, missing), "")
	expect(t, "the member's complaints", strings.Count(member.Output(), "turned a caller away"), 1)
	expect(t, "the log shows the secret", strings.Contains(member.Output()+joiner.Output(), firstSecret), false)
	if runtime.GOOS != "linux" {
		return
	}
	for _, p := range member.Info().Processes {
		for _, part := range []string{"environ", "cmdline"} {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, part)) // an idle taster may have ended
			expect(t, "the secret is in the "+part+" of the "+p.Role, bytes.Contains(text, []byte(firstSecret)), p.Role == "node" && part == "environ")
		}
	}
}

func TestWithoutASecretClustersStillKeepApart(t *testing.T) {
	t.Parallel()
	member := oneNode(t, harness.Workers(1))
	member.Deploy("shop", harness.NewOrigin(t, "origin", http.StatusOK).Document(shop))
	expectProblem(t, member.Do(http.MethodPut, "/v1/cluster/secret", `{"secret": "`+firstSecret+`"}`), http.StatusConflict, "no_secret")
	joiner, tcp, udp := overheard(t, member)
	expect(t, "the relay hears the tenant's host", bytes.Contains(tcp, []byte(shop)), true)
	expect(t, "the relay hears gossip", bytes.Contains(udp, []byte(clusterID(t, member))), true)

	t.Log("a node of another cluster takes the member's address")
	member.Kill()
	stranger := harness.NewNode(t, "stranger", harness.Workers(1), harness.Flags("--cluster", member.Cluster))
	stranger.Start()
	stranger.AwaitReady()
	joiner.Restart()
	joiner.AwaitOutput("--join leads to another cluster")
	expect(t, "the stranger's cluster", len(stranger.Membership().Nodes), 1)
	expect(t, "the stranger's tenants", stranger.Visit(shop), unknownHost)
	expect(t, "the joiner knows the stranger", joiner.Membership().Member("stranger").Name, "")
}

func TestTheSecretIsRotatedThroughRestarts(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	given, next := writeSecret(t, filepath.Join(dir, "given"), firstSecret, 0o600), writeSecret(t, filepath.Join(dir, "next"), secondSecret+"\n", 0o600)
	c := harness.NewCluster(t, 3, harness.Workers(1), harness.Flags("--secret-file", given))
	eldest, steady, away := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	steady.Deploy("shop", origin.Document(shop))
	traffic := harness.StartTraffic(t, shop, steady)
	expectProblem(t, steady.Do(http.MethodPut, "/v1/cluster/secret", `{"secret": "short"}`), http.StatusUnprocessableEntity, "invalid_document")

	away.Stop()
	rotation := harness.Start(t, dir, "rotate-secret", "--admin", steady.Admin, "--new-secret-file", next)
	rotation.AwaitOutput("members are down.*: n3")
	expectProblem(t, steady.Do(http.MethodPut, "/v1/cluster/secret", `{"secret": "`+strings.Repeat("x", 32)+`"}`), http.StatusConflict, "rotating")
	eldest.Kill()
	away.Start()
	eldest.Start()
	expect(t, "the command's exit", rotation.Wait().Code, 0)
	steady.Deploy("blog", origin.Document("blog.test"))

	t.Log("the old secret lets nobody in, but an old command line works")
	stranger := startJoiner(t, "stranger", steady, harness.Secret(firstSecret))
	away.Restart()
	away.AwaitOutput("started with an old one.*--secret-file")
	stranger.AwaitOutput("has another cluster secret")
	writeSecret(t, given, secondSecret, 0o600)
	eldest.Restart()
	c.AwaitSettled()
	away.Deploy("wiki", origin.Document("wiki.test"))
	expectServed(t, c.Nodes, "wiki.test", origin.Answer())
	if tally := traffic.Stop()[steady]; !tally.Only(origin.Answer()) {
		t.Errorf("during the rotation, it answered %v", tally)
	}
	expect(t, "reading the data directory", filepath.WalkDir(steady.DataDir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // a draft may have gone
			expect(t, path+" shows the secret", bytes.Contains(content, []byte(secondSecret)), false)
		}
		return nil
	}), nil)
}

func TestAJoinerWithTheNewSecretWaitsForTheRotation(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(1), harness.Secret(firstSecret))
	eldest, away := c.Nodes[0], c.Nodes[1]
	away.Stop()
	rotation := harness.Start(t, harness.Dir(t), "rotate-secret", "--admin", eldest.Admin, "--new-secret", secondSecret)
	rotation.AwaitOutput("members are down.*: n2")
	early := startJoiner(t, "early", eldest, harness.Secret(secondSecret))
	early.AwaitOutput("secret is being rotated, join with the old one")
	away.Start()
	expect(t, "the command's exit", rotation.Wait().Code, 0)
	early.AwaitReady()
}

func TestOffLoopbackAClusterIsFoundedOnlyByInit(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "first", harness.Workers(1))
	_, port, _ := net.SplitHostPort(n.Cluster)
	where := []string{"--data-dir", n.DataDir, "--cluster", "0.0.0.0:" + port, "--advertise", n.Cluster}
	run := func(args ...string) harness.Result { return harness.Run(t, harness.Dir(t), append(args, where...)...) }
	expectText(t, run("node").Stderr, "needs a cluster secret", "lintel init")
	expectText(t, run("node", "--secret", "").Stderr, "given, but empty")
	expectText(t, run("node", "--secret", "short").Stderr, "32 or more")
	expectText(t, run("node", "--secret", firstSecret).Stderr, "does not found a cluster", "--join", "lintel init")

	joiner := harness.Run(t, harness.Dir(t), "node", "--secret", firstSecret, "--cluster", "0.0.0.0:"+port, "--join", n.Cluster)
	expectText(t, joiner.Stderr, "needs an admin token")

	steps := run("init").Stdout
	expectText(t, run("init").Stderr, "already prepared")
	read := func(file string) string {
		path := filepath.Join(n.DataDir, file)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		info, _ := os.Stat(path)
		expect(t, "the mode of "+file, info.Mode().Perm(), 0o600)
		return strings.TrimSpace(string(text))
	}
	expect(t, "it prints a secret", strings.Contains(steps, read("secret")) || strings.Contains(steps, read("admin-token")), false)

	var nodes []*harness.Node
	for line := range strings.Lines(steps) {
		if flags, isCommand := strings.CutPrefix(line, "  lintel node "); isCommand {
			node := harness.NewNode(t, fmt.Sprint("n", len(nodes)), harness.Workers(1), harness.Flags(strings.Fields(flags)...))
			node.Start()
			node.AwaitReady()
			nodes = append(nodes, node)
		}
	}
	expect(t, "the commands that it printed", len(nodes), 2)
	rotation := harness.Run(t, n.DataDir, "rotate-secret", "--admin", nodes[1].Admin, "--admin-token-file", "admin-token", "--new-secret", secondSecret)
	expect(t, "a rotation's error", rotation.Stderr, "")
	expect(t, "the kept secret", read("secret"), secondSecret)
	nodes[0].Stop()
	expectText(t, run("init").Stderr, "already holds a node's state")
}
