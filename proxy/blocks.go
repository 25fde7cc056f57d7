package proxy

import (
	"context"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"lintel/proxy/block"
	"lintel/proxy/exchange"
)

// blockWatch is how soon a new block reaches what is already open.
const blockWatch = 100 * time.Millisecond

// presence is what a block needs to know of an open connection, even one that opened before there were any.
type presence struct {
	conn connection
	// client is invalid if the connection is a proxy's or another worker's, which a block must leave open.
	client netip.Addr

	mu    sync.Mutex
	first *attendance
}

// attendance is a request under way, or the tunnel that it became. It is on its connection's list meanwhile.
type attendance struct {
	work           interface{ Abort() } // its stream, or in HTTP/1.1 its connection
	listed         bool
	previous, next *attendance

	client  netip.Addr
	tenant  string
	cleared uint64 // the version of the table that let that client reach that tenant
}

func (s *Server) newPresence(c connection, from *caller) *presence {
	if from.relayed || from.announced || s.trusts(from.peer) {
		return &presence{conn: c}
	}
	return &presence{conn: c, client: from.peer}
}

func (pr *presence) enter(a *attendance, client netip.Addr, tenant string) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if a.client != client || a.tenant != tenant {
		a.client, a.tenant, a.cleared = client, tenant, 0
	}
	if a.listed, a.previous, a.next = true, nil, pr.first; a.next != nil {
		a.next.previous = a
	}
	pr.first = a
}

func (pr *presence) leave(a *attendance) {
	if !a.listed {
		return
	}
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if a.listed = false; a.next != nil {
		a.next.previous = a.previous
	}
	if a.previous != nil {
		a.previous.next = a.next
	} else {
		pr.first = a.next
	}
}

// checkBlocks lists the request before it reads the table, so that one which misses a new block is cut by it.
func (s *Server) checkBlocks(p *passage) {
	pr, a := p.from.presence, &p.from.attendance
	pr.enter(a, p.Peer, p.outcome.Tenant)
	table := s.config.Blocks.Current()
	if table == nil || table.Version() == a.cleared {
		return
	}
	if !table.Refuses(a.tenant, a.client) {
		a.cleared = table.Version()
		return
	}
	pr.leave(a)
	if pr.client.IsValid() && table.Bars(pr.client) {
		pr.conn.Drain()
	}
	s.config.Blocks.Count(block.Refused)
	p.Failure, p.revision, p.blocked = blockedAddress(), nil, true
}

func blockedAddress() *exchange.Failure {
	return &exchange.Failure{Blame: exchange.BlameClient, Status: http.StatusForbidden, Kind: "http_request_denied", Detail: "this address is blocked"}
}

// watchBlocks looks at each open connection once for each version of the table.
func (s *Server) watchBlocks(ctx context.Context) {
	ticker := time.NewTicker(blockWatch)
	defer ticker.Stop()
	var seen uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.config.Blocks.Tidy()
		if table := s.config.Blocks.Current(); table != nil && table.Version() != seen {
			seen = table.Version()
			for _, pr := range s.conns.presences() {
				pr.cut(table, s.config.Blocks)
			}
		}
	}
}

func (pr *presence) cut(table *block.Table, counts *block.Reader) {
	if pr.client.IsValid() && table.Bars(pr.client) {
		counts.Count(block.Cut)
		pr.conn.Abort()
		return
	}
	pr.mu.Lock()
	defer pr.mu.Unlock()
	for a := pr.first; a != nil; a = a.next {
		if table.Refuses(a.tenant, a.client) {
			counts.Count(block.Cut)
			a.work.Abort()
		}
	}
}

func (cs *connections) presences() []*presence {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	all := make([]*presence, 0, len(cs.open))
	for _, pr := range cs.open {
		if pr != nil {
			all = append(all, pr)
		}
	}
	return all
}
