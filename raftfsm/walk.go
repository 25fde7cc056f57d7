package raftfsm

import "iter"

// These skip nothing, so that a caller who watches the clock is never kept waiting between two steps.

// Subjects yields every tenant and shared thing on record with its wanted revision, which may not exist.
func (v View) Subjects() iter.Seq2[string, Revision] {
	return func(yield func(string, Revision) bool) {
		for key, record := range tenants.scan(v.txn, nil, nil) {
			if name := string(key); !yield(name, v.Revision(name, record.Wanted())) {
				return
			}
		}
	}
}

// Issuances yields every host in the queue of certificates.
func (v View) Issuances() iter.Seq[Issuance] {
	return func(yield func(Issuance) bool) {
		for _, issuance := range issuances.scan(v.txn, nil, nil) {
			if !yield(issuance) {
				return
			}
		}
	}
}
