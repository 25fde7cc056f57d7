package admin

import (
	"fmt"
	"strings"
	"testing"
)

func TestParsePurge(t *testing.T) {
	many := strings.Repeat(`"/a",`, maxPurgeNames/2) + `"/b"`
	for body, want := range map[string]string{
		`{"paths": ["/a", "/img/*", "/q?x=*&y"], "tags": ["blue"]}`: "[] [/a /img/* /q?x=*&y] [blue]",
		`{"all": true, "hosts": ["B.test:80", "*.A.test"]}`:         "[*.a.test b.test] [/*] []",
		``:                               "must be a JSON object",
		`{"all": true} x`:                "must be a JSON object",
		`{}`:                             "names nothing",
		`null`:                           "names nothing",
		`{"all": false, "paths": []}`:    "names nothing",
		`{"hosts": ["a.test"]}`:          "names nothing",
		`{"all": "yes"}`:                 "all: must be true or false",
		`{"all": true, "tags": ["a"]}`:   "all: cannot be given",
		`{"all": true, "hosts": []}`:     "hosts: is empty",
		`{"all": true, "hosts": ["*."]}`: "hosts[0]: must be a host",
		`{"path": ["/a"]}`:               "path: unknown field",
		`{"paths": "/a"}`:                "paths: must be a list",
		`{"paths": ["/a", null]}`:        `paths[1]: must begin with "/"`,
		`{"paths": ["/*.css"]}`:          `paths[0]: may have "*" only at its end`,
		`{"paths": ["/a\n"]}`:            "paths[0]: must have no control",
		`{"tags": ["a,b"]}`:              "tags[0]: must be one tag",
		`{"tags": [""]}`:                 "tags[0]: must have 1 to",
		`{"hosts": ["a", "b"], "paths": [` + many + `]}`: "more than 1000",
	} {
		purge, faults := parsePurge([]byte(body))
		got := fmt.Sprint(purge.Hosts, purge.Paths, purge.Tags)
		if len(faults) > 0 {
			got = faults[0].Path + ": " + faults[0].Message
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.80s gives %q, not %q", body, got, want)
		}
	}
}
