package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/source"
	"lintel/node/cli/view"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", ArgsUsage: "[TENANT]", Before: takes(0, 1),
		Usage:       "show how the cluster stands, or a tenant, and why",
		UsageText:   "lintel status\nlintel status shop\nlintel status profiles/saas --json",
		Description: "It exits with 0 whatever it finds. `lintel doctor` is the one that judges.",
		Flags:       onlineFlags(),
		Action: online(func(s *session) error {
			if s.Args().Present() {
				return s.tenantStatus(s.Args().First())
			}
			return s.clusterStatus()
		}),
	}
}

func (s *session) tenantStatus(written string) error {
	name, err := source.ParseName(written)
	if err != nil {
		return err
	}
	var status view.TenantStatus
	if status.RevisionList, err = fetch[api.RevisionList](s, source.Route(name)+"/revisions"); err != nil {
		return err
	}
	if status.TenantStatus, err = fetch[api.TenantStatus](s, source.Route(name)+"/status"); err != nil {
		// One that is gone still has the history that a rollback needs.
		return cmp.Or(s.show(status.RevisionList, s.view().Revisions(status.Revisions)[1:]...), err)
	}
	return s.show(status, s.view().Tenant(name, status)...)
}

func (s *session) clusterStatus() error {
	cluster, err := fetch[api.Cluster](s, "/v1/cluster")
	if err != nil {
		return err
	}
	policy, noPolicy := fetch[api.Policy](s, "/v1/policy")
	tenants, noTenants := fetch[api.TenantPage](s, "/v1/tenants?limit=1")
	rollouts, noRollouts := fetch[api.RolloutPage](s, "/v1/rollouts")
	quarantine, noQuarantine := fetch[api.Quarantine](s, "/v1/quarantine")
	if err := cmp.Or(noPolicy, noTenants, noRollouts, noQuarantine); err != nil {
		return err
	}
	status := view.ClusterStatus{Cluster: cluster, Frozen: policy.Frozen, Tenants: tenants.Total, Rollouts: rollouts.Rollouts, Cases: quarantine.Cases}
	return s.show(status, s.view().Cluster(status)...)
}
