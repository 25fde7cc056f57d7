package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/handoff"
	"lintel/proxy/origin"
)

const (
	// relayField carries what only the first worker knows: "ID SCHEME VERSION ADDRESS". It is believed
	// on the relay's listener alone, which no client can reach.
	relayField = "Lintel-Relay"
	// relayPatience multiplies an origin's longest silence, so that the worker which talks to the
	// origin gives up first, and says why.
	relayPatience = 3
	acceptBackoff = 50 * time.Millisecond
)

// relays are the ways to the other workers' shards. The relay speaks HTTP/1.1, and treats a shard as a
// group of origins.
type relays struct {
	mu      sync.Mutex
	workers map[int]*origin.Endpoint
	shards  map[[2]int]*origin.Group
}

// relay directs a request to its tenant's shard, so that this worker never loads that tenant.
func (s *Server) relay(p *passage, key uint64) {
	b := append(append(p.Scratch(), p.ID...), ' ')
	b = append(append(b, p.Scheme()...), ' ')
	b = append(append(b, p.Request.Version...), ' ')
	value := p.Keep(p.Peer.AppendTo(b))
	p.Request.Header.Add(p.Text(relayField), value)
	p.group = s.shardGroup(key)
}

func (s *Server) shardGroup(key uint64) *origin.Group {
	first, second := s.config.Shards.Pair(key)
	pair := [2]int{min(first, second), max(first, second)}
	r := &s.relays
	r.mu.Lock()
	defer r.mu.Unlock()
	if group := r.shards[pair]; group != nil {
		return group
	}
	if r.shards == nil {
		r.workers, r.shards = map[int]*origin.Endpoint{}, map[[2]int]*origin.Group{}
	}
	var endpoints []*origin.Endpoint
	for _, worker := range pair {
		if r.workers[worker] == nil {
			r.workers[worker] = s.origins.Custom(func(ctx context.Context) (net.Conn, error) {
				return s.config.DialRelay(ctx, worker)
			})
		}
		endpoints = append(endpoints, r.workers[worker])
	}
	r.shards[pair] = origin.NewGroup(endpoints, relayPatience*s.settings.originSilence)
	return r.shards[pair]
}

// acceptRelayed restores what the first worker knew of a request. If it cannot, it fails the request.
func acceptRelayed(p *passage) bool {
	value, _ := p.Request.Header.Get(relayField)
	id, value, _ := bytes.Cut(value, []byte(" "))
	scheme, value, _ := bytes.Cut(value, []byte(" "))
	version, address, _ := bytes.Cut(value, []byte(" "))
	if len(address) == 0 || p.Peer.UnmarshalText(address) != nil {
		p.Fail(exchange.BadRequest(http.StatusBadRequest, "the relayed request does not say whose it is"))
		return false
	}
	p.ID, p.TLS = id, string(scheme) == "https"
	if string(version) != p.Request.Version {
		p.Request.Version = string(version)
	}
	return true
}

// ServeRelay serves the requests that other workers relay to this one. Only they must be able to
// connect to l. It returns nil once l is closed, which Shutdown does.
func (s *Server) ServeRelay(l net.Listener) error {
	if !s.conns.addListener(l) {
		_ = l.Close()
		return nil
	}
	for {
		switch conn, err := l.Accept(); {
		case err == nil:
			s.start(conn, nil, caller{relayed: true})
		case errors.Is(err, net.ErrClosed):
			return nil
		case handoff.IsShortage(err):
			time.Sleep(acceptBackoff)
		default:
			return fmt.Errorf("accepting a relay connection: %w", err)
		}
	}
}
