package proxy

import (
	"errors"
	"fmt"
	"runtime/debug"

	"lintel/cache/fb"
	"lintel/proxy/origin"
)

const defaultGroup = "default"

// revision is one revision of a tenant, compiled for serving. It never changes. Its bytes stay mapped
// for as long as it is loaded, but whatever may outlive it (a name, an address) is a copy.
type revision struct {
	tenant     string
	sampleHost string
	loopMark   []byte
	origins    *origin.Group
	tally      *tally
}

// compile loads a translated tenant. The revision must be released.
func (s *Server) compile(flat []byte) (r *revision, err error) {
	// FlatBuffers checks nothing, and a mapping faults if its file has been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			r, err = nil, fmt.Errorf("the translated tenant is unreadable: %v", cause)
		}
	}()

	t := fb.GetRootAsTenant(flat, 0)
	r = &revision{tenant: string(t.Name())}
	r.loopMark = []byte(s.identity.loopPrefix + r.tenant)
	r.tally = &tally{counts: Tally{Tenant: r.tenant, Revision: t.Revision()}}
	if t.HostsLength() == 0 {
		return nil, errors.New("the tenant has no host")
	}
	r.sampleHost = string(t.Hosts(0))
	addresses := originAddresses(t, defaultGroup)
	if len(addresses) == 0 {
		return nil, errors.New("the tenant has no origin")
	}

	// Nothing fails from here on, so nothing that is held needs undoing.
	endpoints := make([]*origin.Endpoint, len(addresses))
	for i, address := range addresses {
		endpoints[i] = s.origins.Endpoint(r.tenant, address)
	}
	r.origins = origin.NewGroup(endpoints, s.settings.originSilence)
	return r, nil
}

func originAddresses(t *fb.Tenant, name string) []origin.Address {
	var addresses []origin.Address
	var group fb.OriginGroup
	var o fb.Origin
	for i := range t.OriginGroupsLength() {
		if t.OriginGroups(&group, i); string(group.Name()) != name {
			continue
		}
		for j := range group.OriginsLength() {
			group.Origins(&o, j)
			addresses = append(addresses, origin.Address{TLS: o.Tls(), Host: string(o.Host()), Port: o.Port()})
		}
	}
	return addresses
}

func (r *revision) release() { r.origins.Release() }
