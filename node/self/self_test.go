package self

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAKeptProgramOutlivesItsFile(t *testing.T) {
	dir := t.TempDir()
	executable, builds := filepath.Join(dir, "program"), filepath.Join(dir, "builds")
	kept := map[string]string{}
	for _, build := range []string{"old", "newer"} {
		err := errors.Join(os.WriteFile(executable+".tmp", []byte(build), 0o700), os.Rename(executable+".tmp", executable))
		path, failure := keep(executable, builds)
		if err != nil || failure != nil {
			t.Fatal(err, failure)
		}
		if again, err := keep(path, builds); again != path {
			t.Errorf("a child keeps %s as %s (%v)", path, again, err)
		}
		kept[path] = build
	}
	copied := filepath.Join(dir, "copy")
	if err := copyProgram(executable, copied); err != nil {
		t.Fatal(err)
	}
	kept[copied] = "newer"
	if len(kept) != 3 {
		t.Errorf("two builds share a path: %v", kept)
	}
	for path, want := range kept {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
		}
		if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("%s cannot be run (%v)", path, err)
		}
	}
}
