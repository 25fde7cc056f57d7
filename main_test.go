package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImportsPointOneWay keeps, above all, Raft and the control plane out of the request path.
func TestImportsPointOneWay(t *testing.T) {
	mayImport := map[string][]string{
		"lintel":   {"node"},
		"node":     {"raftfsm", "gossip", "pipeline", "proxy", "cache"},
		"proxy":    {"cache"},
		"raftfsm":  {"pipeline"},
		"cache":    nil,
		"gossip":   nil,
		"pipeline": nil,
		"e2e":      nil, // it knows the product only from outside
	}
	folder := func(path string) string {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, "lintel/"), "/")
		return top
	}
	for line := range strings.Lines(goList(t, `{{.ImportPath}} {{join .Imports " "}}`)) {
		paths := strings.Fields(line)
		from := folder(paths[0])
		allowed, known := mayImport[from]
		if !known {
			t.Errorf("%s is outside the top-level folders", paths[0])
		}
		for _, path := range paths[1:] {
			if to := folder(path); strings.HasPrefix(path, "lintel/") && to != from && !slices.Contains(allowed, to) {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestEveryPackageSaysWhatItOwns(t *testing.T) {
	if silent := goList(t, `{{if and .GoFiles (not .Doc)}}{{.ImportPath}}{{end}}`); silent != "" {
		t.Errorf("no package comment in:\n%s", silent)
	}
}

func goList(t *testing.T, format string) string {
	t.Helper()
	listed, err := exec.Command("go", "list", "-f", format, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(listed)
}
