package proxy

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/cespare/xxhash/v2"

	"lintel/proxy/exchange"
)

const (
	// product is how Lintel names itself in Via, CDN-Loop and Proxy-Status.
	product        = "lintel"
	requestIDField = "X-Request-Id"
	// maxPasses ends a loop that a load balancer spreads over so many nodes that none sees it twice.
	maxPasses = 8
)

// NodeTag is how a node is named in request ids, which are NODE-WORKER-RANDOM: this tag, the index of
// the worker that made the id, and 16 hexadecimal digits.
func NodeTag(nodeID string) string {
	return fmt.Sprintf("%08x", uint32(xxhash.Sum64String(nodeID)))
}

// identity is how a worker signs what it forwards.
type identity struct {
	idPrefix   string
	loopPrefix string // followed by a tenant's name
}

func newIdentity(nodeID string, worker int) identity {
	tag := NodeTag(nodeID)
	return identity{idPrefix: fmt.Sprintf("%s-%d-", tag, worker), loopPrefix: product + "; node=" + tag + "; tenant="}
}

// identify settles who is asking, and under which id.
func (s *Server) identify(p *passage) {
	if !p.from.relayed || !acceptRelayed(p) {
		// Random, because a counter would tell each client how much traffic the others have.
		var random [8]byte
		binary.LittleEndian.PutUint64(random[:], rand.Uint64())
		p.ID = p.Keep(hex.AppendEncode(append(p.Scratch(), s.identity.idPrefix...), random[:]))
		p.Peer = p.from.peer
	}
	if s.trusts(p.Peer) {
		p.trustedProxy = p.Peer
		p.Request.Header.DeleteFunc(isOwnField)
	} else {
		p.Request.Header.DeleteFunc(isProxyClaim)
	}
}

// isOwnField picks the fields that nobody but Lintel may write.
func isOwnField(f exchange.Field) bool {
	return isLike(f.Name, "x-request-id") || exchange.EqualFold(f.Name, relayField)
}

// isProxyClaim picks the fields that an origin believes because only its proxy should write them.
func isProxyClaim(f exchange.Field) bool {
	return startsLike(f.Name, "x-forwarded-") || isLike(f.Name, "forwarded") || isLike(f.Name, "x-real-ip") || isClientClaim(f) || isOwnField(f)
}

func isLike(name []byte, lower string) bool {
	return len(name) == len(lower) && startsLike(name, lower)
}

// startsLike takes "_" for "-", as origins do that turn field names into variables.
func startsLike(name []byte, lower string) bool {
	if len(name) < len(lower) {
		return false
	}
	for i := range len(lower) {
		if c := name[i]; c|0x20 != lower[i] && (c != '_' || lower[i] != '-') {
			return false
		}
	}
	return true
}

// announce tells the origin who is asking, and through whom.
func (s *Server) announce(p *passage) {
	h := &p.Request.Header
	if loops(*h, p.revision.loopMark) {
		// Any client can forge the mark. A real loop still counts, when this reply reaches the pass before.
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusLoopDetected,
			Kind: "proxy_loop_detected", Detail: "the tenant's origin leads back to this proxy",
		})
		return
	}
	if p.trustedProxy.IsValid() {
		extendList(p, forwardedFor, p.Keep(p.trustedProxy.AppendTo(p.Scratch())))
		addUnlessSent(p, forwardedHost, p.Request.Authority)
		addUnlessSent(p, forwardedProto, p.Text(p.Scheme()))
	} else {
		client := p.Keep(p.Peer.AppendTo(p.Scratch()))
		h.Add(p.Text(forwardedFor), client)
		h.Add(p.Text(forwardedHost), p.Request.Authority)
		h.Add(p.Text(forwardedProto), p.Text(p.Scheme()))
	}
	h.Add(p.Text(requestIDField), p.ID)
	extendList(p, "Via", p.Keep(append(append(p.Scratch(), p.Request.Version...), " "+product...)))
	extendList(p, "CDN-Loop", p.revision.loopMark)
}

func addUnlessSent(p *passage, name string, value []byte) {
	if _, sent := p.Request.Header.Get(name); !sent {
		p.Request.Header.Add(p.Text(name), value)
	}
}

// extendList adds an item to a list field of the request. It stays on the field's last line, since
// many origins read only one.
func extendList(p *passage, name string, item []byte) {
	h := p.Request.Header
	for i := len(h) - 1; i >= 0; i-- {
		if exchange.EqualFold(h[i].Name, name) && len(h[i].Value) > 0 {
			h[i].Value = p.Keep(append(append(append(p.Scratch(), h[i].Value...), ", "...), item...))
			return
		}
	}
	p.Request.Header.Add(p.Text(name), item)
}

// loops reports whether CDN-Loop (RFC 8586) has mark already. The mark names the node and the tenant,
// so that one Lintel may stand behind another, and one tenant's origin may call another tenant.
func loops(h exchange.Header, mark []byte) bool {
	passes := 0
	for _, f := range h {
		if !exchange.EqualFold(f.Name, "CDN-Loop") {
			continue
		}
		for list := f.Value; len(list) > 0; {
			var item []byte
			if item, list = exchange.CutItem(list); bytes.Equal(item, mark) {
				return true
			}
			if bytes.HasPrefix(item, []byte(product+";")) {
				passes++
			}
		}
	}
	return passes >= maxPasses
}
