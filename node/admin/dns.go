package admin

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"lintel/node/api"
	"lintel/node/dns"
	"lintel/raftfsm"
)

// getDNS says what this node would answer now, and so never waits for a quorum.
func (a *API) getDNS(w http.ResponseWriter, r *http.Request) error {
	if err := a.Directory.Refresh(); err != nil {
		return err
	}
	zone := a.Directory.Zone()
	if zone.Policy == nil {
		return fail(http.StatusNotFound, string(raftfsm.NotFound), `the policy has no dns; PATCH /v1/policy with {"dns": {"name": "edge.example.com"}}`)
	}
	client, err := a.dnsClient(r)
	if err != nil {
		return err
	}
	four := zone.Choose(client)
	client.IPv6 = true
	six := zone.Choose(client)
	body := api.DNS{
		Name: zone.Policy.Name, TTL: zone.Policy.TTL, Listening: a.DNS != nil, Region: client.Region, Nodes: []api.DNSNode{},
		A: api.DNSChoice{Tier: four.Tier.String(), Addresses: listOf(four.Addresses)}, AAAA: api.DNSChoice{Tier: six.Tier.String(), Addresses: listOf(six.Addresses)},
	}
	for _, n := range zone.Nodes {
		node := api.DNSNode{Name: n.Name, Region: n.Region, Addresses: listOf(n.Addresses), Health: n.Health, InAnswer: client.Admits(n) && (four.Names(n) || six.Names(n))}
		if !node.InAnswer {
			node.Reason = whyNotNamed(n, client, min(four.Tier, six.Tier))
		}
		body.Nodes = append(body.Nodes, node)
	}
	return answer(w, http.StatusOK, body)
}

// listOf is never null in JSON.
func listOf(addresses []netip.Addr) []netip.Addr { return append([]netip.Addr{}, addresses...) }

func (a *API) dnsClient(r *http.Request) (client dns.Client, err error) {
	query := r.URL.Query()
	if query.Has("tenant") {
		var exists bool
		if client, exists, err = a.Directory.ClientOf(query.Get("tenant")); err != nil {
			return client, notReady(err.Error())
		} else if !exists {
			return client, fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no tenant %.100q", query.Get("tenant"))
		}
	}
	if query.Has("client") {
		address, err := parseAddress(query.Get("client"))
		if err != nil {
			return client, badQuery("client: " + err.Error())
		}
		client.Region = a.Directory.RegionOf(address)
	}
	return client, nil
}

func whyNotNamed(n dns.Node, client dns.Client, best dns.Tier) string {
	switch {
	case len(n.Addresses) == 0:
		return "it has no --public-ip"
	case !client.Admits(n):
		return "it is outside the tenant's placement"
	case client.Lags(n):
		return "it is in the fallback pool, which does not yet serve the tenant there"
	case n.Health == dns.Dead:
		return "it has stopped, or does not answer this node"
	case n.Withdrawn:
		return "it is drained, or stopping"
	case n.Health == dns.Unready:
		return "it has not caught up, or its ingress or workers are down"
	case n.Health == dns.Unheard:
		return "this node has not yet heard from it"
	case n.Health == dns.Overloaded:
		return "it is overloaded"
	case n.Fallback && best < dns.TierFallback:
		return "it is in the fallback pool"
	}
	return "the client is nearer to " + cmp.Or(client.Region, "another region")
}

// refreshDNS returns once the living nodes answer by a drain that this one has applied, or by its undoing.
func (a *API) refreshDNS(r *http.Request) error {
	var named bool
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		named = v.Policy().DNS != nil && slices.ContainsFunc(v.Nodes(), func(n raftfsm.Node) bool { return n.DNS != "" })
	}); err != nil || !named {
		return err
	}
	a.Cluster.RefreshDNS(r.Context())
	return nil
}
