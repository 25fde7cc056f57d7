package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const maxPolicySize = 64 << 10

func (a *API) getPolicy(w http.ResponseWriter, r *http.Request) error {
	var policy pipeline.Policy
	if err := a.read(w, r, func(v raftfsm.View) error {
		policy = v.Policy()
		return nil
	}); err != nil {
		return err
	}
	if scopeOf(r) != nil {
		policy.Backup = nil // where the cluster's keys are kept is no business of a tenant
	}
	return answer(w, http.StatusOK, masked(policy))
}

func (a *API) patchPolicy(w http.ResponseWriter, r *http.Request) error {
	text, err := readText(w, r, maxPolicySize)
	if err != nil {
		return err
	}
	patch, faults := a.parsePolicyPatch(text)
	if len(faults) > 0 {
		return invalid("the policy", faults)
	}
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	if err := a.checkDNSHasName(patch); err != nil {
		return err
	}
	if err := a.sealACMEPolicy(&patch); err != nil {
		return err
	}
	if _, err := a.propose(r, raftfsm.Command{Policy: &patch}); err != nil {
		return err
	}
	if patch.DNS != nil {
		a.Cluster.RefreshDNS(r.Context())
	}
	return a.getPolicy(w, r)
}

// parsePolicyPatch goes field by field, to find every fault and not just the first.
func (a *API) parsePolicyPatch(text []byte) (patch pipeline.PolicyPatch, faults tenant.Errors) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil || fields == nil {
		return patch, tenant.Errors{{Line: 1, Message: `it must be a JSON object, such as {"canary_bake": "10s"}`}}
	}
	complain := func(field, message string) {
		before, _, _ := bytes.Cut(text, []byte(`"`+field[strings.LastIndexByte(field, '.')+1:]+`"`))
		faults = append(faults, tenant.FieldError{Path: field, Line: 1 + bytes.Count(before, []byte("\n")), Message: message})
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		var problem string
		switch value := fields[field]; field {
		case "canary_bake":
			problem = decodeField(value, &patch.CanaryBake, `a duration such as "10s"`)
		case "wave_bake":
			problem = decodeField(value, &patch.WaveBake, `a duration such as "5s"`)
		case "dataset_bake":
			problem = decodeField(value, &patch.DatasetBake, `a duration such as "30s"`)
		case "soak":
			problem = decodeField(value, &patch.Soak, `a duration such as "10m"`)
		case "fallback_lag":
			problem = decodeField(value, &patch.FallbackLag, `a duration such as "24h"`)
		case "frozen":
			problem = decodeField(value, &patch.Frozen, "true or false")
		case "goal":
			problem = decodeField(value, &patch.Goal, `"node", "zone" or "region"`)
		case "backup":
			problem = a.decodeBackupPolicy(value, &patch.Backup)
		case "dns":
			patch.DNS = decodeDNSPatch(value, complain)
		case "ttl", "nameservers", "networks", "countries", "last_resort":
			problem = fmt.Sprintf(`belongs in dns, as in {"dns": {%q: …}}`, field)
		case "acme":
			problem = decodeACMEPolicy(value, &patch.ACME)
		default:
			problem = "unknown field; the policy has canary_bake, wave_bake, dataset_bake, soak, fallback_lag, frozen, dns, goal, backup and acme"
		}
		if problem != "" {
			complain(field, problem)
		}
	}
	patch.Check(complain)
	return patch, faults
}

func decodeField[T pipeline.Duration | pipeline.Goal | bool](value json.RawMessage, field **T, want string) (problem string) {
	if json.Unmarshal(value, field) != nil || *field == nil {
		*field = nil
		return fmt.Sprintf("must be %s, not %.40s", want, value)
	}
	return ""
}
