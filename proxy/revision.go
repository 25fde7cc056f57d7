package proxy

import (
	"fmt"
	"runtime/debug"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/certs"
	"lintel/proxy/origin"
	"lintel/proxy/route"
	"lintel/proxy/witness"
)

// revision is one revision of a tenant, compiled for serving. It never changes. Its bytes stay mapped
// for as long as it is loaded, but whatever may outlive it (a name, an address) is a copy.
type revision struct {
	tenant   string
	number   uint64
	certs    *certs.Set
	routes   *route.Table
	loopMark []byte
	groups   []*origin.Group

	tally, pairedTally *tally

	fault    *fault.Fault
	location store.Location // 0, and no witness, unless a worker has loaded it
	witness  *witness.Record
}

// load is compile as a worker does it, before its witness.
func (s *Server) load(l store.Location, flat []byte) (*revision, error) {
	mark := s.config.Witness.Enter(l)
	r, err := s.compile(flat)
	if err == nil {
		r.location, r.witness = l, s.config.Witness
		r.witness.Loaded(l)
		r.fault.At(fault.Load)
	}
	mark.Leave()
	return r, err
}

// compile loads a translated tenant. The revision must be released.
func (s *Server) compile(flat []byte) (r *revision, err error) {
	// FlatBuffers checks nothing, and a mapping faults if its file has been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the translated tenant is unreadable: %v", cause)
		}
		if err != nil && r != nil {
			r.release()
			r = nil
		}
	}()

	t := fb.GetRootAsTenant(flat, 0)
	r = &revision{tenant: string(t.Name()), number: t.Revision()}
	r.loopMark = []byte(s.identity.loopPrefix + r.tenant)
	r.tally = &tally{list: &s.tallies, counts: Tally{Tenant: r.tenant, Revision: r.number}}
	r.pairedTally = &tally{list: &s.tallies, counts: Tally{Tenant: r.tenant, Revision: r.number, Paired: true}}
	if r.routes, err = route.Compile(t); err != nil {
		return nil, err
	}
	if r.certs, err = certs.Load(t); err != nil {
		return nil, err
	}
	for i := range t.OriginGroupsLength() {
		group, err := s.origins.Group(t, i)
		if err != nil {
			return r, err
		}
		r.groups = append(r.groups, group)
	}
	r.fault = fault.Injector{Allowed: s.config.AllowFaults}.Arm(t)
	return r, nil
}

// enter tells the witness that code runs for r. The mark is not left by defer, since it must outlast a fatal panic.
func (r *revision) enter() witness.Mark { return r.witness.Enter(r.location) }

func (r *revision) release() {
	mark := r.enter()
	r.fault.At(fault.Release)
	for _, group := range r.groups {
		group.Release()
	}
	r.witness.Released(r.location)
	mark.Leave()
}
