package proxy

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"lintel/cache/dataset"
	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/action"
	"lintel/proxy/certs"
	"lintel/proxy/httpcache"
	"lintel/proxy/origin"
	"lintel/proxy/route"
	"lintel/proxy/witness"
)

// revision is one revision of a tenant, compiled for serving. It never changes. Its bytes stay mapped
// for as long as it is loaded, but whatever may outlive it (a name, an address) is a copy.
//
// A shared thing is compiled as if it were a tenant. A tenant that has a profile is not compiled by
// itself: it has only names and tallies, and its links serve.
type revision struct {
	tenant   string
	number   uint64
	certs    *certs.Set
	interim  *certs.Set     // the cluster's, for a host that awaits its own; nil unless it has acme
	clients  *certs.Clients // nil unless it asks them for a certificate
	routes   *route.Table
	loopMark []byte
	groups   []*origin.Group
	cost     int64
	limits   *limits   // nil if it has none
	firewall *firewall // likewise

	deliveries []*delivery  // by route; nil if every route only proxies
	actions    *action.Set  // nil if it has none
	refreshes  atomic.Int32 // of its stale responses, under way

	author httpcache.Author // of the responses that it stores; zero without deliveries

	shared      bool
	profile     string // that it is to be linked with
	certificate string // that it presents, in place of certs

	signpost *signpost // set if the tenant is served in other regions, and then it too has only names and tallies

	data *dataset.Data // of a dataset, which has nothing else but its names and tallies

	tally, pairedTally *tally // nil in a link

	fault      *fault.Fault
	location   store.Location // 0, and no witness, unless a worker has loaded it
	linkedWith store.Location // the profile's, in a link
	witness    *witness.Record
}

// load makes the revision of an entry, before the worker's witness.
func (s *Server) load(l store.Location, flat []byte) (*revision, error) {
	mark := s.config.Witness.Enter(l)
	r, err := s.loadAlone(l, flat)
	if err == nil {
		r.tally = &tally{list: &s.tallies, counts: Tally{Tenant: r.tenant, Revision: r.number}}
		r.pairedTally = &tally{list: &s.tallies, counts: Tally{Tenant: r.tenant, Revision: r.number, Paired: true}}
		r.location, r.witness = l, s.config.Witness
		if r.witness.Loaded(l); r.shared && tenant.Folder(r.tenant) != tenant.Issued && tenant.Folder(r.tenant) != tenant.Blocks {
			r.witness.Favour(l)
		}
		r.fault.At(fault.Load)
	}
	mark.Leave()
	return r, err
}

func (s *Server) loadAlone(l store.Location, flat []byte) (r *revision, err error) {
	defer catchUnreadable(debug.SetPanicOnFault(true), &err)
	t := fb.GetRootAsTenant(flat, 0)
	name, profile, certificate := string(t.Name()), string(t.Profile()), translate.CertificateOf(t, nil)
	shared := tenant.IsShared(name)
	switch post := signpostOf(t); {
	case post != nil:
		return &revision{tenant: name, number: t.Revision(), signpost: post, cost: unlinkedCost}, nil
	case tenant.Folder(name) == tenant.Datasets:
		return s.loadDataset(l, t)
	case profile != "":
		return &revision{tenant: name, number: t.Revision(), profile: profile, certificate: certificate, cost: unlinkedCost}, nil
	case shared:
		if flat, err = translate.Link(flat, nil, nil); err != nil {
			return nil, err
		}
	}
	if r, err = s.compile(flat); err == nil {
		r.shared, r.certificate = shared, certificate
	}
	return r, err
}

// loadLink is load for a tenant and its profile.
func (s *Server) loadLink(own, profile *slot) (*revision, error) {
	mark := s.config.Witness.EnterLinked(own.location, profile.location)
	r, err := s.compileLink(own, profile)
	if err == nil {
		r.location, r.linkedWith, r.witness = own.location, profile.location, s.config.Witness
		if r.deliveries != nil {
			r.author = r.author.With(profile.revision.tenant, profile.revision.number)
		}
		r.fault.At(fault.Load)
	}
	mark.Leave()
	return r, err
}

