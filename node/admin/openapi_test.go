package admin

import (
	"bytes"
	flags "flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lintel/cache/tenant"
	"lintel/node/schema/derive"
	"lintel/raftfsm"
)

const moduleRoot = "../.."

var update = flags.Bool("update", false, "write the files of package schema anew")

func publishedRoutes() (routes []derive.Route) {
	roles := map[access]raftfsm.Role{administering: raftfsm.Administrator, writing: raftfsm.Writer, reading: raftfsm.Reader}
	for _, r := range new(API).routes() {
		routes = append(routes, derive.Route{Method: r.method, Path: r.path, Role: roles[r.needs], Scoped: r.scoped, Parameters: r.parameters})
	}
	return routes
}

func TestPublishedFilesAreEqualToTheCode(t *testing.T) {
	for name, derived := range map[string]func() ([]byte, error){
		"openapi.json": func() ([]byte, error) { return derive.OpenAPI(moduleRoot, publishedRoutes()) },
		"tenant.json":  func() ([]byte, error) { return derive.Document(moduleRoot, "") },
		"profile.json": func() ([]byte, error) { return derive.Document(moduleRoot, tenant.Profiles) },
	} {
		t.Run(name, func(t *testing.T) {
			want, err := derived()
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(moduleRoot, "node/schema", name)
			if *update {
				if err := os.WriteFile(path, want, 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s is not what the code says: run `make schemas`, and read the diff", name)
			}
		})
	}
}

func TestWhatIsNotDescribedIsNotPublished(t *testing.T) {
	routes := slices.DeleteFunc(publishedRoutes(), func(r derive.Route) bool { return r.Path == "/v1/restore" })
	routes[0].Parameters = []string{"verbose"}
	_, err := derive.OpenAPI(moduleRoot, append(routes, derive.Route{Method: "GET", Path: "/v1/weather"}))
	for _, want := range []string{"GET /v1/weather needs a line", "the parameter verbose", `"POST /v1/restore" is described, but`, "invalid_backup is described, but"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
