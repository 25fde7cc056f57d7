package waf

import (
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/fb"
	"lintel/cache/tenant/expr"
	"lintel/proxy/limit"
	"lintel/proxy/rules"
	"lintel/proxy/telemetry"
)

// crowd is how many times a limit's rate all those get together for whom the table has no room.
const crowd = 1000

// Meter is one request's way to the node's counters.
type Meter struct {
	// Table is nil if it could not be opened.
	Table  *limit.Table
	Tenant string
	Client [16]byte
	// Crowded is set if there was no room for a counter of the request's own.
	Crowded bool
}

type rateLimit struct {
	// id is the same in every revision that counts the same things under the same name.
	id       uint64
	rate     limit.Rate
	variable *rules.Variable // nil if it counts clients
	// A value that a client has used is its own for a lease, and it gets new leases at the rate of values.
	lease, values limit.Rate

	naming sync.Once
	// All of a tenant's rules have one root, and so one part of the table.
	root, crowded limit.Key
}

// counter tells apart the things that a rate limit counts.
type counter byte

const (
	clientRequests counter = iota
	valueRequests
	clientValues
	clientLease
)

func compileRate(name string, source *fb.RateLimit) *rateLimit {
	window := time.Duration(source.Window())
	perWindow := func(n uint32) limit.Rate { return limit.Rate{Interval: window / time.Duration(n), Burst: int64(n)} }
	l := &rateLimit{
		id:   xxhash.Sum64(fmt.Appendf(nil, "%q %d %q", name, source.By(), source.Name())),
		rate: perWindow(source.Requests()), lease: perWindow(1), values: perWindow(source.ValuesPerClient()),
	}
	if field, named := map[fb.RateKey]expr.Field{fb.RateKeyHeader: expr.Header, fb.RateKeyCookie: expr.Cookie}[source.By()]; named {
		l.variable = new(rules.NewVariable(field, string(source.Name())))
	}
	return l
}

// count holds the request against each of its values, since nobody knows which the origin will read.
// One that has none, or one more than its client may have, is held against the client.
func (l *rateLimit) count(f *rules.Facts, m *Meter) (telemetry.Ruling, time.Duration) {
	if m == nil {
		return telemetry.Passed, 0
	}
	if m.Table == nil {
		return telemetry.Uninspected, 0
	}
	l.naming.Do(func() {
		l.root, l.crowded = m.Table.Key(m.Tenant, "waf"), m.Table.Key(m.Tenant, fmt.Sprint("waf ", l.id))
	})
	var (
		verdict = limit.Full // until something has counted it
		wait    time.Duration
	)
	if l.variable != nil {
		l.variable.Some(f, func(value []byte) bool {
			if verdict = limit.Full; len(value) > 0 && l.leases(m, value) {
				verdict, wait = m.Table.Spend(l.key(valueRequests, nil, value), l.rate)
			}
			return verdict != limit.Within
		})
	}
	if verdict == limit.Full {
		verdict, wait = m.Table.Spend(l.key(clientRequests, m.Client[:], nil), l.rate)
	}
	if verdict == limit.Full {
		m.Crowded = true
		verdict, wait = m.Table.Spend(l.crowded, limit.Rate{Interval: max(l.rate.Interval/crowd, 1), Burst: l.rate.Burst * crowd})
	}
	return [...]telemetry.Ruling{limit.Within: telemetry.Passed, limit.Over: telemetry.RateLimited, limit.Full: telemetry.Uninspected}[verdict], wait
}

// leases reports whether the client has, or now gets, a lease on a value.
func (l *rateLimit) leases(m *Meter, value []byte) bool {
	lease := l.key(clientLease, m.Client[:], value)
	if m.Table.Owes(lease) {
		return true
	}
	if verdict, _ := m.Table.Spend(l.key(clientValues, m.Client[:], nil), l.values); verdict != limit.Within {
		return false
	}
	m.Table.Spend(lease, l.lease) // without room for it, the client pays again next time
	return true
}

func (l *rateLimit) key(c counter, client, value []byte) limit.Key {
	var room [256]byte
	name := binary.LittleEndian.AppendUint64(append(room[:0], byte(c)), l.id)
	return l.root.For(append(append(name, client...), value...))
}
