package proxy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"lintel/proxy/certs"
	"lintel/proxy/exchange"
	"lintel/proxy/handoff"
	"lintel/proxy/http2"
	"lintel/proxy/origin"
)

const (
	// relayField carries what only the first worker knows: "ID SCHEME VERSION TLS-VERSION ADDRESS [CREDENTIAL]". It is believed
	// on the relay's listener alone, which no client can reach.
	relayField = "Lintel-Relay"
	// relaySilence outlasts the longest timeout that a tenant may set, so that the worker which talks to
	// the origin gives up first, and says why. A worker that hangs is ended by the master.
	relaySilence  = 25 * time.Hour
	acceptBackoff = 50 * time.Millisecond
	// usualWidth is the widest shard that is relayed to without an allocation.
	usualWidth     = 64
	maxRelayGroups = 4096
)

// relays are the ways to the other workers' shards, each of which is treated as a group of origins.
// A request is relayed in the protocol that it came in, so it loses nothing on the way: HTTP/1.1 keeps
// its upgrades, and HTTP/2 its trailers and resets.
type relays struct{ http1, http2 relayRoutes }

// relayRoutes are the ways in one protocol.
type relayRoutes struct {
	mu      sync.Mutex
	workers map[int]*origin.Endpoint
	shards  map[string]*origin.Group // by their workers' numbers, in order
}

// relay directs a request to its tenant's shard, so that this worker never loads that tenant.
func (s *Server) relay(p *passage, key uint64) {
	b := append(append(p.Scratch(), p.ID...), ' ')
	b = append(append(b, p.Scheme()...), ' ')
	b = append(append(b, p.Request.Version...), ' ')
	b = append(strconv.AppendUint(b, uint64(p.from.tlsVersion), 10), ' ')
	if b = p.Peer.AppendTo(b); p.from.credential != nil {
		b = p.from.credential.AppendTo(append(b, ' '))
	}
	value := p.Keep(b)
	p.Request.Header.Add(p.Text(relayField), value)
	if p.Request.Version == http2.Version {
		p.group = s.shardGroup(key, &s.relays.http2, s.origins.CustomHTTP2)
	} else {
		p.group = s.shardGroup(key, &s.relays.http1, s.origins.Custom)
	}
}

func (s *Server) shardGroup(key uint64, r *relayRoutes, endpoint func(origin.DialFunc) *origin.Endpoint) *origin.Group {
	workers := s.config.Shards.Append(make([]int, 0, usualWidth), key)
	slices.Sort(workers)
	name := make([]byte, 0, 2*usualWidth)
	for _, worker := range workers {
		name = binary.BigEndian.AppendUint16(name, uint16(worker))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if group := r.shards[string(name)]; group != nil {
		return group
	}
	if r.shards == nil {
		r.workers, r.shards = map[int]*origin.Endpoint{}, map[string]*origin.Group{}
	}
	if len(r.shards) == maxRelayGroups {
		clear(r.shards) // the connections belong to the endpoints, which stay
	}
	var endpoints []*origin.Endpoint
	for _, worker := range workers {
		if r.workers[worker] == nil {
			r.workers[worker] = endpoint(func(ctx context.Context) (net.Conn, error) {
				return s.config.DialRelay(ctx, worker)
			})
		}
		endpoints = append(endpoints, r.workers[worker])
	}
	group := origin.NewGroup(endpoints, relaySilence)
	r.shards[string(name)] = group
	return group
}

// acceptRelayed restores what the first worker knew of a request. If it cannot, it fails the request.
func acceptRelayed(p *passage) bool {
	value, _ := p.Request.Header.Get(relayField)
	id, value, _ := bytes.Cut(value, []byte(" "))
	scheme, value, _ := bytes.Cut(value, []byte(" "))
	version, value, _ := bytes.Cut(value, []byte(" "))
	security, value, _ := bytes.Cut(value, []byte(" "))
	tlsVersion, err := strconv.ParseUint(string(security), 10, 16)
	p.from.tlsVersion = uint16(tlsVersion)
	address, credential, _ := bytes.Cut(value, []byte(" "))
	p.from.credential = certs.ParseCredential(credential)
	if err != nil || len(address) == 0 || p.Peer.UnmarshalText(address) != nil {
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
