package share

// Debtors yields the keys of the tenants that want more than their share. yield runs under the mutex.
func (s *Scheduler) Debtors(yield func(key uint64) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.ledger.watched {
		if a.key != Nobody && (a.hasLine() || !s.ledger.affords(a.spent)) && !yield(a.key) {
			return
		}
	}
}
