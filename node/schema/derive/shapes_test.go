package derive

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

type kettle struct {
	Litres int    `json:"litres"`
	Warm   bool   `json:"warm"`
	HotAt  int    `json:"hot_at"`
	Colour string `json:"colour,omitempty"`
}

// The source that is read is the test's own, in a module of its own.
const kettleSource = `package derive

type kettle struct {
	// Litres is how much it holds.
	//
	// This is for whoever reads the code.
	Litres int
	// Warm and HotAt are set by the dial.
	Warm bool
	HotAt int
	Colour string
}
`

func plant(t *testing.T, file, text string) *source {
	root := t.TempDir()
	path := filepath.Join(root, file)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return newSource(root)
}

func TestCommentsBecomeDescriptionsAndEachFieldNeedsOne(t *testing.T) {
	s := newShapes(plant(t, "node/schema/derive/kettle.go", kettleSource), "#/")
	object := s.resolve(s.of(reflect.TypeFor[kettle]()))
	for name, want := range map[string]string{"litres": "How much it holds.", "hot_at": "`warm` and `hot_at` are set by the dial."} {
		if got := object.Properties[name].Description; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if len(s.faults) != 1 || !strings.Contains(s.faults[0].Error(), "kettle.Colour needs a comment") {
		t.Errorf("got the faults %v", s.faults)
	}
}

func TestAProblemCodeNeedsAMeaning(t *testing.T) {
	s := plant(t, "node/admin/tea.go", `package admin; var _ = fail(418, "teapot", "it is one")`)
	if s.checkProblems(nil); !strings.Contains(errors.Join(s.faults...).Error(), "teapot needs a line") {
		t.Errorf("got the faults %v", s.faults)
	}
}
