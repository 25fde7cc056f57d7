package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Binary returns the path of the build under test.
func Binary() string { return suite.binary }

// Variant returns the path of a second build, made at the first call. It has another version, reads a
// newer format of the state, which a policy's soak needs, and refuses a tenant named "unloved".
func Variant(t testing.TB) string {
	t.Helper()
	path := filepath.Join(suite.dir, "lintel-variant")
	suite.variant.Do(func() { suite.variantErr = buildWith(path, "-tags=variant") })
	if suite.variantErr != nil {
		t.Fatal(suite.variantErr)
	}
	return path
}

// StartDefenceless is Start with a build, made now, in which an import that prunes needs no selector.
func StartDefenceless(t testing.TB, dir string, args ...string) *Command {
	t.Helper()
	c := newCommand(t, dir, args)
	c.program = filepath.Join(c.outputs, "lintel")
	if err := buildWith(c.program, "-tags=defenceless"); err != nil {
		t.Fatal(err)
	}
	c.Start()
	return c
}

// Install puts a build at the command's own path, as an operator would, and does nothing to what runs.
func (c *Command) Install(binary string) {
	c.t.Helper()
	c.program = filepath.Join(c.outputs, "lintel")
	draft := c.program + ".new"
	if err := errors.Join(os.Link(binary, draft), os.Chmod(draft, 0o755), os.Rename(draft, c.program)); err != nil {
		c.t.Fatal(err)
	}
	_ = os.Remove(draft) // a rename leaves it if both names are of one file
}
