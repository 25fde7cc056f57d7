package backup

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestADatasetsFileComesBackOrIsSkipped(t *testing.T) {
	var file bytes.Buffer
	w, err := newWriter(&file, Header{Policy: []byte("{}")})
	must(t, err)
	parts := []string{"one\n", "\x00\xff", "three"}
	whole := strings.Join(parts, "")
	for _, name := range []string{"datasets/a", "datasets/b"} {
		must(t, w.add(Entry{Name: name, FileSize: len(whole), Document: []byte("{}")}))
		for _, part := range parts {
			_, err := io.WriteString(fileWriter{w}, part)
			must(t, err)
		}
	}
	must(t, w.finish())

	r, err := NewReader(bytes.NewReader(file.Bytes()))
	must(t, err)
	for range 2 {
		_, err = r.Next()
		must(t, err)
	}
	if got, err := io.ReadAll(r.File()); err != nil || string(got) != whole {
		t.Errorf("got %q, %v; want %q", got, err, whole)
	}
	must(t, r.Finish())

	for i := range file.Len() {
		changed := bytes.Clone(file.Bytes())
		changed[i] ^= 1
		if verify(Keys{}, changed) == nil || verify(Keys{}, file.Bytes()[:i]) == nil {
			t.Fatalf("a change or a cut at byte %d went unnoticed", i)
		}
	}
}
