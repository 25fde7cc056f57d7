package depot

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"lintel/cache/dataset"
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/rundir"
	"lintel/node/taster"
)

const list = "192.0.2.0/24\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDepot compiles in this process, and counts how often.
func newDepot(t *testing.T) (_ *Depot, compiled *int) {
	dir, compiled := t.TempDir(), new(int)
	must(t, os.Mkdir(rundir.CacheOf(dir), 0o700))
	return New(dir, func(_ context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
		*compiled++
		summary, err := dataset.Compile(samples[0].File.Source, samples[0].File.Target)
		if err != nil {
			return []taster.Verdict{{Errors: tenant.Errors{{Message: err.Error()}}}}, nil //nolint:nilerr // a fault is a verdict
		}
		return []taster.Verdict{{Dataset: summary}}, nil
	}), compiled
}

func prepare(t *testing.T, d *Depot, text, stored string) (path string, err error) {
	digest := tenant.Digest([]byte(text))
	_, err = d.Prepare(t.Context(), digest, func(out io.Writer) error {
		_, err := io.WriteString(out, stored)
		return err
	})
	return store.DatasetPath(d.cache, digest), err
}

func TestAFileIsCompiledOnceAndAgainAfterDamage(t *testing.T) {
	d, compiled := newDepot(t)
	path, err := prepare(t, d, list, list)
	must(t, err)
	sound, err := os.ReadFile(path)
	must(t, err)
	flipped := append([]byte{}, sound...)
	flipped[len(flipped)/2] ^= 1
	for i, harm := range []func() error{
		func() error { return nil },
		func() error { return os.Remove(path) },
		func() error { return os.Truncate(path, 9) },
		func() error {
			return errors.Join(os.WriteFile(path, flipped, 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		},
		func() error { return os.RemoveAll(store.DatasetDir(d.cache)) },
	} {
		must(t, harm())
		_, err := prepare(t, d, list, list)
		must(t, err)
		if now, _ := os.ReadFile(path); string(now) != string(sound) || *compiled != i+1 {
			t.Errorf("after harm %d: %d bytes of %d, and %d compilations", i, len(now), len(sound), *compiled)
		}
	}
}

func TestARefusalLeavesNothingAndIsRemembered(t *testing.T) {
	d, compiled := newDepot(t)
	for _, c := range [][2]string{{"rubbish", "rubbish"}, {"rubbish", "rubbish"}, {list, "198.51.100.1\n"}} {
		_, err := prepare(t, d, c[0], c[1])
		if _, refused := errors.AsType[*Refusal](err); !refused || !d.Tried(tenant.Digest([]byte(c[0]))) {
			t.Errorf("%q stored as %q: %v", c[0], c[1], err)
		}
	}
	if left, _ := os.ReadDir(store.DatasetDir(d.cache)); len(left) > 0 || *compiled != 1 {
		t.Errorf("%v is left, after %d compilations", left, *compiled)
	}
}

func TestRetainRemovesTheRestOnlyIfItIsTold(t *testing.T) {
	d, _ := newDepot(t)
	for _, text := range []string{list, "::1\n"} {
		_, err := prepare(t, d, text, text)
		must(t, err)
	}
	for i, kept := range []map[string]bool{nil, {tenant.Digest([]byte(list)): true}, {}} {
		must(t, d.Retain(func() map[string]bool { return kept }))
		if left, _ := os.ReadDir(store.DatasetDir(d.cache)); len(left) != 2-i {
			t.Errorf("keeping %v left %v", kept, left)
		}
	}
}

func TestIntakesAreBoundedAndLeaveNothing(t *testing.T) {
	d, _ := newDepot(t)
	var last *Intake
	for range maxIntakes {
		var err error
		last, err = d.Open()
		must(t, err)
	}
	if _, err := d.JudgeStream(t.Context(), strings.NewReader(list)); !errors.Is(err, taster.ErrBusy) {
		t.Errorf("one too many: %v", err)
	}
	last.Close()
	last.Close()
	if summary, err := d.JudgeStream(t.Context(), strings.NewReader(list)); err != nil || summary.Entries != 1 {
		t.Errorf("got %+v, %v", summary, err)
	}
	if left, _ := os.ReadDir(d.uploads); len(left) != maxIntakes-1 {
		t.Errorf("%v is left", left)
	}
}
