package sample

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A sample covers the period that is running and the one before. Periods follow the clock, so
	// every worker of every node speaks of the same stretch of time.
	period = 10 * time.Minute
	// What is kept in one period, of one tenant and of them all.
	maxPerTenant = 256
	maxPerWorker = 16384
	// What is longer than this is cut short.
	maxMethod = 32
	maxPath   = 512
)

// Keeper is one worker's samples. The zero value is ready.
type Keeper struct {
	mu                sync.RWMutex
	current, previous window
}

// window is the samples of one period.
type window struct {
	number  int64
	tenants map[string]*reservoir
	quota   int // for each tenant; it falls as the window fills
	kept    int
}

// reservoir holds some of a tenant's requests. Each that it has seen is as likely to be there as any other.
type reservoir struct {
	seen atomic.Int64
	kept []record
}

// record is a Request whose memory the next one can use.
type record struct {
	tls              bool
	hostFrom, hostTo uint16
	text             []byte // method, host, path
}

func periodOf(t time.Time) int64 { return t.Unix() / int64(period/time.Second) }

// Note offers a request to its tenant's sample. The host must be normalised. Most requests of a busy
// tenant are only counted.
func (k *Keeper) Note(now time.Time, tenant string, tls bool, method, host, target []byte) {
	number := periodOf(now)
	k.mu.RLock()
	r, quota := k.current.tenants[tenant], k.current.quota
	begun := k.current.covers(number)
	full := k.current.full()
	k.mu.RUnlock()

	var place int64
	switch {
	case begun && r != nil:
		if place = rand.Int64N(r.seen.Add(1)); place >= int64(quota) {
			return
		}
	case begun && full:
		return
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.current.covers(number) {
		k.previous, k.current = k.current, window{number: number, tenants: map[string]*reservoir{}, quota: maxPerTenant}
	}
	if r == nil || r != k.current.tenants[tenant] { // it is not yet counted in this window
		if r = k.current.reservoirOf(tenant); r == nil {
			return
		}
		place = rand.Int64N(r.seen.Add(1))
	}
	if into := k.current.room(r, place); into != nil {
		into.write(tls, method, host, target)
	}
	k.current.thin()
}

// Tidy frees the samples that are too old for Recent, which otherwise only a later request would.
func (k *Keeper) Tidy(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range []*window{&k.previous, &k.current} {
		if w.number < periodOf(now)-1 {
			*w = window{}
		}
	}
}

// covers allows for a request that began just before the window did.
func (w *window) covers(number int64) bool {
	return w.tenants != nil && (number == w.number || number == w.number-1)
}

func (w *window) full() bool { return len(w.tenants) >= maxPerWorker }

func (w *window) reservoirOf(tenant string) *reservoir {
	if w.tenants[tenant] == nil && !w.full() {
		w.tenants[tenant] = new(reservoir)
	}
	return w.tenants[tenant]
}

// room returns the record for a request that has drawn this place, or nil if it is not to be kept.
func (w *window) room(r *reservoir, place int64) *record {
	if len(r.kept) < w.quota {
		w.kept++
		r.kept = append(r.kept, record{})
		return &r.kept[len(r.kept)-1]
	}
	if place < int64(len(r.kept)) {
		return &r.kept[place]
	}
	return nil
}

// thin makes room at the cost of the tenants that have the most.
func (w *window) thin() {
	for w.kept > maxPerWorker {
		w.quota /= 2
		for _, r := range w.tenants {
			if excess := len(r.kept) - w.quota; excess > 0 {
				rand.Shuffle(len(r.kept), func(i, j int) { r.kept[i], r.kept[j] = r.kept[j], r.kept[i] })
				r.kept = append([]record(nil), r.kept[excess:]...)
				w.kept -= excess
			}
		}
	}
}

func (r *record) write(tls bool, method, host, target []byte) {
	if end := bytes.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	method, target = method[:min(len(method), maxMethod)], target[:min(len(target), maxPath)]
	if size := len(method) + len(host) + len(target); cap(r.text) < size {
		r.text = make([]byte, 0, size)
	}
	r.text = append(append(append(r.text[:0], method...), host...), target...)
	r.tls, r.hostFrom, r.hostTo = tls, uint16(len(method)), uint16(len(method)+len(host))
}

func (r *record) read() Request {
	text := string(r.text)
	return Request{TLS: r.tls, Method: text[:r.hostFrom], Host: text[r.hostFrom:r.hostTo], Path: text[r.hostTo:]}
}

// Recent returns the samples of those of the tenants that have had requests of late.
func (k *Keeper) Recent(now time.Time, tenants []string) Set {
	set := Set{}
	for _, tenant := range tenants[:min(len(tenants), MaxTenants)] {
		if entries := k.entries(periodOf(now), tenant); len(entries) > 0 {
			set[tenant] = entries
		}
	}
	return Merge(set)
}

func (k *Keeper) entries(number int64, tenant string) (entries []Entry) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, w := range []*window{&k.previous, &k.current} {
		r := w.tenants[tenant]
		if r == nil || w.number < number-1 {
			continue
		}
		weight := float64(r.seen.Load()) / float64(len(r.kept))
		for i := range r.kept {
			entries = append(entries, Entry{r.kept[i].read(), weight})
		}
	}
	return entries
}
