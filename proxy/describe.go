package proxy

import (
	"lintel/proxy/breaker"
	"lintel/proxy/origin"
)

// Description is how a tenant stands on this node.
type Description struct {
	Origins []origin.Status
	// Breakers are those that are open. The master gathers them from all the tenant's workers.
	Breakers []breaker.Status
}

// Describe loads the tenant's live revision if need be. That does not count as using it.
func (s *Server) Describe(tenant string) (Description, bool) {
	ref, ok := s.config.Cache.Find(tenant)
	if !ok {
		return Description{}, false
	}
	a, err := s.assembleLive(ref.Location)
	if err != nil {
		return Description{}, false
	}
	defer a.release()
	var d Description
	for _, group := range a.whole().groups {
		d.Origins = append(d.Origins, group.Status()...)
	}
	return d, true
}
