package proxy

import "lintel/cache/store"

// Abandon sees to it that a revision is never released, since that may be what kills the process. It
// reports whether the revision is loaded, in which case only the end of the process gets rid of it.
func (s *Server) Abandon(l store.Location) bool { return s.revisions.abandon(l) }

// Pulse returns how many requests have been begun, plus the managed rules' work. It takes the locks that a
// request takes, so it does not return while the server is stuck on one.
func (s *Server) Pulse() uint64 {
	s.conns.count()
	s.revisions.mu.RLock()
	defer s.revisions.mu.RUnlock()
	return s.begun.Load() + s.settings.engines.Work()
}
