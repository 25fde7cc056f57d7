package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func someEntries() []Entry {
	return []Entry{
		{Name: "certificates/wild", Revision: 1, Document: []byte(`{"key":"k"}`)},
		{Name: "profiles/saas", Revision: 2, Uses: []string{"certificates/wild"}, Document: []byte(`{}`)},
		{Name: "acme", Revision: 7, Fence: []string{"public"}, Document: []byte(`{"hosts":["a.test"]}`)},
	}
}

func written(t *testing.T, entries []Entry) []byte {
	var file bytes.Buffer
	w, err := newWriter(&file, Header{Cluster: "c", Policy: []byte("{}")})
	must(t, err)
	for _, e := range entries {
		must(t, w.add(e))
	}
	must(t, w.finish())
	return file.Bytes()
}

func encrypted(t *testing.T, plain []byte, recipients ...age.Recipient) []byte {
	var file bytes.Buffer
	w, err := age.Encrypt(&file, recipients...)
	must(t, err)
	_, err = w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func verify(keys Keys, file []byte) error {
	r, err := keys.Open(bytes.NewReader(file))
	if err != nil {
		return err
	}
	return r.Finish()
}

func TestEntriesComeBackAsWritten(t *testing.T) {
	entries := append(someEntries(), Entry{Name: "big", Revision: 1, Document: bytes.Repeat([]byte("x"), 3*chunkSize)})
	r, err := NewReader(bytes.NewReader(written(t, entries)))
	must(t, err)
	for _, want := range entries {
		if got, err := r.Next(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %.80v, %v; want %.80v", got, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || r.Counts != (Counts{Certificates: 1, Profiles: 1, Tenants: 2}) {
		t.Fatalf("at the end: %v, with %v", err, r.Counts)
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	keys, plain := Keys{Identities: []age.Identity{identity}}, written(t, someEntries())
	for kind, file := range map[string][]byte{"plain": plain, "encrypted": encrypted(t, plain, identity.Recipient())} {
		must(t, verify(keys, file))
		for i := range file {
			changed := bytes.Clone(file)
			changed[i] ^= 1
			if verify(keys, file[:i]) == nil || verify(keys, changed) == nil {
				t.Errorf("%s: a cut or a change at byte %d passed", kind, i)
			}
		}
		if verify(keys, append(bytes.Clone(file), '\n')) == nil {
			t.Errorf("%s: a byte after the end passed", kind)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	plain, entries := written(t, someEntries()), someEntries()
	recipients, err := sealWith("right")
	must(t, err)
	sealed := encrypted(t, plain, recipients...)
	must(t, verify(Keys{Secrets: []string{"other", "right"}}, sealed))
	for cause, file := range map[string][]byte{
		"is empty":      nil,
		"not a backup":  []byte(`{"title": "Conflict", "status": 409}`),
		"a newer":       []byte(`{"lintel_backup":2,"index":"of another type"}` + "\n"),
		"--data-binary": bytes.ReplaceAll(plain, []byte("\n"), nil),
		"out of order":  written(t, []Entry{entries[2], entries[2]}),
		"is no entry":   written(t, []Entry{{Name: "No Name"}}),
		"too long":      written(t, []Entry{{Name: "a", Document: make([]byte, maxLine)}}),
		"is sealed":     sealed,
	} {
		if err := verify(Keys{Secrets: []string{"other"}}, file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v; want %q", err, cause)
		}
	}
}

func namesIn(t *testing.T, dir string) (names []string) {
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

func TestCreateLeavesAWholeFileOrNone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	if _, err := Create(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	}); err == nil || len(namesIn(t, dir)) > 0 {
		t.Fatalf("a failure gave %v, and left %v", err, namesIn(t, dir))
	}
	_, err := Create(path, func(io.Writer) error { return os.WriteFile(path, []byte("a rival's"), 0o600) })
	if text, _ := os.ReadFile(path); err == nil || string(text) != "a rival's" || len(namesIn(t, dir)) != 1 {
		t.Fatalf("a lost race gave %v, and left %q in %v", err, text, namesIn(t, dir))
	}
}

func TestDirectoriesThatLeadIntoTheDataDirectory(t *testing.T) {
	root := t.TempDir()
	data := filepath.Join(root, "data")
	must(t, os.MkdirAll(filepath.Join(data, "raft"), 0o700))
	must(t, os.Symlink(filepath.Join(data, "raft"), filepath.Join(root, "link")))
	must(t, os.Symlink(filepath.Join(data, "later"), filepath.Join(root, "dangling")))
	for path, allowed := range map[string]bool{
		"data": false, "data/a/b": false, "link": false, "link/new": false, "dangling": false, "x/../data": false,
		"data2": true, "a/b": true, "": true,
	} {
		if err := CheckOutside(root+"/"+path, data); (err == nil) != allowed {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func TestRetentionTouchesOnlyThisClustersFiles(t *testing.T) {
	ours, theirs := directory{t.TempDir(), "c1"}, directory{cluster: "c2"}
	at := func(hours int) string { return ours.nameAt(time.Now().Add(time.Duration(hours) * time.Hour)) }
	newest, old := at(0), at(-9)
	stay := []string{newest, at(2), theirs.nameAt(time.Time{}), old + ".copy", "notes", "." + newest + unfinished + "1"}
	for _, name := range append([]string{at(1), old, "." + old + unfinished + "1"}, stay...) {
		must(t, os.WriteFile(filepath.Join(ours.path, name), nil, 0o600))
	}
	must(t, ours.thin(2, newest))
	if slices.Sort(stay); !slices.Equal(namesIn(t, ours.path), stay) {
		t.Fatalf("left %v; want %v", namesIn(t, ours.path), stay)
	}
}
