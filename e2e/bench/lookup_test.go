//go:build bench && linux

package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lintel/cache/dataset"
)

// TestMillionNetworks times lookups by themselves: they cost less than two measurements of a connection differ by.
func TestMillionNetworks(t *testing.T) {
	const networks, rounds = 1_000_000, 5
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	results := table{names: []string{lintel}}
	defer results.print()
	for _, family := range []struct {
		name string
		bits int
	}{{"IPv4", 30}, {"IPv6", 64}} {
		var list []byte
		asked := make([]netip.Addr, networks)
		for i := range asked {
			asked[i] = randomAddress(family.bits > 32)
			list = append(netip.PrefixFrom(randomAddress(family.bits > 32), family.bits).AppendTo(list), '\n')
		}
		copies := mapCopies(t, list)
		var micros []float64
		for range rounds {
			began, next := threadTime(t), 0
			for i := range asked {
				// The next address depends on this answer, so that two lookups do not wait for memory side by side.
				step := 1
				if copies[i%len(copies)].Contains(asked[next]) {
					step = 2
				}
				next = (next + step) % networks
			}
			micros = append(micros, (threadTime(t)-began).Seconds()*1e6/networks)
		}
		results.add(t, fmt.Sprintf("A lookup among a million %s networks, µs", family.name), ours(micros...), target{factor: 1})
	}
}

func threadTime(t *testing.T) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		t.Fatal(err)
	}
	return time.Duration(now.Nano())
}

func randomAddress(v6 bool) netip.Addr {
	b := binary.BigEndian.AppendUint32(nil, rand.Uint32())
	if v6 {
		b = binary.BigEndian.AppendUint64(append([]byte{0x20, 0x01, 0x0d, 0xb8}, b...), rand.Uint64())
	}
	a, _ := netip.AddrFromSlice(b)
	return a
}

// mapCopies compiles a list, and maps more copies of it than the processor's caches hold.
func mapCopies(t *testing.T, list []byte) (copies []*dataset.Data) {
	const total = 256 << 20
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "list")
	check(os.WriteFile(path+".txt", list, 0o600))
	_, err := dataset.Compile(path+".txt", path)
	check(err)
	compiled, err := os.ReadFile(path)
	check(err)
	for i := range total / len(compiled) {
		check(os.WriteFile(fmt.Sprint(path, i), compiled, 0o600))
		d, err := dataset.Map(fmt.Sprint(path, i))
		check(err)
		t.Cleanup(d.Close)
		copies = append(copies, d)
	}
	return copies
}
