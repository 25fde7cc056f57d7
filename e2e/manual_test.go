package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

func TestTheManualsFirstPage(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.substitute("http://127.0.0.1:9000", harness.NewOrigin(t, "app", http.StatusOK).URL)
	r.follow("README.md")
}

func TestTheManualsTutorial(t *testing.T) {
	t.Parallel()
	r, free := newReader(t), harness.Reserve(t)
	r.apps = []string{free.HTTP, free.HTTPS, free.Admin}
	for i, address := range r.apps {
		r.substitutePort(9000+i, address)
	}
	r.follow("docs/tutorial.md")
}

func TestTheManualsGuidesToMoving(t *testing.T) {
	t.Parallel()
	guides := []string{"docs/from-nginx.md", "docs/from-caddy.md", "docs/from-front-door.md"}
	r := newReader(t)
	for _, guide := range guides {
		for _, l := range readPage(t, guide).listings {
			for _, g := range regexp.MustCompile(`"https?://([\w-]+)[^"]*"`).FindAllStringSubmatch(l.text, -1) {
				r.substitute(g[0], newParrot(t, g[1]))
			}
		}
	}
	r.run(listing{language: "sh", text: "lintel node &\n"})
	r.follow("docs/moving.md")
	for _, guide := range guides {
		r.follow(guide)
	}
	r.run(listing{language: "sh", text: "lintel stop\n"})
}

// newParrot starts an origin that answers with its name and what it was asked for, and returns its URL in quotes.
func newParrot(t *testing.T, name string) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, name, "got", r.Host+r.RequestURI)
	}))
	t.Cleanup(origin.Close)
	return `"` + origin.URL + `"`
}

// reader follows pages at a shell. It changes their addresses, to free ones, and the pace of rollouts.
// Its nodes have two workers each.
type reader struct {
	t             *testing.T
	shell         *harness.Shell
	nodes         []harness.Addresses
	started       int      // of the nodes
	apps          []string // where the page's own program listens
	substitutions []string // old, new, old, new
}

func newReader(t *testing.T) *reader {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("the manual's commands need curl, which is not on the PATH")
	}
	const mostNodes, portStep = 3, 10
	r := &reader{t: t}
	for i := range mostNodes {
		a := harness.Reserve(t)
		r.nodes = append(r.nodes, a)
		for port, address := range map[int]string{8080: a.HTTP, 8443: a.HTTPS, 7400: a.Admin, 7401: a.Cluster} {
			r.substitutePort(port+i*portStep, address)
		}
	}
	// This keeps the user's own proxy and .curlrc out of it, and curl as quiet as on a terminal.
	home := harness.Dir(t)
	mustWork(t, os.WriteFile(home+"/.curlrc", []byte("noproxy = *\nno-progress-meter\n"), 0o600))
	r.shell = harness.NewShell(t, "LINTEL_ADMIN="+r.nodes[0].Admin, "LINTEL_WORKERS=2", "CURL_HOME="+home,
		"CGO_ENABLED=0", "GOFLAGS=-ldflags=-w") // as lintel was built, so that the tutorial's program finds its packages compiled
	return r
}

func (r *reader) substitute(shown, used string) {
	r.substitutions = append(r.substitutions, shown, used)
}

func (r *reader) substitutePort(shown int, used string) {
	r.substitute(fmt.Sprint(":", shown), used[strings.LastIndex(used, ":"):])
}

func (r *reader) local(text string) string {
	return strings.NewReplacer(r.substitutions...).Replace(text)
}

// follow saves each listing that has a file name, and runs each script and transcript.
func (r *reader) follow(path string) {
	for _, l := range readPage(r.t, path).listings {
		if name := l.fileName(); name != "" {
			r.shell.Type(fmt.Sprintf("cat > %s << 'END'\n%sEND", name, r.local(l.text)))
		} else if l.language == "sh" || l.language == "console" {
			r.run(l)
		}
	}
}

