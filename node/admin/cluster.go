package admin

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/proxy/certs"
	"lintel/raftfsm"
)

type clusterBody struct {
	// Leader is a name, or empty while there is none.
	Leader string       `json:"leader"`
	Nodes  []memberBody `json:"nodes"`
	// Joining names the nodes that are still copying the log, and have no ring yet.
	Joining []string `json:"joining,omitempty"`
	// FailureTolerance is how many more voters may fail.
	FailureTolerance int `json:"failure_tolerance"`
	// These say whether any one zone, or region, may fail as a whole.
	SurvivesZoneLoss   bool `json:"survives_zone_loss"`
	SurvivesRegionLoss bool `json:"survives_region_loss"`
	// Warnings say what needs an operator.
	Warnings []string `json:"warnings,omitempty"`
}

type memberBody struct {
	Name    string        `json:"name"`
	ID      string        `json:"id"`
	Ring    string        `json:"ring"`
	Pool    raftfsm.Pool  `json:"pool,omitempty"`
	Voter   bool          `json:"voter"`
	Status  gossip.Status `json:"status"`
	Region  string        `json:"region"`
	Zone    string        `json:"zone"`
	Version string        `json:"version"`
	HTTP    string        `json:"http"`
	HTTPS   string        `json:"https"`
	Admin   string        `json:"admin"`
	Cluster string        `json:"cluster"`
	Witness bool          `json:"witness"`
	Drained bool          `json:"drained"`
	Leaving bool          `json:"leaving,omitempty"`

	PublicIPs []netip.Addr `json:"public_ips"`
	DNS       string       `json:"dns,omitempty"`
}

func describeMember(m cluster.Member) memberBody {
	body := memberBody{
		Name: m.Name, ID: m.ID, Voter: m.Votes, Status: m.Status, Region: m.Region, Zone: m.Zone, Version: m.Version,
		HTTP: m.HTTP, HTTPS: m.HTTPS, Admin: m.Admin, Cluster: m.Cluster, Witness: m.Witness, Drained: m.Drained, Leaving: m.Leaving,
		PublicIPs: listOf(m.PublicIPs), DNS: m.DNS,
	}
	if !m.Witness {
		body.Pool = cmp.Or(m.Pool, raftfsm.PrimaryPool)
	}
	if m.Ring != ring.None {
		body.Ring = m.Ring.String()
	}
	return body
}

func (a *API) getCluster(w http.ResponseWriter, r *http.Request) error {
	body := clusterBody{Nodes: []memberBody{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		leader, _ := a.Cluster.Replica.Leader()
		members := a.Cluster.MembersIn(v)
		tolerance := cluster.Tolerance(members)
		body.FailureTolerance, body.SurvivesZoneLoss, body.SurvivesRegionLoss = max(tolerance.Voters, 0), tolerance.Zone, tolerance.Region
		if v.PoolIsOpen() && !slices.ContainsFunc(members, func(m cluster.Member) bool { return m.Primary() && m.Status == gossip.Alive }) {
			body.Warnings = append(body.Warnings, "no node of the primary pool is alive: the fallback pool alone serves, and no change can be rolled out")
		}
		for _, m := range members {
			if m.Ring == ring.None && !m.Witness {
				body.Joining = append(body.Joining, m.Name)
				continue
			}
			if m.ID == leader {
				body.Leader = m.Name
			}
			body.Nodes = append(body.Nodes, describeMember(m))
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

// getRootCertificate gives what a client must trust to accept the certificates that the cluster makes.
func (a *API) getRootCertificate(w http.ResponseWriter, r *http.Request) error {
	var root []byte
	if err := a.read(w, r, func(v raftfsm.View) error {
		if v.Authority() == nil {
			return notReady("this node has not yet joined its cluster")
		}
		key, err := a.Vault()
		if err != nil {
			return notReady(err.Error())
		}
		authority, err := key.Open(v.Authority())
		if err == nil {
			root, err = certs.RootPEM(authority)
		}
		return err
	}); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-pem-file")
	_, _ = w.Write(root) // the client has gone
	return nil
}
