package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOpenDoesNotBringBackARemovedDataDirectory(t *testing.T) {
	removed := filepath.Join(t.TempDir(), "data")
	if _, err := Open(filepath.Join(removed, "cache")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open gave %v", err)
	}
	if _, err := os.Stat(removed); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory is back: %v", err)
	}
}
