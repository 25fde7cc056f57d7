package shelf

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWorkersAgreeWithAModel(t *testing.T) {
	config := configIn(t, 1<<30, 64*kib)
	var tenant uint64
	rapid.Check(t, func(r *rapid.T) {
		tenant += 2
		workers := []*Shelf{open(t, config), open(t, config)}
		worker := func() *Shelf { return workers[rapid.IntRange(0, 1).Draw(r, "worker")] }
		anyKey := func() Key {
			return key(tenant+rapid.Uint64Range(0, 1).Draw(r, "tenant"), rapid.IntRange(0, 2).Draw(r, "name"))
		}
		model := map[Key][]byte{}
		r.Repeat(map[string]func(*rapid.T){
			"put": func(r *rapid.T) {
				k := anyKey()
				model[k] = filled(rapid.Byte().Draw(r, "byte"), rapid.IntRange(0, 10*kib).Draw(r, "size"))
				if err := worker().Put(k, model[k]); err != nil {
					r.Fatal(err)
				}
			},
			"delete": func(*rapid.T) {
				k := anyKey()
				worker().Delete(k)
				delete(model, k)
			},
			"read": func(r *rapid.T) {
				s, k := worker(), anyKey()
				want, stored := model[k]
				for range 2 {
					if got := get(s, k); !bytes.Equal(got, want) || (got != nil) != stored || s.Has(k) != stored {
						r.Fatalf("got %d bytes %.4q, want %d bytes %.4q (stored: %v)", len(got), got, len(want), want, stored)
					}
				}
			},
			"": func(r *rapid.T) {
				var want load
				for _, data := range model {
					want.bytes += blocksOf(int64(headerSize+len(data))) * blockSize
					want.files++
				}
				if got := workers[0].table().held(); got != want {
					r.Fatalf("counted %+v, want %+v", got, want)
				}
			},
		})
		for k := range model {
			workers[0].Delete(k)
		}
	})
	expectTrueCount(t, open(t, config))
}

func TestNothingIsMadeBeforeTheFirstUse(t *testing.T) {
	config := configIn(t, mib, mib)
	tidyAfter(open(t, config), 0)
	if entries, _ := os.ReadDir(config.RunDir); len(entries) > 0 || exists(config.Dir) {
		t.Errorf("an unused shelf made its folder, or %v", entries)
	}
}

func TestSizesUpToTheBound(t *testing.T) {
	s := open(t, configIn(t, 64*mib, 0))
	for _, size := range []int{0, oneBlock, oneBlock + 1, mib, MaxRecord} {
		put(t, s, key(1, 1), filled('a', size))
		expect(t, s, key(1, 1), filled('a', size))
	}
	if err := s.Put(key(1, 1), make([]byte, MaxRecord+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	expect(t, s, key(1, 1), nil)
}

func TestAHotRecordNeedsNoFileAndNoAllocation(t *testing.T) {
	s, k := open(t, configIn(t, mib, mib)), key(1, 1)
	put(t, s, k, []byte("hot"))
	expect(t, s, k, []byte("hot"))
	must(t, os.Remove(s.path(k)))
	if n := testing.AllocsPerRun(100, func() {
		record, ok := s.Get(s.KeyOf(1, []byte("1")))
		if !ok {
			t.Fatal("missed")
		}
		record.Release()
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDamageIsAMiss(t *testing.T) {
	s := open(t, configIn(t, mib, 0))
	k, other := key(1, 1), key(2, 1)
	put(t, s, other, []byte("theirs"))
	theirs, err := os.ReadFile(s.path(other))
	must(t, err)
	damages := []func([]byte) []byte{
		func([]byte) []byte { return theirs },
		func(b []byte) []byte { return append(b, 0) },
		func([]byte) []byte { return make([]byte, maxFile+1) },
	}
	for i := range headerSize + len("record") {
		damages = append(damages, func(b []byte) []byte { return b[:i] }, func(b []byte) []byte { b[i] ^= 1; return b })
	}
	for _, damage := range damages {
		put(t, s, k, []byte("record"))
		sound, err := os.ReadFile(s.path(k))
		must(t, err)
		must(t, os.WriteFile(s.path(k), damage(sound), 0o600))
		expect(t, s, k, nil)
		expectTrueCount(t, s)
	}
}

func TestADeletedFolderIsMadeAgain(t *testing.T) {
	s := open(t, configIn(t, mib, 0))
	for i := range 10 {
		put(t, s, key(1, i), []byte("old"))
	}
	must(t, os.RemoveAll(s.config.Dir))
	expect(t, s, key(1, 0), nil)
	put(t, s, key(1, 0), []byte("new"))
	expect(t, s, key(1, 0), []byte("new"))
	expectTrueCount(t, s)
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	s, k := open(t, configIn(t, mib, 0)), key(1, 1)
	must(t, os.Mkdir(s.config.Dir, 0o700))
	must(t, os.WriteFile(filepath.Dir(s.path(k)), nil, 0o600))
	if s.Put(k, []byte("record")) == nil {
		t.Error("a record was stored without its folder")
	}
	expect(t, s, k, nil)
	expectTrueCount(t, s)
}

func TestRecordsOutliveTheTable(t *testing.T) {
	config := configIn(t, mib, 0)
	before := open(t, config)
	for i := range 20 {
		put(t, before, key(1, i), filled('a', i*kib))
	}
	config.RunDir = t.TempDir()
	after := open(t, config)
	after.surveying.running.Lock()
	expect(t, after, key(1, 3), filled('a', 3*kib))
	if err := after.Put(key(1, 99), nil); !errors.Is(err, ErrNoRoom) {
		t.Errorf("before the files were counted, a Put gave %v", err)
	}
	after.surveying.running.Unlock()
	tidyAfter(after, 0)
	expectTrueCount(t, after)
	put(t, after, key(1, 99), nil)
}

func TestWhatNobodyReadsGoes(t *testing.T) {
	s, read, unread := open(t, configIn(t, mib, mib)), key(1, 1), key(2, 1)
	for _, k := range []Key{read, unread} {
		put(t, s, k, []byte("record"))
		expect(t, s, k, []byte("record"))
	}
	tidyAfter(s, fileIdle-time.Hour)
	expect(t, s, read, []byte("record"))
	tidyAfter(s, fileIdle+time.Hour)
	if u := Measure(s.config.RunDir); s.onDisk(unread) || !s.onDisk(read) || u.Disk.Records != 1 || u.Memory.Records != 1 {
		t.Errorf("left %+v", u)
	}
}

func TestWithoutADiskEachWorkerKeepsItsOwn(t *testing.T) {
	config, k := configIn(t, 0, mib), key(1, 1)
	a, b := open(t, config), open(t, config)
	put(t, a, k, []byte("a"))
	put(t, b, k, []byte("b"))
	expect(t, a, k, []byte("a"))
	expect(t, b, k, []byte("b"))
	a.Delete(k)
	expect(t, b, k, nil)
	if exists(config.Dir) {
		t.Error("the folder was made")
	}
}

func BenchmarkGet(b *testing.B) {
	for name, memory := range map[string]int64{"memory": mib, "disk": 0} {
		b.Run(name, func(b *testing.B) {
			s, k := open(b, configIn(b, mib, memory)), key(1, 1)
			put(b, s, k, filled('a', kib))
			b.ReportAllocs()
			for b.Loop() {
				record, _ := s.Get(k)
				record.Release()
			}
		})
	}
}
