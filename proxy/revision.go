package proxy

import (
	"fmt"
	"runtime/debug"

	"lintel/cache/fb"
	"lintel/proxy/certs"
	"lintel/proxy/origin"
	"lintel/proxy/route"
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
	tally    *tally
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
	r.tally = &tally{counts: Tally{Tenant: r.tenant, Revision: t.Revision()}}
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
	return r, nil
}

func (r *revision) release() {
	for _, group := range r.groups {
		group.Release()
	}
}
