package main

import (
	"debug/buildinfo"
	"fmt"
	"net/mail"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	"unicode"
)

// undated is the time of files that are built outside a git checkout. dpkg's tools distrust 1970.
const undated = "2000-01-01T00:00:00Z"

// nobody stands where dpkg wants an address. No name under .invalid can exist.
const nobody = "Lintel <nobody@lintel.invalid>"

// maintainer checks the one that the builder has named, if any.
func maintainer(named string) (string, error) {
	if named == "" {
		return nobody, nil
	}
	if address, err := mail.ParseAddress(named); err != nil || address.Name == "" || strings.ContainsFunc(named, unicode.IsControl) {
		return "", fmt.Errorf("DEB_MAINTAINER is %q; write it as NAME <ADDRESS>", named)
	}
	return named, nil
}

// release is what all the packages of one commit have in common.
type release struct {
	version     string // as dpkg orders them
	maintainer  string
	time        time.Time
	completions map[string][]byte // by where they are installed
}

// describe builds the program for this machine, and asks it.
func describe(scratch string) (release, error) {
	program, err := target{runtime.GOOS, runtime.GOARCH}.compile(scratch)
	if err != nil {
		return release{}, err
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return release{}, err
	}
	version, err := ask(program, "version")
	if err != nil {
		return release{}, err
	}
	r, err := dated(strings.TrimSpace(strings.TrimPrefix(string(version), "lintel")), info.Settings)
	if err != nil {
		return release{}, err
	}
	for shell, path := range map[string]string{
		"bash": "usr/share/bash-completion/completions/lintel",
		"zsh":  "usr/share/zsh/vendor-completions/_lintel",
		"fish": "usr/share/fish/vendor_completions.d/lintel.fish",
	} {
		if r.completions[path], err = ask(program, "completion", shell); err != nil {
			return release{}, err
		}
	}
	return r, nil
}

// dated puts the commit's time before its hash, so that a later commit is an upgrade to dpkg.
func dated(version string, settings []debug.BuildSetting) (r release, err error) {
	committed := undated
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.time":
			committed = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			fmt.Fprintln(os.Stderr, "packaging: the checkout has changes, so this is not the commit that its version names")
		}
	}
	if r.time, err = time.Parse(time.RFC3339, committed); err != nil {
		return r, fmt.Errorf("the commit's time: %w", err)
	}
	r.version = strings.Replace(version, "+", "+"+r.time.UTC().Format("20060102150405")+".", 1)
	r.completions = map[string][]byte{}
	return r, nil
}

func ask(program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Args[0], cmd.Stderr = "lintel", os.Stderr
	answer, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("lintel %s: %w", strings.Join(args, " "), err)
	}
	return answer, nil
}