// run types a listing's commands. One may fail only if the next is `echo $?`.
func (r *reader) run(l listing) {
	commands := l.commands()
	for i, c := range commands {
		mayFail := i+1 < len(commands) && commands[i+1].text == "echo $?"
		output, status := r.enter(c, mayFail)
		r.t.Logf("$ %s\n%s", c.text, output)
		if status != 0 && !mayFail {
			r.t.Fatalf("%s: %s ended with %d", l.place, c.text, status)
		}
		if l.language == "console" && !resembles(output, r.local(c.shown)) {
			r.t.Errorf("%s: %s printed\n%s\nand the page shows\n%s", l.place, c.text, output, r.local(c.shown))
		}
	}
	// A person would wait for what runs in the background.
	if strings.Contains(l.text, "lintel node ") {
		r.awaitNodes()
	} else if strings.Contains(l.text, "./app &") {
		r.awaitApp()
	}
}

// enter types a command. It repeats one that only looks at what takes a moment to settle, until it has.
func (r *reader) enter(c typedCommand, mayFail bool) (output string, status int) {
	command := r.prepare(r.local(c.text), mayFail)
	if groupsOf(`lintel (?:nodes|plan|status).*`, command) == nil && !strings.HasSuffix(c.shown, "lintel; hit") {
		return r.shell.Type(command)
	}
	harness.Eventually(r.t, c.text+" prints\n"+c.shown+"\n", func() error {
		if output, status = r.shell.Type(command); !resembles(output, r.local(c.shown)) {
			return errors.New(output)
		}
		return nil
	})
	return output, status
}

// prepare returns the command to type, and sets the pace for one that starts a rollout.
func (r *reader) prepare(command string, mayFail bool) string {
	if g := groupsOf(`make (\w+).*`, command); g != nil { // lintel is built, TestFirstSteps runs the demo, and this is `make test`
		makefile, err := os.ReadFile("../Makefile")
		mustWork(r.t, err)
		expectText(r.t, string(makefile), "\n"+g[1]+":")
		return "true"
	}
	if strings.HasPrefix(command, "lintel node ") {
		a := r.nodes[r.started]
		r.started++
		return fmt.Sprintf("LINTEL_HTTP=%s LINTEL_HTTPS=%s LINTEL_ADMIN=%s LINTEL_CLUSTER=%s %s", a.HTTP, a.HTTPS, a.Admin, a.Cluster, command)
	}
	if groupsOf(`(?:lintel (?:apply|rollback)|curl .*wait=true).*`, command) != nil {
		bake := "200ms"
		if mayFail {
			bake = "1m" // however busy the machine, the canary gets enough traffic to judge by
		}
		policy := fmt.Sprintf(`{"canary_bake": %q, "wave_bake": "200ms"}`, bake)
		harness.NewAPI(r.t, r.nodes[0].Admin).Do(http.MethodPatch, "/v1/policy", policy).Expect(r.t, http.StatusOK)
	}
	return command
}

func (r *reader) awaitNodes() {
	for _, a := range r.nodes[:r.started] {
		harness.Eventually(r.t, a.Admin+" is ready", func() error {
			reply, err := harness.NewAPI(r.t, a.Admin).Try(http.MethodGet, "/readyz", "")
			if err == nil && reply.Status != http.StatusOK {
				return fmt.Errorf("%v", reply)
			}
			return err
		})
	}
	harness.Eventually(r.t, "votes and rings have settled", func() error {
		view, err := harness.Get[harness.Membership](harness.NewAPI(r.t, r.nodes[0].Admin), "/v1/cluster")
		unsettled := func(m harness.Member) bool {
			return !m.Voter || r.started > 1 && m.Name == view.Leader && m.Ring == "canary"
		}
		if err == nil && (view.Leader == "" || slices.ContainsFunc(view.Nodes, unsettled)) {
			return fmt.Errorf("%+v", view)
		}
		return err
	})
}

func (r *reader) awaitApp() {
	for _, address := range r.apps {
		harness.Eventually(r.t, "the application listens", func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

// resembles compares output with what a page shows, in which "…" stands for any text of one line, or
// alone on its line for any lines. Empty lines and the width of gaps do not count.
func resembles(output, shown string) bool {
	tidy := func(text string) (lines string) {
		for line := range strings.Lines(text) {
			if words := strings.Fields(line); len(words) > 0 {
				lines += strings.Join(words, " ") + "\n"
			}
		}
		return lines
	}
	var pattern string
	for line := range strings.Lines(tidy(shown)) {
		if line == "…\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	return groupsOf(pattern, tidy(output)) != nil
}
