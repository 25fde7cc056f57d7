package datadir

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lintel/cache/vault"
)

func TestTheDataKeyFollowsTheSecret(t *testing.T) {
	path, key := t.TempDir(), vault.NewKey()
	stored := func() []byte {
		text, _ := os.ReadFile(filepath.Join(path, keyFile))
		return text
	}
	opens := func(secret string) *Dir {
		t.Helper()
		d := &Dir{Path: path}
		if got, err := d.OpenKey(secret); err != nil || !bytes.Equal(got.Bytes(), key.Bytes()) {
			t.Fatalf("with the secret %q: %v", secret, err)
		}
		return d
	}
	refuses := func(secret string) {
		t.Helper()
		before := stored()
		if _, err := (&Dir{Path: path}).OpenKey(secret); err == nil || !strings.Contains(err.Error(), "--secret") || !bytes.Equal(before, stored()) {
			t.Fatalf("with the secret %q: %v", secret, err)
		}
	}
	if err := (&Dir{Path: path}).KeepKey(key); err != nil {
		t.Fatal(err)
	}
	opens("")
	d := opens("first")
	if bytes.Contains(stored(), []byte(base64.StdEncoding.EncodeToString(key.Bytes()))) {
		t.Fatal("the key is still bare, though there is a secret")
	}
	refuses("")
	refuses("second")
	if err := d.RewrapKey("second", "third"); err != nil {
		t.Fatal(err)
	}
	opens("third")
	refuses("first")
}

func TestALooseDirectoryIsTightened(t *testing.T) {
	path := t.TempDir()
	want := map[string]os.FileMode{".": 0o700, "raft": 0o700, "raft/state": 0o600, "notes": 0o644}
	for _, err := range []error{
		os.Mkdir(filepath.Join(path, "raft"), 0o700), os.WriteFile(filepath.Join(path, "raft/state"), nil, 0o600), os.WriteFile(filepath.Join(path, "notes"), nil, 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, mode := range want {
		if err := os.Chmod(filepath.Join(path, name), mode|0o044); err != nil {
			t.Fatal(err)
		}
	}
	d, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Unlock()
	for name, mode := range want {
		if info, err := os.Stat(filepath.Join(path, name)); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v; want %v", name, info.Mode(), err, mode)
		}
	}
}
