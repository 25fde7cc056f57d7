package shelf

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// oneBlock is the largest record whose file takes one block.
	oneBlock = blockSize - headerSize
	patience = 20 * time.Second
)

func configIn(t testing.TB, disk, memory int64) Config {
	return Config{Dir: filepath.Join(t.TempDir(), "responses"), RunDir: t.TempDir(), Disk: disk, Memory: memory}
}

func open(t testing.TB, config Config) *Shelf {
	s, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	s.space = func(dir string) (int64, int64, error) { // however full this machine's disk is
		_, _, err := spaceOf(dir)
		return 1 << 40, 1 << 40, err
	}
	t.Cleanup(s.Close)
	return s
}

func key(tenant uint64, n int) Key { return new(Shelf).KeyOf(tenant, []byte(strconv.Itoa(n))) }

func filled(b byte, size int) []byte { return bytes.Repeat([]byte{b}, size) }

// rest waits for the work in the background.
func (s *Shelf) rest() {
	s.surveying.wait()
	s.evicting.wait()
}

func put(t testing.TB, s *Shelf, k Key, data []byte) {
	t.Helper()
	if err := s.Put(k, data[:len(data)/2], data[len(data)/2:]); err != nil {
		t.Fatal(err)
	}
	s.rest()
}

// get returns nil for a miss.
func get(s *Shelf, k Key) []byte {
	record, ok := s.Get(k)
	if !ok {
		return nil
	}
	defer record.Release()
	return append([]byte{}, record.Bytes()...)
}

// expect reads often enough for the record to come from a file, and then from memory.
func expect(t testing.TB, s *Shelf, k Key, want []byte) {
	t.Helper()
	for range 3 {
		if got := get(s, k); !bytes.Equal(got, want) || (got == nil) != (want == nil) {
			t.Fatalf("got %d bytes %.10q, want %d bytes %.10q", len(got), got, len(want), want)
		}
	}
}

func filesIn(dir string) (found load) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			found.bytes += blocksOf(info.Size()) * blockSize
			found.files++
		}
	}
	return found
}

func expectTrueCount(t testing.TB, s *Shelf) {
	t.Helper()
	counted := Measure(s.config.RunDir).Disk
	if found := filesIn(s.config.Dir); found != (load{counted.Bytes, counted.Records}) {
		t.Fatalf("counted %+v, but the folder holds %+v", counted, found)
	}
}

// tidyAfter runs the work that is due after so long.
func tidyAfter(s *Shelf, d time.Duration) {
	s.rest()
	s.Tidy(time.Now().Add(d))
	s.rest()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
