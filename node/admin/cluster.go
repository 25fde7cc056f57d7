package admin

import (
	"cmp"
	"net/http"
	"slices"

	"lintel/gossip"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/proxy/certs"
	"lintel/raftfsm"
)

func describeMember(m cluster.Member) api.Member {
	body := api.Member{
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
	body := api.Cluster{Nodes: []api.Member{}}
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
