package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// target is a system that Lintel is built for. Go and Debian give the architectures the same names.
type target struct{ os, arch string }

func (t target) String() string   { return t.os + "/" + t.arch }
func (t target) fileName() string { return "lintel-" + t.os + "-" + t.arch }

// parseTargets returns all of them if none is named.
func parseTargets(named []string) (targets []target, err error) {
	all := []target{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
	if len(named) == 0 {
		return all, nil
	}
	for _, name := range named {
		i := slices.IndexFunc(all, func(t target) bool { return t.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no target %q; there are %v", name, all)
		}
		targets = append(targets, all[i])
	}
	return targets, nil
}

// compile builds the program into dir, unless this run has done so already.
func (t target) compile(dir string) (path string, err error) {
	path = filepath.Join(dir, t.fileName())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	// Stack traces and profiles do not need the symbols that are left out.
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, ".")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("go build: %w", err)
	}
	return path, nil
}
