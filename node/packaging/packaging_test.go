package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// tool runs a program in dir, and skips the test on a machine without it.
func tool(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skip("there is no", name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v: %s", cmd, err, said)
	}
	return string(said)
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestDpkgReadsThePackageWhichIsTheSameEachTime(t *testing.T) {
	r := must(dated("0.1.0+fedcba", []debug.BuildSetting{{Key: "vcs.time", Value: "2026-03-04T05:06:07Z"}}))(t)
	r.maintainer = must(maintainer("Edge team <edge@example.com>"))(t)
	r.completions["usr/share/zsh/vendor-completions/_lintel"] = []byte("#compdef lintel")
	build := func() []byte { return must(debianPackage(os.DirFS("../.."), r, "arm64", []byte("the program")))(t) }
	deb := build()
	if !bytes.Equal(deb, build()) {
		t.Error("two builds differ")
	}
	d := dist{dir: t.TempDir(), sums: map[string][sha256.Size]byte{}}
	if err := d.add("l.deb", deb, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := d.writeSums(); err != nil {
		t.Fatal(err)
	}
	expectText(t, tool(t, d.dir, "sha256sum", "--strict", "-c", sumsFile), "l.deb: OK")
	expectText(t, tool(t, d.dir, "dpkg-deb", "--field", "l.deb"), "Version: 0.1.0+20260304050607.fedcba\n", "Architecture: arm64\n", "Maintainer: Edge team <edge@example.com>\n")
	tool(t, d.dir, "dpkg-deb", "--raw-extract", "l.deb", "root")
	root := filepath.Join(d.dir, "root")
	expectText(t, tool(t, root, "md5sum", "--strict", "-c", "DEBIAN/md5sums"),
		"usr/bin/lintel: OK", "system/lintel.service: OK", "system/lintel-sweep.service: OK", "_lintel: OK", docDir+"install.md: OK", "alerts.yml: OK")
	expectText(t, tool(t, root, "cat", "."+strings.TrimSpace(tool(t, root, "cat", "DEBIAN/conffiles"))), "LINTEL_CLUSTER=")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		tool(t, root, "sh", "-c", `test -x "$0" && sh -n "$0"`, "DEBIAN/"+script)
	}
	tool(t, root, "test", "-x", "usr/bin/lintel")
}

func TestALaterCommitIsAnUpgrade(t *testing.T) {
	version := func(version, committed string) string {
		return must(dated(version, []debug.BuildSetting{{Key: "vcs.time", Value: committed}}))(t).version
	}
	ordered := []string{
		must(dated("0.1.0", nil))(t).version,
		version("0.1.0+ffffff", "2026-03-04T05:06:07Z"),
		version("0.1.0+000000", "2026-03-04T05:06:08Z"),
		version("0.1.1+000000", "2026-01-01T00:00:00Z"),
	}
	for i, later := range ordered[1:] {
		tool(t, ".", "dpkg", "--compare-versions", ordered[i], "lt", later)
	}
}

func TestAMaintainerIsANameAndAnAddress(t *testing.T) {
	expectText(t, must(maintainer(""))(t), ".invalid>")
	for _, named := range []string{"Edge team", "edge@example.com", "Edge <edge@example.com>\nEssential: yes"} {
		_, err := maintainer(named)
		expectText(t, fmt.Sprint(err), "NAME <ADDRESS>")
	}
}

func TestAnUnknownTargetIsRefusedByName(t *testing.T) {
	_, err := parseTargets([]string{"linux/arm64", "windows/amd64"})
	expectText(t, fmt.Sprint(err), `"windows/amd64"`, "darwin/arm64")
}

func TestTheImageHasRootsAndADataDirectoryForItsUser(t *testing.T) {
	archive := tar.NewReader(bytes.NewReader(must(imageRoot(time.Unix(1, 0)))(t)))
	owner, trusted := 0, false
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		switch header.Name {
		case "./var/lib/lintel/":
			owner = header.Uid
		case "./etc/ssl/certs/ca-certificates.crt":
			trusted = x509.NewCertPool().AppendCertsFromPEM(must(io.ReadAll(archive))(t))
		}
	}
	if owner == 0 || !trusted {
		t.Errorf("the data directory's owner is %d; there are roots: %v", owner, trusted)
	}
	expectText(t, string(must(os.ReadFile("Dockerfile"))(t)), fmt.Sprintf("\nUSER %d:%[1]d\n", owner), "\nVOLUME /var/lib/lintel\n")
}
