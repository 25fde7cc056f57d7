package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

// estate is a node whose tenants each have their own origin. One has a wildcard
// over the others' hosts, which is where a lost host would go astray.
type estate struct {
	*harness.Node
	t       *testing.T
	origins map[string]*harness.Origin // by a host that leads there
}

const (
	victimHost = "victim.estate.test"
	estateSize = 3
)

func newEstate(t *testing.T, n *harness.Node) estate {
	e := estate{Node: n, t: t, origins: map[string]*harness.Origin{}}
	var lines strings.Builder
	for name, label := range map[string]string{"victim": "victim", "other": "other", "wild": "*"} {
		origin := harness.NewOrigin(t, name, http.StatusOK)
		e.origins[name+".estate.test"] = origin
		fmt.Fprintf(&lines, `{"name": %q, "hosts": ["%s.estate.test"], "origins": [{"url": %q, "host_header": "%[1]s.origin.test"}]}`+"\n",
			name, label, origin.URL)
	}
	setPolicy(t, n, `{"soak": "1s"}`)
	n.Do(http.MethodPost, "/v1/tenants?wait=good", lines.String()).Expect(t, http.StatusOK)
	return e
}

// awaitServed waits for every tenant's own answer, and fails at once on another's.
func (e estate) awaitServed() {
	e.t.Helper()
	harness.Eventually(e.t, "every tenant is served", func() (err error) {
		for host, origin := range e.origins {
			if got := e.Visit(host); got != origin.Answer() {
				if err = fmt.Errorf("%s: %v", host, got); got.Origin != "" {
					e.t.Fatal("another tenant answered for ", err)
				}
			}
		}
		return err
	})
	e.AwaitReady()
}

func (e estate) awaitTranslations(want int) {
	e.t.Helper()
	awaitMetric(e.t, e.Node, "lintel_translations_total", want)
}

// expectWhole shows that the repair has reached the disk.
func (e estate) expectWhole() {
	e.t.Helper()
	e.Kill()
	e.Restart()
	e.awaitServed()
	e.awaitTranslations(0)
}

func (e estate) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e estate) files(pattern string) []string {
	e.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(e.DataDir, "cache", pattern))
	if len(paths) == 0 {
		e.t.Fatalf("the cache has no %s", pattern)
	}
	return paths
}

// flip changes one bit wherever the files hold text.
func (e estate) flip(pattern, text string) {
	e.t.Helper()
	flipped := 0
	for _, path := range e.files(pattern) {
		content, err := os.ReadFile(path)
		e.check(err)
		for at := bytes.Index(content, []byte(text)); at >= 0; at = bytes.Index(content, []byte(text)) {
			content[at] ^= 1
			e.overwrite(path, at, content[at])
			flipped++
		}
	}
	if flipped == 0 {
		e.t.Fatalf("no %s holds %q", pattern, text)
	}
}

func (e estate) overwrite(path string, at int, value byte) {
	e.t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	e.check(err)
	_, err = file.WriteAt([]byte{value}, int64(at))
	e.check(errors.Join(err, file.Close()))
}

// flipEntry goes by the Host that the tenant sends its origin, which only its entry holds.
func (e estate) flipEntry() { e.flip("*.seg", "victim.origin.test") }

func (e estate) remove(pattern string) {
	for _, path := range e.files(pattern) {
		e.check(os.RemoveAll(path))
	}
}

func (e estate) truncate(pattern string) {
	for _, path := range e.files(pattern) {
		e.check(os.Truncate(path, 0))
	}
}

func (e estate) removeCache() { e.check(os.RemoveAll(filepath.Join(e.DataDir, "cache"))) }
