package derive

import (
	"strings"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/posture"
	"lintel/raftfsm"
)

// operation is what the route table does not say of a route.
type operation struct {
	// id is what a generated client calls it.
	id, summary  string
	takes, gives body
	// problems are its codes, beyond those that come with its kind.
	problems string
}

// operations has a line for every route. {things} stands for tenants and each folder of shared things.
var operations = map[string]operation{
	"GET /healthz":             {"getHealth", "Say that the node is alive", nil, raw("text/plain"), ""},
	"GET /readyz":              {"getReadiness", "Say whether the node can serve traffic", nil, raw("text/plain"), "not_ready"},
	"GET /metrics":             {"getMetrics", "Give this node's metrics, for Prometheus", nil, raw("text/plain"), ""},
	"GET /openapi.json":        {"getOpenAPI", "Give this description", nil, raw(jsonType), ""},
	"GET /schema/tenant.json":  {"getTenantSchema", "Give the JSON Schema of a tenant, for editors", nil, raw(jsonType), ""},
	"GET /schema/profile.json": {"getProfileSchema", "Give the JSON Schema of a profile, for editors", nil, raw(jsonType), ""},

	"GET /v1/cluster":                       {"getCluster", "List the nodes, and what loss they would survive", nil, as[api.Cluster], ""},
	"POST /v1/cluster/nodes/{node}/drain":   {"drainNode", "Take a node out of traffic", nil, as[api.Member], "leaving"},
	"DELETE /v1/cluster/nodes/{node}/drain": {"undrainNode", "Put a node back into traffic", nil, as[api.Member], "leaving"},
	"DELETE /v1/cluster/nodes/{node}":       {"removeNode", "Remove a node from the cluster", nil, as[api.Removal], "last_node quorum_at_risk 503:leaving"},
	"PUT /v1/cluster/secret":                {"rotateSecret", "Begin the move to a new cluster secret, or ask how it stands", only[api.RotationRequest], with(as[api.Rotation], 200, 202), "no_secret rotating 503:member_down"},
	"GET /v1/ca.pem":                        {"getRootCertificate", "Give the root of the cluster's certificate authority", nil, raw("application/x-pem-file"), ""},
	"GET /v1/dns":                           {"getDNS", "Say what this node would answer for the cluster's name", nil, as[api.DNS], "not_found"},
	"GET /v1/policy":                        {"getPolicy", "Give the cluster's settings", nil, as[api.Policy], ""},
	"PATCH /v1/policy":                      {"patchPolicy", "Change some of the cluster's settings", someOf[api.Policy], as[api.Policy], ""},
	"GET /v1/posture":                       {"getPosture", "Say what the cluster can lose, and what to mend", nil, as[posture.Report], ""},
	"POST /v1/drills":                       {"recordDrill", "Put a rehearsal on record", only[api.DrillRequest], with(as[api.Drill], 201), ""},
	"GET /v1/upgrade":                       {"getUpgrade", "Give the cluster's latest upgrade", nil, as[api.Upgrade], "not_found"},
	"POST /v1/upgrade":                      {"beginUpgrade", "Move every node to a new build, ring by ring", only[api.UpgradeRequest], with(as[api.Upgrade], 202), "member_down upgrade_running"},
	"POST /v1/upgrade/abort":                {"abortUpgrade", "Stop the upgrade, and take its nodes back", nil, with(as[api.Upgrade], 202), "not_found upgrade_ended"},

	"GET /v1/node":                {"getNode", "Describe the node that answers", nil, as[api.Node], ""},
	"GET /v1/node/tenants/{name}": {"getNodeTenant", "Say how this node serves a tenant", nil, as[api.Placement], ""},
	"POST /v1/node/cache/rebuild": {"rebuildCache", "Translate this node's tenants anew, while it serves", nil, with(as[api.Rebuild], 200, 202), "witness rebuild_failed"},
	"GET /v1/requests/{id}":       {"getFailedRequest", "Say why a request failed", nil, as[api.FailedRequest], "node_unavailable"},
	"GET /v1/hosts/{host}":        {"getHost", "Say which tenant has a host", nil, as[api.Host], "invalid_host"},
	"GET /v1/shards":              {"getShards", "List each node's workers, and the tenants that they hold", nil, as[api.Shards], "not_found"},
	"GET /v1/explain":             {"explain", "Say what would become of a request", nil, as[api.Explanation], "invalid_host node_unavailable"},

	"GET /v1/{things}/{name}":           {"get{Thing}", "Give a {thing}'s document, with its secrets masked", nil, stored, ""},
	"PUT /v1/{things}/{name}":           {"put{Thing}", "Create or replace a {thing}, as a rollout", sent, change, "invalid_name precondition_failed breaks_tenants"},
	"DELETE /v1/{things}/{name}":        {"delete{Thing}", "Delete a {thing}, as a rollout", nil, change, "precondition_failed"},
	"GET /v1/{things}/{name}/status":    {"get{Thing}Status", "Say how a {thing} stands", nil, as[api.TenantStatus], ""},
	"GET /v1/{things}/{name}/revisions": {"list{Thing}Revisions", "List a {thing}'s revisions", nil, as[api.RevisionList], ""},
	"GET /v1/{things}/{name}/diff":      {"diff{Thing}", "List the fields that differ between two revisions of a {thing}", nil, as[api.Diff], "invalid_document"},
	"POST /v1/{things}/{name}/rollback": {"rollBack{Thing}", "Roll out an earlier revision of a {thing}", optional(only[api.RollbackRequest]), change, "no_earlier_revision precondition_failed breaks_tenants file_gone"},

	"GET /v1/tenants":                      {"listTenants", "List tenants, or export their documents", nil, either(as[api.TenantPage], lines), ""},
	"POST /v1/tenants":                     {"importTenants", "Create or replace many tenants, as one rollout", lines, change, "confirmation_required import_expired"},
	"GET /v1/tenants/{name}/traffic":       {"getTenantTraffic", "Give a tenant's recent requests, errors and latency", nil, as[api.Traffic], ""},
	"POST /v1/tenants/{name}/purge":        {"purgeTenant", "Drop stored responses on every node", only[api.PurgeRequest], as[api.Purge], ""},
	"POST /v1/tenants/{name}/quarantine":   {"quarantineTenant", "Put a tenant in quarantine", optional(only[api.QuarantineRequest]), as[api.Ruling], "quarantine_full"},
	"DELETE /v1/tenants/{name}/quarantine": {"releaseTenant", "Release a tenant from quarantine", nil, as[api.Ruling], ""},
	"GET /v1/quarantine":                   {"getQuarantine", "Say who is in quarantine, and why", nil, as[api.Quarantine], ""},

	"GET /v1/profiles":             {"listProfiles", "List profiles", nil, as[api.SharedPage], ""},
	"GET /v1/certificates":         {"listCertificates", "List shared certificates", nil, as[api.SharedPage], ""},
	"GET /v1/blocks":               {"listBlocks", "List blocks", nil, as[api.BlockPage], ""},
	"PUT /v1/blocks/{name}":        {"putBlock", "Refuse some networks, as a rollout", sent, change, "invalid_name precondition_failed confirmation_required too_many_blocks"},
	"GET /v1/datasets":             {"listDatasets", "List datasets", nil, as[api.DatasetPage], ""},
	"GET /v1/datasets/{name}":      {"getDataset", "Describe a dataset", nil, as[api.Dataset], ""},
	"PUT /v1/datasets/{name}":      {"putDataset", "Upload a GeoIP database or a list of addresses, as a rollout", raw(binaryType), change, "invalid_name precondition_failed breaks_tenants datasets_full"},
	"GET /v1/datasets/{name}/file": {"getDatasetFile", "Give a dataset's file", nil, raw(binaryType), "file_gone"},

	"GET /v1/rollouts":                  {"listRollouts", "List rollouts", nil, as[api.RolloutPage], "not_found"},
	"GET /v1/rollouts/{id}":             {"getRollout", "Give a rollout, or wait for its end", nil, as[api.Rollout], "rolled_back superseded no_quorum"},
	"POST /v1/rollouts/{id}/pause":      {"pauseRollout", "Hold a rollout in the ring that it is in", nil, as[api.Rollout], "rollout_ended"},
	"POST /v1/rollouts/{id}/resume":     {"resumeRollout", "Let a paused rollout go on", nil, as[api.Rollout], "rollout_ended"},
	"POST /v1/rollouts/{id}/abort":      {"abortRollout", "Roll a rollout back", nil, as[api.Rollout], "rollout_ended"},
	"GET /v1/checkpoints":               {"listCheckpoints", "List checkpoints", nil, as[api.CheckpointPage], ""},
	"POST /v1/checkpoints/{id}/restore": {"restoreCheckpoint", "Take every tenant back to a checkpoint, as one rollout", nil, change, "confirmation_required"},
	"GET /v1/events":                    {"streamEvents", "Stream the audit trail", nil, events, ""},

	"GET /v1/backup":   {"getBackup", "Download a backup", nil, raw(binaryType), "recipient_required"},
	"GET /v1/backups":  {"getBackups", "Say how the stored backups stand", nil, as[api.Backups], ""},
	"POST /v1/backups": {"storeBackup", "Store a backup in the policy's directory", nil, with(as[raftfsm.Backup], 201), "no_backup_directory recipient_required backup_failed"},
	"POST /v1/restore": {"restoreBackup", "Go back to a backup, as one rollout", raw(binaryType), change, "invalid_backup encrypted_backup confirmation_required not_found import_expired datasets_full"},

	"GET /v1/tokens":           {"listTokens", "List tokens", nil, as[api.TokenPage], ""},
	"POST /v1/tokens":          {"createToken", "Make a token, and give its secret once", only[api.TokenRequest], with(as[api.Token], 201), "name_taken too_many_tokens"},
	"GET /v1/tokens/{name}":    {"getToken", "Describe a token", nil, as[api.Token], ""},
	"DELETE /v1/tokens/{name}": {"revokeToken", "Revoke a token", nil, as[api.Token], ""},
}

// operationOf finds a route's line, and says under which key.
func operationOf(r Route) (op operation, key string) {
	if op, found := operations[r.String()]; found {
		return op, r.String()
	}
	key = strings.Replace(r.String(), "/v1/"+r.area()+"/", "/v1/{things}/", 1)
	op, noun := operations[key], tenant.Noun(r.area()+"/")
	op.id = strings.ReplaceAll(op.id, "{Thing}", strings.ToUpper(noun[:1])+noun[1:])
	op.summary = strings.ReplaceAll(op.summary, "{thing}", noun)
	return op, key
}
