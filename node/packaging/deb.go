package main

import (
	"bytes"
	"crypto/md5" // it is what `dpkg --verify` reads
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"
)

const (
	debianDir = "node/packaging/debian/"
	conffile  = "etc/default/lintel"
	docDir    = "usr/share/doc/lintel/"
)

// debianPackage returns a .deb of the program, with the rest taken from the repository.
func debianPackage(repository fs.FS, r release, arch string, program []byte) ([]byte, error) {
	data, err := installed(repository, r, program)
	if err != nil {
		return nil, err
	}
	control, err := controls(repository, r, arch, data)
	if err != nil {
		return nil, err
	}
	controlTar, err := control.tar(r.time)
	if err != nil {
		return nil, err
	}
	dataTar, err := data.tar(r.time)
	if err != nil {
		return nil, err
	}
	deb := appendMember([]byte("!<arch>\n"), "debian-binary", []byte("2.0\n"), r.time)
	deb = appendMember(deb, "control.tar.gz", compress(controlTar), r.time)
	return appendMember(deb, "data.tar.gz", compress(dataTar), r.time), nil
}

// installed is what the package puts on a machine.
func installed(repository fs.FS, r release, program []byte) (tree, error) {
	sources := map[string]string{
		conffile:                                  debianDir + "default",
		"usr/share/lintian/overrides/lintel":      debianDir + "lintian-overrides",
		"lib/systemd/system/lintel.service":       "node/packaging/systemd/lintel.service",
		"lib/systemd/system/lintel-sweep.service": "node/packaging/systemd/lintel-sweep.service",
	}
	// The whole manual, since its pages link to each other.
	err := fs.WalkDir(repository, "docs", func(source string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			sources[docDir+strings.TrimPrefix(source, "docs/")] = source
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	data := tree{"usr/bin/lintel": executable(program)}
	for name, source := range sources {
		content, err := fs.ReadFile(repository, source)
		if err != nil {
			return nil, err
		}
		data[name] = plain(content)
	}
	for name, script := range r.completions {
		data[name] = plain(script)
	}
	return data, nil
}

// controls is what dpkg reads of a package that installs data.
func controls(repository fs.FS, r release, arch string, data tree) (tree, error) {
	fields := struct {
		Version, Architecture, Maintainer string
		Kilobytes                         int
	}{Version: r.version, Architecture: arch, Maintainer: r.maintainer}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(data)) {
		fields.Kilobytes += (len(data[name].content) + 1023) / 1024
		if name != conffile {
			sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(data[name].content), name)
		}
	}
	form, err := template.ParseFS(repository, debianDir+"control")
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	if err := form.Execute(&filled, fields); err != nil {
		return nil, err
	}
	control := tree{"control": plain(filled.Bytes()), "md5sums": plain(sums), "conffiles": plain([]byte(path.Join("/", conffile) + "\n"))}
	for _, name := range []string{"postinst", "prerm", "postrm"} {
		script, err := fs.ReadFile(repository, debianDir+name)
		if err != nil {
			return nil, err
		}
		control[name] = executable(script)
	}
	return control, nil
}

// appendMember adds a file to an ar(5) archive, which is what a .deb is.
func appendMember(archive []byte, name string, content []byte, modified time.Time) []byte {
	archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", name, modified.Unix(), 0, 0, 0o100644, len(content))
	archive = append(archive, content...)
	if len(content)%2 == 1 {
		archive = append(archive, '\n')
	}
	return archive
}
