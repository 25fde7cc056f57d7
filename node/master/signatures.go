package master

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/shield"
	"lintel/proxy/signature"
	"lintel/proxy/witness"
)

const (
	callSignatures ipc.Method[ipc.None, []signature.Signature] = "signatures"
	callLift       ipc.Method[string, ipc.None]                = "lift"
)

// maxHistories bounds the tenants whose failed requests are remembered. The one that failed longest ago gives way.
const maxHistories = 256

// screening is the master's part of crash signatures, whose decisions are package signature's.
type screening struct {
	table *signature.Table // nil if it cannot be shared

	mu        sync.Mutex                    // taken after the defence's
	histories map[string]*signature.History // by tenant
}

// Signatures lists the kinds of request that this node refuses.
func (c *Client) Signatures(ctx context.Context) ([]signature.Signature, error) {
	return call(ctx, c, callSignatures, ipc.None{})
}

// LiftSignatures ends a tenant's, and forgets the failures behind them.
func (c *Client) LiftSignatures(ctx context.Context, tenant string) error {
	_, err := call(ctx, c, callLift, tenant)
	return err
}

// openScreening ends the last master's signatures, whose evidence went with it.
func (m *master) openScreening() {
	table, err := signature.Open(string(m.dir))
	if err != nil {
		m.log.Warn("requests that crash workers cannot be refused", "error", err)
	}
	table.Set(nil)
	m.screening.table, m.screening.histories = table, map[string]*signature.History{}
}

// requestsOf finds none if the process left no witness.
func requestsOf(dir rundir.Dir, seat rundir.Seat) []witness.Request {
	testimony, _ := witness.Read(dir.Witness(seat))
	return testimony.Requests
}

// noteSignature learns from a worker that failed by itself, once the shield has acted on that. Only a
// tenant whose verdict is in has requests refused, since a refusal would hide its fault from the inquest.
func (m *master) noteSignature(e ending) {
	running := map[Trial][]witness.Request{}
	for _, r := range e.requests {
		if slices.Contains(e.evidence.Running, r.Location) {
			_ = m.defence.read(r.Location, func(t *fb.Tenant) { // what cannot be read is no evidence
				of := Trial{string(t.Name()), t.Revision()}
				running[of] = append(running[of], r)
			})
		}
	}
	for of, requests := range running {
		if m.serves(of.Tenant, of.Revision) {
			parole, sentenced := m.sentenceOf(requests[0].Location)
			m.learnSignature(of, requests, sentenced, parole)
		}
	}
}

// sentenceOf reports whether the verdict on a revision is in. That of one in its trial or soak is a veto.
func (m *master) sentenceOf(l store.Location) (parole time.Time, sentenced bool) {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	s, live := m.liveAt(l)
	c, _ := d.inquest.Case(s.Tenant)
	return c.Until, live && s.Standing == shield.Settled && (c.Convicted || c.ByHand)
}

func (m *master) serves(tenant string, revision uint64) bool {
	live, _, _ := m.store.Live(tenant)
	return live == revision
}

func (m *master) learnSignature(of Trial, requests []witness.Request, sentenced bool, parole time.Time) {
	s, now := &m.screening, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.historyOf(of, now)
	if h.Failed(requests, now); !sentenced {
		return
	}
	made, ok := h.Refuse(now, parole)
	if !ok {
		return
	}
	m.log.Warn("refusing the requests that crash a tenant's workers", "tenant", made.Tenant, "revision", made.Revision,
		"client", made.Client, "method", made.Method, "path", made.Path, "for", made.Until.Sub(now))
	m.publishSignatures()
	time.AfterFunc(made.Until.Sub(now), func() { // so that an empty table costs nothing again
		s.mu.Lock()
		defer s.mu.Unlock()
		m.publishSignatures()
	})
}

// historyOf needs the lock.
func (s *screening) historyOf(of Trial, now time.Time) *signature.History {
	maps.DeleteFunc(s.histories, func(tenant string, h *signature.History) bool {
		return now.Sub(h.Last) > signature.Memory || tenant == of.Tenant && h.Revision != of.Revision
	})
	if s.histories[of.Tenant] == nil {
		if len(s.histories) == maxHistories {
			oldest := slices.MinFunc(slices.Collect(maps.Values(s.histories)), func(a, b *signature.History) int { return a.Last.Compare(b.Last) })
			delete(s.histories, oldest.Tenant)
		}
		s.histories[of.Tenant] = &signature.History{Tenant: of.Tenant, Revision: of.Revision}
	}
	return s.histories[of.Tenant]
}

// publishSignatures brings the table up to date, and returns what is in it. It needs the screening's lock.
func (m *master) publishSignatures() (standing []signature.Signature) {
	for _, h := range m.screening.histories {
		if m.serves(h.Tenant, h.Revision) {
			standing = append(standing, h.InForce(time.Now())...)
		}
	}
	slices.SortStableFunc(standing, func(a, b signature.Signature) int { return strings.Compare(a.Tenant, b.Tenant) })
	standing = standing[:min(len(standing), signature.Capacity)]
	m.screening.table.Set(standing)
	return standing
}

func (m *master) signatures(context.Context, ipc.None) ([]signature.Signature, error) {
	m.screening.mu.Lock()
	defer m.screening.mu.Unlock()
	return m.publishSignatures(), nil
}

func (m *master) liftSignatures(_ context.Context, tenant string) (ipc.None, error) {
	m.screening.mu.Lock()
	defer m.screening.mu.Unlock()
	delete(m.screening.histories, tenant)
	m.publishSignatures()
	return ipc.None{}, nil
}