// compileLink leaves a shared key pair where it is, so that it is parsed once for all its users.
func (s *Server) compileLink(own, profile *slot) (r *revision, err error) {
	defer catchUnreadable(debug.SetPanicOnFault(true), &err)
	flat, err := translate.Link(own.entry.Bytes(), profile.entry.Bytes(), nil)
	if err != nil {
		return nil, err
	}
	t, p := fb.GetRootAsTenant(own.entry.Bytes(), 0), fb.GetRootAsTenant(profile.entry.Bytes(), 0)
	certificate := translate.CertificateOf(t, p)
	var lent *certs.Set
	if certificate == "" && t.Tls(nil) == nil && p.Tls(nil) != nil {
		lent = profile.revision.certs
	}
	if r, err = s.compileWith(flat, lent); err == nil {
		r.certificate = certificate
	}
	return r, err
}

// catchUnreadable is deferred, because FlatBuffers checks nothing, and a mapping faults if its file has been cut short.
func catchUnreadable(panicOnFault bool, err *error) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the translated tenant is unreadable: %v", cause)
	}
}

// compile loads a complete tenant. The revision must be released.
func (s *Server) compile(flat []byte) (*revision, error) { return s.compileWith(flat, nil) }

// compileWith takes lent, unless it is nil, for the tenant's certificates.
func (s *Server) compileWith(flat []byte, lent *certs.Set) (r *revision, err error) {
	defer func() {
		if err != nil && r != nil {
			r.release()
			r = nil
		}
	}()
	defer catchUnreadable(debug.SetPanicOnFault(true), &err)

	t := fb.GetRootAsTenant(flat, 0)
	r = &revision{tenant: string(t.Name()), number: t.Revision(), certs: lent, cost: costOf(t)}
	r.loopMark = []byte(s.identity.loopPrefix + r.tenant)
	if r.routes, err = route.Compile(t); err != nil {
		return nil, err
	}
	if lent == nil {
		if r.certs, err = certs.Load(t, s.config.Vault); err != nil {
			return nil, err
		}
	}
	if t.Acme() {
		if r.interim = r.certs; t.Tls(nil) != nil {
			r.interim = certs.FromIssuer(t)
		}
	}
	if r.clients, err = certs.LoadClients(t); err != nil {
		return nil, err
	}
	for i := range t.OriginGroupsLength() {
		group, err := s.origins.Group(t, i)
		if err != nil {
			return r, err
		}
		r.groups = append(r.groups, group)
	}
	r.actions = action.Compile(t)
	if r.deliveries, err = s.deliveriesOf(t, r.actions); err != nil {
		return r, err
	}
	if r.deliveries != nil {
		r.author = httpcache.AuthorOf(r.tenant, r.number)
	}
	if r.firewall, err = s.firewallOf(t); err != nil {
		return r, err
	}
	r.limits = limitsOf(t)
	r.fault = fault.Injector{Allowed: s.config.AllowFaults}.Arm(t)
	return r, nil
}

// hasPhases is false of a dataset and of a signpost, which no request runs through.
func (r *revision) hasPhases() bool { return r.data == nil && r.signpost == nil }

func (r *revision) tallyOf(paired bool) *tally {
	if paired {
		return r.pairedTally
	}
	return r.tally
}

// enter tells the witness that code runs for r. The mark is not left by defer, since it must outlast a fatal panic.
func (r *revision) enter() witness.Mark { return r.witness.EnterLinked(r.location, r.linkedWith) }

func (r *revision) release() {
	mark := r.enter()
	r.fault.At(fault.Release)
	for _, group := range r.groups {
		group.Release()
	}
	if r.data != nil {
		r.data.Close()
	}
	r.firewall.release()
	if r.linkedWith == 0 {
		r.witness.Released(r.location)
	}
	mark.Leave()
}
