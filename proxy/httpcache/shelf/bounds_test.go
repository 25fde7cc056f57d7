package shelf

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFloodEvictsOnlyItsOwnTenantsOldest(t *testing.T) {
	const room, quiet, flood = 64, 1, 2
	for name, tier := range map[string]struct {
		disk, memory, files int64
		size                int
	}{
		"bytes":  {room * blockSize, 0, MaxFiles, oneBlock},
		"files":  {1 << 30, 0, room, 1},
		"memory": {0, room * (blockSize + copyOverhead), MaxFiles, blockSize},
	} {
		t.Run(name, func(t *testing.T) {
			s, data := open(t, configIn(t, tier.disk, tier.memory)), filled('a', tier.size)
			s.maxFiles = tier.files
			held := func() int64 { u := Measure(s.config.RunDir); return u.Disk.Records + u.Memory.Records }
			fill := func(tenant uint64, from, to int) {
				for i := from; i < to; i++ {
					put(t, s, key(tenant, i), data)
					expect(t, s, key(tenant, from), data) // the one that stays in use
					if held() > room {
						t.Fatalf("%d records are held", held())
					}
				}
			}
			fill(flood, 0, 2*room)
			if held() < room*7/8 {
				t.Errorf("a tenant alone holds only %d records", held())
			}
			fill(quiet, 0, room/4)
			fill(flood, 2*room, 5*room)
			for i := range room / 4 {
				expect(t, s, key(quiet, i), data)
			}
			expect(t, s, key(flood, 2*room+1), nil)
			expect(t, s, key(flood, 5*room-1), data)
			if u := Measure(s.config.RunDir); int64(u.Disk.Evictions+u.Memory.Evictions) != 5*room+room/4-held() {
				t.Errorf("the evictions do not add up: %+v", u)
			}
			expectTrueCount(t, s)
		})
	}
}

func TestWhileEvictionLagsRecordsAreRefused(t *testing.T) {
	const room, writers = 32, 4
	config := configIn(t, room*blockSize, 0)
	var flood sync.WaitGroup
	var stored atomic.Int64
	for w := range uint64(writers) {
		s := open(t, config)
		s.evicting.running.Lock()
		defer s.evicting.running.Unlock()
		flood.Go(func() {
			for i := range 2 * room {
				if err := s.Put(key(w, i), []byte("record")); err == nil {
					stored.Add(1)
				} else if !errors.Is(err, ErrNoRoom) {
					t.Error(err)
				}
			}
		})
	}
	flood.Wait()
	found, refused := filesIn(config.Dir).files, int64(Measure(config.RunDir).Refusals)
	if found > room || found <= room-writers || found != stored.Load() || found+refused != writers*2*room {
		t.Errorf("%d files, of %d stored and %d refused", found, stored.Load(), refused)
	}
}

func TestRoomIsMadeForALargeRecord(t *testing.T) {
	s := open(t, configIn(t, 2*mib, 0))
	put(t, s, key(1, 1), filled('a', mib))
	if err := s.Put(key(1, 2), filled('b', mib)); !errors.Is(err, ErrNoRoom) {
		t.Fatalf("got %v", err)
	}
	s.rest()
	put(t, s, key(1, 2), filled('b', mib))
}

func TestTheFloorOfFreeSpaceIsKept(t *testing.T) {
	const size = 256 * mib
	s := open(t, configIn(t, 1<<30, 0))
	var others atomic.Int64 // what the rest of the node takes
	others.Store(size - minFloor - 32*blockSize)
	s.space = func(dir string) (int64, int64, error) {
		_, _, err := spaceOf(dir)
		return size - others.Load() - s.table().held().bytes, size, err
	}
	for i := range 100 {
		put(t, s, key(1, i), []byte("record"))
	}
	if found := filesIn(s.config.Dir).files; found > 32 || found < 28 {
		t.Errorf("%d files, with room for 32", found)
	}
	others.Add(mib)
	if err := s.Put(key(1, 100), []byte("record")); !errors.Is(err, ErrNoRoom) {
		t.Errorf("below the floor, a Put gave %v", err)
	}
	tidyAfter(s, time.Second)
	if found := filesIn(s.config.Dir).files; found > 0 {
		t.Errorf("%d files were not given back", found)
	}
}

func TestRecordsThatAreReadOnceStayOutOfMemory(t *testing.T) {
	s := open(t, configIn(t, 4*mib, 64*kib))
	for i := range 64 {
		put(t, s, key(1, i), filled('a', 4*kib))
	}
	for i := range 2 * 64 {
		if get(s, key(1, i%64)) == nil {
			t.Fatal("missed")
		}
	}
	if _, records := s.memory.usage(); records > 0 {
		t.Errorf("a scan of four times the memory left %d copies", records)
	}
}
