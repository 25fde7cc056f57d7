package proxy

import (
	"fmt"

	"lintel/cache/fb"
	"lintel/proxy/action"
	"lintel/proxy/compress"
	"lintel/proxy/httpcache"
	"lintel/proxy/route"
	"lintel/proxy/rules"
	"lintel/proxy/signed"
)

// delivery is what a route does beyond proxying. It never changes.
type delivery struct {
	rules    *rules.Program
	caching  *httpcache.Policy
	signing  *signed.Verifier
	action   *int // an index of the revision's actions
	compress bool
}

// deliveryState is what a delivery has made of one request so far.
type deliveryState struct {
	deliveryNotes
	// These are large, so each is cleared only if it was used.
	rules      rules.Run
	cache      cacheUser
	compressed compress.Stream
}

type deliveryNotes struct {
	acting acting

	// target is the client's, with its dot segments resolved and nothing rewritten.
	target []byte
	// caching is the route's policy, with what rules have laid over it.
	caching httpcache.Policy
	// storedID is not 0 if the reply's body is a whole stored object, and differs for every stored body.
	storedID uint64
	wish     compress.Wish

	answeredByRule, refusedByRules bool
}

// deliveriesOf returns one for each route that needs one, or nil if none does.
func (s *Server) deliveriesOf(t *fb.Tenant, actions *action.Set) ([]*delivery, error) {
	var (
		all    []*delivery
		source fb.Route
		sets   = rules.NewCompiler(t)
	)
	for i := range t.RoutesLength() {
		t.Routes(&source, i)
		var d delivery
		if cache := source.Cache(nil); cache != nil {
			d.caching = new(httpcache.Compile(cache))
		}
		d.compress = source.Compress()
		if signing := source.Signing(nil); signing != nil {
			var err error
			if d.signing, err = signed.Compile(signing, s.config.Vault); err != nil {
				return nil, err
			}
		}
		if name := source.Action(); name != nil {
			if d.action = new(actions.Index(name)); *d.action < 0 {
				return nil, fmt.Errorf("there is no action %q", name)
			}
		}
		program, err := sets.Program(&source)
		if err != nil {
			return nil, err
		}
		d.rules = program
		if d == (delivery{}) {
			continue
		}
		if all == nil {
			all = make([]*delivery, t.RoutesLength())
		}
		all[i] = &d
	}
	return all, nil
}

// prepare is the rest of direct, for a route that has a delivery.
func (s *Server) prepare(p *passage, d *delivery, match route.Match) {
	state, ok := s.deliveryStates.Get().(*deliveryState)
	if !ok {
		state = new(deliveryState)
	}
	p.delivery, p.state = d, state
	if d.caching != nil {
		state.caching = *d.caching
	}
	if d.signing != nil && !checkSignature(p, d.signing) {
		return
	}
	state.target = p.Request.Target
	if d.compress {
		state.wish = compress.WishOf(p.Request.Header)
	}
	p.aim(match)
	if d.action != nil {
		state.rules.Call(*d.action)
	}
	if d.rules != nil {
		s.applyRequestRules(p, d.rules)
	} else if d.action != nil {
		state.rules.Begin(&p.Exchange, s.clientOf(p))
	}
}

// deliver is fetch, for a route that has a delivery.
func (s *Server) deliver(p *passage) {
	if p.revision.actions != nil && p.group != nil && p.Failure == nil {
		s.actOnRequest(p)
	}
	if p.group != nil && p.Failure == nil {
		s.fetchThroughCache(p)
		if p.state.acting.context != nil && p.Failure == nil {
			s.actOnResponse(p)
		}
	}
	if p.delivery.rules != nil && p.Failure == nil {
		applyResponseRules(p)
	}
	if p.delivery.compress && p.Failure == nil {
		s.compress(p)
	}
	p.addCacheStatus()
}

// endDelivery gives back whatever the delivery holds. It runs even after a panic.
func (s *Server) endDelivery(p *passage) {
	state := p.state
	if p.delivery.compress {
		if state.compressed.Open() {
			s.endCompression(p)
		}
		state.compressed = compress.Stream{}
	}
	if state.caching.Enabled() {
		state.cache.visit.End()
		state.cache = cacheUser{}
	}
	if p.delivery.rules != nil || p.delivery.action != nil {
		state.rules.Reset()
	}
	state.deliveryNotes = deliveryNotes{}
	s.deliveryStates.Put(state)
}
