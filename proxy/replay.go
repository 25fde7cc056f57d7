package proxy

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/sample"
)

// Fate is what a revision does with a request. Either Lintel answers it, with Status, or it goes to OriginGroup.
type Fate struct {
	// Status is that of Lintel's own answer.
	Status int `json:"status,omitempty"`
	// Location is where that redirects to.
	Location string `json:"location,omitempty"`
	// BlockedBy is the WAF's custom rule, or its managed ones.
	BlockedBy string `json:"blocked_by,omitempty"`
	// UnknownHost says that the tenant does not have the request's host.
	UnknownHost bool `json:"-"`

	// Route is the name of the one that the request takes.
	Route string `json:"route,omitempty"`
	// OriginGroup is the name of the one that it goes to.
	OriginGroup string `json:"origin_group,omitempty"`
	// Origins are the URLs of those that are enabled, sorted.
	Origins []string `json:"origins,omitempty"`
	// Terms differs if the origins' priorities, weights, regions, Host headers or protocols do.
	Terms string `json:"-"`
	// OriginPath is the path that the origin is asked for.
	OriginPath string `json:"origin_path,omitempty"`
	// Needs names what the request must show first, such as "a signed URL".
	Needs string `json:"needs,omitempty"`
}

// Recent returns this worker's samples of the tenants' requests.
func (s *Server) Recent(tenants []string) sample.Set { return s.samples.Recent(time.Now(), tenants) }

// remember offers a request to its tenant's sample, before any phase has rewritten it. It is optional work.
func (s *Server) remember(p *passage) {
	if p.revision != nil && p.Failure == nil && !s.overloaded() {
		s.samples.Note(p.outcome.Began, p.revision.tenant, p.TLS, p.Request.Method, p.host, p.Request.Target)
	}
}

// Replay loads a translated tenant, and takes each request through a worker's phases up to the one
// that would fetch it. It opens no socket, and injects no fault. A nil tenant has no hosts.
func (stage Stage) Replay(flat []byte, requests []sample.Entry) ([]Fate, error) {
	fates := slices.Repeat([]Fate{{Status: http.StatusNotFound, UnknownHost: true}}, len(requests))
	if flat == nil || len(requests) == 0 {
		return fates, nil
	}
	s := stage.server
	r, err := s.compile(flat)
	if err != nil {
		return nil, err
	}
	defer r.release()

	t := fb.GetRootAsTenant(flat, 0)
	hosts, groups := map[string]bool{}, make([]Fate, t.OriginGroupsLength())
	for i := range t.HostsLength() {
		hosts[string(t.Hosts(i))] = true
	}
	for i := range groups {
		groups[i] = fateInGroup(t, i)
	}
	for i, request := range requests {
		if _, parent, _ := strings.Cut(request.Host, "."); hosts[request.Host] || hosts["*."+parent] {
			fates[i] = s.replay(r, groups, request.Request)
		}
	}
	return fates, nil
}

func (s *Server) replay(r *revision, groups []Fate, request sample.Request) (fate Fate) {
	p := s.newPassage(&caller{peer: netip.IPv6Loopback()})
	defer s.recycle(p)
	p.Request.Method, p.Request.Target, p.Request.Version = p.Text(request.Method), p.Text(request.Path), "1.1"
	p.Request.Authority = p.Text(request.Host)
	if request.Method == http.MethodPost {
		p.Request.Length = 0 // the managed rules object to one that states none
	}
	p.Client, p.revision, p.host, p.TLS = sampleClient{}, r, p.Request.Authority, request.TLS

	switch s.direct(p); {
	case p.Failure != nil:
		fate.Status = p.Failure.Status
	case p.group == nil:
		location, _ := p.Response.Header.Get("Location")
		fate.Status, fate.Location = p.Response.Status, string(location)
	default:
		fate = groups[slices.Index(r.groups, p.group)]
		fate.OriginPath = string(p.Request.Target)
		fate.Needs = p.needs()
	}
	if p.blockPage != nil {
		fate.BlockedBy = p.outcome.WAF.Rule
	}
	fate.Route = p.outcome.Route
	return fate
}

// fateInGroup is what all the requests that go to one of a tenant's origin groups have in common.
func fateInGroup(t *fb.Tenant, index int) Fate {
	var (
		group fb.OriginGroup
		o     fb.Origin
		terms []string
	)
	t.OriginGroups(&group, index)
	fate := Fate{OriginGroup: string(group.Name())}
	for i := range group.OriginsLength() {
		if group.Origins(&o, i); !o.Enabled() {
			continue
		}
		url := "http://"
		if o.Tls() {
			url = "https://"
		}
		url += net.JoinHostPort(string(o.Host()), strconv.Itoa(int(o.Port())))
		fate.Origins = append(fate.Origins, url)
		terms = append(terms, fmt.Sprintf("%s %d %d %q %q %d", url, o.Priority(), o.Weight(), o.Region(), o.HostHeader(), o.Protocol()))
	}
	slices.Sort(fate.Origins)
	slices.Sort(terms)
	fate.Terms = strings.Join(terms, "\n")
	return fate
}
