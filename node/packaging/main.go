// Packaging is `make dist`. Run from the top of the repository, it writes the binaries, a .deb for
// each that is for Linux, what the Dockerfile needs, and their checksums. It needs only Go.
//
// The same commit and toolchain give the same bytes: no clock, user or path gets into them.
// It does one thing at a time, and the first failure ends it, before there are checksums.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const sumsFile = "SHA256SUMS"

func main() {
	out := flag.String("out", "dist", "the `directory` to write to")
	flag.Parse()
	if err := run(*out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func run(out string, named []string) error {
	targets, err := parseTargets(named)
	if err != nil {
		return err
	}
	contact, err := maintainer(os.Getenv("DEB_MAINTAINER"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "lintel-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	release, err := describe(scratch)
	if err != nil {
		return err
	}
	release.maintainer = contact
	d := dist{dir: out, sums: map[string][sha256.Size]byte{}}
	for _, t := range targets {
		if err := d.addTarget(t, release, scratch); err != nil {
			return fmt.Errorf("%v: %w", t, err)
		}
	}
	root, err := imageRoot(release.time)
	if err != nil {
		return err
	}
	if err := d.add("image-root.tar", root, 0o644); err != nil {
		return err
	}
	return d.writeSums()
}

// dist is the directory that is being filled.
type dist struct {
	dir  string
	sums map[string][sha256.Size]byte
}

func (d dist) addTarget(t target, r release, scratch string) error {
	path, err := t.compile(scratch)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := d.add(t.fileName(), program, 0o755); err != nil || t.os != "linux" {
		return err
	}
	deb, err := debianPackage(os.DirFS("."), r, t.arch, program)
	if err != nil {
		return err
	}
	return d.add(fmt.Sprintf("lintel_%s_%s.deb", r.version, t.arch), deb, 0o644)
}

func (d dist) add(name string, content []byte, mode os.FileMode) error {
	d.sums[name] = sha256.Sum256(content)
	path := filepath.Join(d.dir, name)
	fmt.Println(path)
	return os.WriteFile(path, content, mode)
}

func (d dist) writeSums() error {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(d.sums)) {
		lines = fmt.Appendf(lines, "%x  %s\n", d.sums[name], name)
	}
	return os.WriteFile(filepath.Join(d.dir, sumsFile), lines, 0o644)
}
