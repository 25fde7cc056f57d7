package view

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/node/api"
	"lintel/node/cli/screen"
)

var update = flag.Bool("update", false, "rewrite the screens in testdata")

// pinned holds each answer in testdata/KIND-*.json to the screen beside it.
func pinned[T any](t *testing.T, kind string, layOut func(View, T) []screen.Text) {
	t.Helper()
	paths, _ := filepath.Glob("testdata/" + kind + "-*.json")
	if len(paths) == 0 {
		t.Fatalf("there is no answer of the kind %s", kind)
	}
	for _, path := range paths {
		var answer T
		text, _ := os.ReadFile(path)
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&answer); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		var got strings.Builder
		v := View{Screen: screen.New(&got), Now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)}
		v.Print(layOut(v, answer)...)
		path = strings.TrimSuffix(path, ".json") + ".txt"
		if *update {
			if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); string(want) != got.String() {
			t.Errorf("%s (%v) differs from this; -update rewrites it:\n%s", path, err, got.String())
		}
	}
}

func TestScreens(t *testing.T) {
	pinned(t, "rollout", View.RolloutInFull)
	pinned(t, "plan", View.Plan)
	pinned(t, "cluster", View.Cluster)
	pinned(t, "tenant", func(v View, s TenantStatus) []screen.Text { return v.Tenant(s.Name, s) })
	pinned(t, "events", func(v View, events []api.Event) (lines []screen.Text) {
		for _, event := range events {
			lines = append(lines, v.Event(event))
		}
		return lines
	})
}
