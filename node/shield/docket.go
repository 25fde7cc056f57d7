package shield

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"lintel/cache/store/disk"
	"lintel/proxy/shard"
)

const (
	// A term doubles with each conviction, until the tenant has gone a day past one without another.
	firstTerm   = 2 * time.Minute
	longestTerm = 24 * time.Hour
	// paroleWindow is the least that a parolee is tried for. It doubles likewise.
	paroleWindow = 3 * time.Second

	// maxRemembered bounds each list of tenants that the Inquest keeps.
	maxRemembered = 1024
	// MaxOrders bounds the operators' orders.
	MaxOrders = 1024
)

// Docket is the part of an Inquest that outlives the master.
type Docket struct {
	Sentences map[string]Sentence
	Orders    map[string]string // the operators' reasons
}

// Sentence is a tenant's latest conviction.
type Sentence struct {
	Revision     uint64
	Reason       string
	Count        int
	Since, Until time.Time
	Window       time.Duration // for its parole
	Background   bool
	Spent        bool // its parole has gone well
}

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && first < limit; times-- {
		first *= 2
	}
	return min(first, limit)
}

// Convict sentences the suspect of a Ruling.
func (q *Inquest) Convict(tenant, reason string, now time.Time) {
	c := q.cases[tenant]
	if c == nil {
		return
	}
	sentences := q.docket.Sentences
	earlier, known := sentences[tenant]
	if !known && len(sentences) >= maxRemembered {
		delete(sentences, slices.MinFunc(slices.Sorted(maps.Keys(sentences)), func(a, b string) int { return sentences[a].Until.Compare(sentences[b].Until) }))
	}
	s := Sentence{
		Revision: c.Revision, Reason: reason, Count: earlier.Count + 1, Background: c.background,
		Since: now, Until: now.Add(doubled(firstTerm, earlier.Count, longestTerm)),
		Window: doubled(paroleWindow, earlier.Count, maxWindow),
	}
	if c.background {
		s.Window = max(s.Window, c.Window)
	}
	sentences[tenant], q.changed = s, true
	q.imprison(c.Swap, s)
}

func (q *Inquest) imprison(swap Swap, s Sentence) {
	q.seat(shard.Convicts, &Case{Suspect: Suspect{Swap: swap}, Convicted: true, Reason: s.Reason, Since: s.Since, Until: s.Until, background: s.Background})
}

// enforce finds a seat for each tenant that the docket wants in quarantine, and that has none.
func (q *Inquest) enforce(now time.Time, live func(Swap) (Swap, bool)) {
	for tenant, s := range q.docket.Sentences {
		if q.cases[tenant] != nil {
			continue
		}
		if now.Sub(s.Until) > memory && s.Spent {
			delete(q.docket.Sentences, tenant)
			continue
		}
		switch swap, ok := live(Swap{Tenant: tenant}); {
		case !ok:
		case swap.Revision == s.Revision && now.Before(s.Until):
			q.changed, s.Spent = q.changed || s.Spent, false
			q.docket.Sentences[tenant] = s
			q.imprison(swap, s)
		case !s.Spent:
			q.seat(shard.Suspects, &Case{
				Suspect: Suspect{swap, s.Window}, Reason: "it is on parole, after " + s.Reason, Since: now,
				background: s.Background, points: pointsToConvict - 1,
			})
		}
	}
	for tenant, reason := range q.docket.Orders {
		if q.cases[tenant] != nil {
			continue
		}
		if swap, ok := live(Swap{Tenant: tenant}); ok {
			q.seat(shard.Ordered, &Case{Suspect: Suspect{Swap: swap}, Reason: reason, Since: now})
		}
	}
}

// Confines reports whether a tenant's next revision, too, must stay out of the ordinary workers.
func (q *Inquest) Confines(tenant string) bool {
	s, sentenced := q.docket.Sentences[tenant]
	_, ordered := q.docket.Orders[tenant]
	return ordered || sentenced && !s.Spent
}

// Order replaces the operators' orders, with effect from the next Review.
func (q *Inquest) Order(orders map[string]string) {
	if !maps.Equal(orders, q.docket.Orders) {
		q.docket.Orders, q.changed = orders, true
	}
}

// Release forgets all that is held against a tenant, but for an order.
func (q *Inquest) Release(tenant string) {
	if c := q.cases[tenant]; c != nil && (c.Convicted || c.Suspected()) {
		q.clear(c)
	}
	delete(q.named, tenant)
	delete(q.docket.Sentences, tenant)
	q.changed = true
}

// Docket returns it, and whether it has changed since the last call. It is good until the Inquest next changes.
func (q *Inquest) Docket() (d Docket, changed bool) {
	changed, q.changed = q.changed, false
	return q.docket, changed
}

// ReadDocket returns an empty one if there is none, or with an error.
func ReadDocket(path string) (d Docket, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Docket{}, nil
	} else if err != nil {
		return Docket{}, err
	}
	return d, nil
}

// Save replaces the file at path, and syncs it.
func (d Docket) Save(path string) error {
	data, _ := json.Marshal(d) // it has no field that can fail
	if err := writeAt(path+".new", os.O_TRUNC, data, 0, true); err != nil {
		return err
	}
	return disk.Install(path+".new", path)
}
