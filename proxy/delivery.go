package proxy

import (
	"lintel/cache/fb"
	"lintel/proxy/route"
)

// delivery is what a route does beyond proxying. It never changes.
type delivery struct {
}

// deliveryState is what a delivery has made of one request so far.
type deliveryState struct {
	// target is the client's, with its dot segments resolved and nothing rewritten.
	target []byte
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
