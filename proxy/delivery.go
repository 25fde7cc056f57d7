package proxy

import (
	"lintel/cache/fb"
	"lintel/proxy/httpcache"
	"lintel/proxy/route"
)

// delivery is what a route does beyond proxying. It never changes.
type delivery struct {
	caching *httpcache.Policy
}

// deliveryState is what a delivery has made of one request so far.
type deliveryState struct {
	// target is the client's, with its dot segments resolved and nothing rewritten.
	target []byte
	// caching is the route's policy, with what rules have laid over it.
	caching httpcache.Policy
	// storedID is not 0 if the reply's body is a whole stored object, and differs for every stored body.
	storedID uint64
}

// deliveriesOf returns one for each route that needs one, or nil if none does.
func (s *Server) deliveriesOf(t *fb.Tenant) ([]*delivery, error) {
	var (
		all    []*delivery
		source fb.Route
	)
	for i := range t.RoutesLength() {
		t.Routes(&source, i)
		var d delivery
		// Each feature sets its field here, and leaves it zero if the route does not use it.
		if cache := source.Cache(nil); cache != nil {
			d.caching = new(httpcache.Compile(cache))
		}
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
	p.delivery, p.state, state.target = d, state, p.Request.Target
	if d.caching != nil {
		state.caching = *d.caching
	}
	p.aim(match)
}

// deliver is fetch, for a route that has a delivery.
func (s *Server) deliver(p *passage) {
	if p.group != nil && p.Failure == nil {
		fetch(p)
	}
}

// endDelivery gives back whatever the delivery holds. It runs even after a panic.
func (s *Server) endDelivery(p *passage) {
	*p.state = deliveryState{}
	s.deliveryStates.Put(p.state)
}
