package witness

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"lintel/cache/store"
)

func TestOnlyRunningRequestsAreInTheTestimony(t *testing.T) {
	r, path := newRecord(t)
	client, long := netip.MustParseAddr("2001:db8::1"), strings.Repeat("/long", 100)
	for range 10 * maxRunning { // so that every slot has had a request
		ended := r.Enter(1)
		ended.Serving(client, []byte("GET"), []byte("/ended"))
		ended.Leave()
	}
	r.Enter(2)
	r.Enter(3).Serving(client, []byte("POST"), []byte(long))
	got, err := Read(path)
	if want := []Request{{3, client, "POST", long[:MaxPath]}}; err != nil || !slices.Equal(got.Requests, want) {
		t.Errorf("the requests are %v (%v), want %v", got.Requests, err, want)
	}
}

func TestARequestIsNeverMadeOfTwo(t *testing.T) {
	r, _ := newRecord(t)
	var writers sync.WaitGroup
	done := make(chan struct{})
	defer writers.Wait()
	defer close(done)
	for n := byte(1); n <= 3; n++ {
		writers.Go(func() {
			text := bytes.Repeat([]byte{n}, 60*int(n))
			for {
				mark := r.Enter(store.Location(n))
				mark.Serving(netip.AddrFrom4([4]byte{n, n, n, n}), text[:n], text)
				select {
				case <-done:
					return
				default:
					mark.Leave()
				}
			}
		})
	}
	for seen := 0; seen < 200; {
		for _, got := range r.file.testify().Requests {
			n := byte(got.Location)
			text := string(bytes.Repeat([]byte{n}, 60*int(n)))
			if got != (Request{got.Location, netip.AddrFrom4([4]byte{n, n, n, n}), text[:n], text}) {
				t.Fatalf("nobody noted %+v", got)
			}
			seen++
		}
	}
}
