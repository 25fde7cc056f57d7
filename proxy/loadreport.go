package proxy

import (
	"lintel/proxy/handoff"
	"lintel/proxy/share"
)

// LoadReport is what the ingress is told, to choose by.
func (s *Server) LoadReport() handoff.Load {
	load := handoff.Load{Connections: s.Connections(), Pressure: s.Pressure()}
	if load.Pressure != share.Calm {
		for key := range s.shares.Debtors {
			load.Causes |= handoff.CauseOf(key)
		}
	}
	return load
}
