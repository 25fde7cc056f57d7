package proxy

import (
	"time"

	"lintel/proxy/breaker"
	"lintel/proxy/compress"
)

// compress is the last phase that changes a reply.
func (s *Server) compress(p *passage) {
	state, now := p.state, p.outcome.Began
	job := compress.Job{Wish: state.wish, Tenant: p.revision.tenant, StoredID: state.storedID, Meter: &p.turn}
	if !s.compressor.Prepare(&p.Exchange, job, &state.compressed, now) {
		return
	}
	if decision, _ := s.breakers.Decide(job.Tenant, breaker.Compress, s.overloaded(), now); decision == breaker.Run {
		p.turn.Hold(s.compressor.Encode(&p.Exchange, job, &state.compressed))
	}
}

func (s *Server) endCompression(p *passage) {
	now, tenant := time.Now(), p.outcome.Tenant
	if err := p.state.compressed.Close(now); s.breakers.Report(tenant, breaker.Compress, err, now) {
		s.noteOpened(tenant, breaker.Compress, err)
	}
}
